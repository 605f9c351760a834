"""What a tool's result says of itself, in the ways that tools of any agent say it."""

import ast
import re
import warnings
from typing import Any

import msgspec

from otel_agent_bridge.model.fields import MAX_EXIT_CODE

MAX_LENGTH = 20_000  # a longer result is data, and is not worth parsing
MAX_DEPTH = 3
MAX_ECHOED_MEMBERS = 2  # an error may repeat what the call was given, such as an id
EDGE = 400  # characters at the end of an output, where a harness adds its own words

_ERROR_FLAGS = ("is_error", "isError")
_SUCCESS_FLAGS = ("success", "ok")
_EXIT_CODES = ("exit_code", "exitCode", "returncode", "return_code")
_WRAPPERS = ("data", "kwargs", "output", "response", "result")
# Beside any other member, "failed" is more likely the state of what was looked up.
_ABOUT_THE_CALL = frozenset({"status", "message", "reason", "detail", "details", "code", "content", "output", "error"})
_ERROR_OPENINGS = (
    "Error: ", "ERROR: ", "Error executing tool", "Error calling tool", "Error invoking tool", "MCP error ",
    "An error occurred while running the tool", "<tool_use_error>",
)  # fmt: skip
_CODE_WORDS = (
    r"(?:(?:command|process) )?(?:exit[ _]?(?:code|status)|return[ _]?code|(?:exited|failed) with (?:exit )?code)"
)
_CODE_FIRST = re.compile(
    rf"(?:error: )?[<\[(]?{_CODE_WORDS}[>:= ]{{1,2}}(-?\d{{1,9}})(?:[<\])]|\.?(?:\n|$))", re.IGNORECASE
)
# The last line may be the program's own, and then the code may be an HTTP status.
_CODE_LAST = re.compile(rf"\n[\[(]?{_CODE_WORDS}[:= ]{{1,2}}(?![2-5][0-2]\d\b)(-?\d{{1,9}})[\]).]?\Z", re.IGNORECASE)
_CODE_NEAR_END = re.compile(r"\[(?:Command finished|The command completed) with exit code (\d{1,9})\.?\]")  # OpenHands
_TELLING = re.compile(r"""rror["']|["'](?:success|ok|status)["']""")
# These pass on the words of a file, a page or a program.
_QUOTING_TOOLS = re.compile(
    r"read|view|fetch|grep|logs?\b|output|stdin|^(?:cat|exec|wait)$|file_contents?", re.IGNORECASE
)


def says_error(tool: str, text: str, *, is_command: bool) -> bool:
    """Whether a result that has no exit code reports that its own call failed."""
    if text.startswith("{"):
        if len(text) > MAX_LENGTH or not _TELLING.search(text):
            return False
        result = _value_of(text)
        if is_command or _QUOTING_TOOLS.search(tool):
            return is_flagged(result) and "content" in result
        return _reports_error(result, MAX_DEPTH)
    return text.startswith(_ERROR_OPENINGS) and not (is_command or _QUOTING_TOOLS.search(tool))


def is_flagged(result: Any) -> bool:
    """The error flag of MCP and of the models' APIs."""
    return isinstance(result, dict) and any(result.get(flag) is True for flag in _ERROR_FLAGS)


def command_result(text: str) -> tuple[int | None, str]:
    """The exit code that a command's result states, if any, and its output."""
    result = _value_of(text) if text.startswith("{") else None
    if isinstance(result, dict):
        code = next((result[name] for name in _EXIT_CODES if type(result.get(name)) is int), None)
        streams = [stream for name in ("output", "stdout", "stderr") if isinstance(stream := result.get(name), str)]
        if code is None or abs(code) > MAX_EXIT_CODE:
            return None, text
        return code, "\n".join(filter(None, streams)) if streams else text
    last_lines = text[-EDGE:].rstrip()
    stated = _CODE_FIRST.match(text) or _CODE_NEAR_END.search(last_lines) or _CODE_LAST.search(last_lines)
    return int(stated[1]) if stated else None, text


def _reports_error(result: Any, depth: int) -> bool:
    if not (depth and isinstance(result, dict)):
        return False
    flags = [result.get(flag) for flag in _SUCCESS_FLAGS]
    status = result.get("status")
    status = status.lower() if isinstance(status, str) else None
    if any(flag is True for flag in flags) or status in ("ok", "success"):
        return False
    if is_flagged(result) or any(flag is False for flag in flags) or status == "error":
        return True
    if status in ("failed", "failure"):
        return result.keys() <= _ABOUT_THE_CALL
    if (error := result.get("error")) and (error is True or isinstance(error, str | dict)):
        # Far down in a record, it is the error of what was looked up.
        return next(iter(result)) == "error" or len(result.keys() - _ABOUT_THE_CALL) <= MAX_ECHOED_MEMBERS
    is_wrapper = len(result) == 1 or "type" in result  # as LangChain's around a tool message
    return is_wrapper and any(_reports_error(result.get(name), depth - 1) for name in _WRAPPERS)


def _value_of(text: str) -> Any:
    """JSON, or a dictionary as Python prints it."""
    try:
        if not text.startswith("{'"):
            return msgspec.json.decode(text)
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text) if len(text) <= MAX_LENGTH else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
