"""Reads a code-mode script: the work that its text spells out, and the results in what it printed."""

import re
from dataclasses import dataclass, field

from otel_agent_bridge.model.tools import files_patched
from otel_agent_bridge.readers.codex.outputs import Result, parsed, result_in, results_within

# The alternatives exclude each other and never give back. One that is not closed runs to the end, and is read once.
_LITERAL = r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?"""
_PIECE = re.compile(
    rf"""(?P<comment>//[^\n]*+)
    |(?<=[(,=])\s?/(?:[^/\\\n]|\\.){{1,200}}+/  # a regular expression, which may hold a lone quote
    |(?:\bsession_id|["']session_id["'])\s*+:\s*+(?P<process>\d{{1,12}})
    |(?:\b(?:cmd|command)|["'](?:cmd|command)["'])\s*+:\s*+
        (?:(?:String\.raw)?(?P<command>{_LITERAL})|(?P<variable>\w++))(?P<continued>\s*+\+)?
    |\b(?P<name>\w++)\s*+=\s*+(?:(?:String\.raw)?(?P<value>{_LITERAL})|\[(?P<list>(?:\s*+(?:{_LITERAL})\s*+,?)++)\s*+\])
    |(?P<text>{_LITERAL})""",
    re.VERBOSE | re.DOTALL,
)
_LITERALS = re.compile(_LITERAL, re.DOTALL)
_COMPUTED = "${rest}"  # stands for what the script adds to a command, so that `"go test " + name` is not all tests
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_HEADER = re.compile(
    r"Script (completed|failed|terminated|running with cell ID (\w+))\n?(?:Wall time.*\n?)?(?:Output:\n?)?"
)
_OWN_EXIT_CODE = re.compile(r"^\W{0,4}exit(?:[_ ]?code)?\W{1,3}?(-?\d{1,9})\W{0,4}$", re.IGNORECASE | re.MULTILINE)
_OWN_PROCESS = re.compile(r"^\W{0,4}session(?:[_ ]?id)?\W{1,3}(\d{1,12})\W{0,4}$", re.IGNORECASE | re.MULTILINE)


@dataclass(slots=True)
class Work:
    commands: list[str] = field(default_factory=list)
    polled: list[str] = field(default_factory=list)  # process ids
    files: tuple[str, ...] = ()  # those that it patches
    patches_first: bool = False


def work_in(script: str) -> Work:
    work = Work()
    runs = max(script.find("tools.exec_command"), script.find("tools.shell"))
    patches = script.find("tools.apply_patch")
    named: dict[str, str] = {}
    listed: list[str] = []
    for piece in _PIECE.finditer(script):
        if piece["process"]:
            work.polled.append(piece["process"])
        elif runs >= 0 and (command := piece["command"] or named.get(piece["variable"])):
            work.commands.append(_text_of(command) + (_COMPUTED if piece["continued"] else ""))
        elif piece["value"]:
            named[piece["name"]] = piece["value"]
        elif piece["list"]:
            listed = listed or _LITERALS.findall(piece["list"])
        if patches >= 0 and "*** " in piece[0] and not piece["comment"]:
            for literal in _LITERALS.findall(piece[0]):
                work.files += files_patched(_text_of(literal))
    if runs >= 0 and not work.commands:  # as in `{cmd}`, alone or in a loop
        work.commands = [_text_of(literal) for literal in ([named["cmd"]] if "cmd" in named else listed)]
    work.patches_first = patches < runs
    return work


def _text_of(literal: str) -> str:
    text = parsed(literal)
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), literal[1:-1]) if text is literal else text


def state_and_prints(parts: list[str]) -> tuple[str | None, str | None, list[str]]:
    """How far a script got, the cell that it still runs in, and what it printed."""
    if not (parts and (header := _HEADER.match(parts[0]))):
        return None, None, parts
    rest = parts[0][header.end() :]
    return header[1], header[2], [rest, *parts[1:]] if rest else parts[1:]


def whole_results(prints: list[str]) -> list[Result]:
    """The results that a script printed as its tools returned them."""
    found: list[Result] = []
    for text in prints:
        if result := result_in(text):
            found.append(result)
        elif '"output"' in text:
            lines = (line[line.find("{") :] for line in text.split("\n") if '"output"' in line)
            found += results_within(parsed(text)) or [each for line in lines for each in results_within(parsed(line))]
    return found


def worded_result(script: str, text: str) -> Result:
    """A result that the script put in its own words. Most print only the output, which leaves the exit code unknown."""
    codes = _OWN_EXIT_CODE.findall(text) if ".exit_code" in script else []
    processes = _OWN_PROCESS.findall(text) if ".session_id" in script else []
    return Result(text, int(codes[0]) if len(codes) == 1 else None, None, processes[-1] if processes else None)
