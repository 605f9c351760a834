"""Claude Code's background commands. A notice tells how one ended, and a poll or its output file what it printed."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from otel_agent_bridge.model import events as ev
from otel_agent_bridge.readers.claude_code.records import Details
from otel_agent_bridge.readers.common.user_text import tagged

_STOPPED = ("killed", "stopped")
_CODE = re.compile(r"-?\d{1,10}")
_SUMMARY_EXIT = re.compile(r"exit\scode\s(-?\d{1,10})\W*$")
_OUTPUT_FILE = re.compile(r"""(?:(?:sleep \d+ ?(?:&&|;) ?)?(?:cat|tail) )?[^|;&\n]*[/\\](\w{1,40})\.output\b["']?""")
_LINE_NUMBER = re.compile(r"^ {0,8}\d+[→\t]", re.MULTILINE)


@dataclass(slots=True)
class _Command:
    told: ev.ToolEnded  # the latest word on it
    output: str = ""


class Background:
    def __init__(self, emit: Callable[[ev.Event], None]) -> None:
        self._emit = emit
        self.running: dict[str, _Command] = {}  # by task id
        self._ended: dict[str, _Command] = {}  # in this run; their output is often fetched afterwards
        self._early_ends: dict[str, ev.ToolEnded] = {}  # a subagent's file is read after its parent's notices

    def begin_run(self) -> None:
        self._ended.clear()

    def launched(self, task_id: str, launch: ev.ToolEnded) -> None:
        self.running[task_id] = _Command(launch)
        if ending := self._early_ends.pop(task_id, None):
            self._end(task_id, ending)

    def notified(self, task_id: str, status: object, summary: str, at: int | None) -> None:
        code = _SUMMARY_EXIT.search(summary)
        self._end(task_id, _ending(at, status, int(code[1]) if code else None, summary))

    def killed(self, task_id: str, text: str, at: int | None) -> None:
        self._end(task_id, _ending(at, "killed", None, text))

    def polled(self, task_id: str, text: str, details: Details, at: int | None) -> None:
        task: dict[str, Any] = details.task if type(details.task) is dict else {}
        if "<output>" in text or type(task.get("output")) is str:
            self._printed(task_id, task.get("output") or tagged(text, "output") or text.partition("<output>")[2])
        elif command := self.running.get(task_id) or self._ended.get(task_id):  # `BashOutput` gives only what is new
            parts = command.output, tagged(text, "stdout"), tagged(text, "stderr")
            self._printed(task_id, "\n".join(filter(None, parts)))
        status = task.get("status") or details.status or tagged(text, "status")
        if status in ("completed", "failed", *_STOPPED):
            logged = task.get("exitCode", details.exit_code)
            code = _CODE.fullmatch(tagged(text, "exit_code") if logged is None else str(logged))
            ending = _ending(at, status, int(code[0]) if code else None, "")
            ending.upper_bound = not ending.interrupted
            self._end(task_id, ending)

    def looked_at(self, path_or_command: str, text: str, *, numbered: bool) -> None:
        """A file was read, which may be the one that a command's output goes to."""
        if ".output" in path_or_command and (named := _OUTPUT_FILE.fullmatch(path_or_command)):
            if numbered and _LINE_NUMBER.match(text):
                self._printed(named[1], _LINE_NUMBER.sub("", text.partition("\n<system-reminder>")[0]))
            elif not numbered and path_or_command.startswith(("cat ", "tail ", "sleep ")):
                self._printed(named[1], text)

    def _printed(self, task_id: str, output: object) -> None:
        command = self.running.get(task_id) or self._ended.get(task_id)
        if command and type(output) is str and output.strip() not in command.output:
            command.output = output
            self._emit(replace(command.told, output=output))

    def _end(self, task_id: str, ending: ev.ToolEnded) -> None:
        if command := self.running.pop(task_id, None):
            ending.call_id, ending.subagent = command.told.call_id, command.told.subagent
            ending.output = command.output or ending.output
            command.told, self._ended[task_id] = ending, command
            self._emit(ending)
        elif task_id not in self._ended:
            self._early_ends.setdefault(task_id, ending)


def _ending(at: int | None, status: object, code: int | None, output: str) -> ev.ToolEnded:
    return ev.ToolEnded(at, None, None, output, code, failed=status == "failed", interrupted=status in _STOPPED)
