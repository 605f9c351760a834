"""The trail of checks and edits that a claim is held against, carried from each run of a session to the next."""

from functools import lru_cache
from operator import attrgetter
from typing import Literal

from msgspec import Struct, msgpack

from otel_agent_bridge.diagnosis.commands import IDLE, Commands
from otel_agent_bridge.diagnosis.programs import name_parts
from otel_agent_bridge.diagnosis.runners import OPAQUE_TOOL_WORDS
from otel_agent_bridge.model.run import Run, ToolCall

REMEMBERED_SESSIONS = 256
REMEMBERED_RUNS = 4  # of each session: enough to find the one before a run that is concluded again
# A commit or push that prints nothing else has run no hook.
_GIT_OWN_LINES = ("[", " ", "To ", "remote:", "branch ", "Everything up-to-date")

# A known check; one whose runner was not found; a script or program that was tried; or a call whose work the log does
# not show, such as a subagent's.
Role = Literal["check", "missing", "trial", "opaque"]


class Evidence(Struct, frozen=True, gc=False):
    call: ToolCall
    role: Role
    next_edit: ToolCall | None = None  # the first change to the code after it
    earlier_run: bool = False


class Trail(Struct, gc=False):
    evidence: list[Evidence]  # oldest first
    edits: list[ToolCall]  # of this run, oldest first

    @property
    def last_edit(self) -> ToolCall | None:
        return self.edits[-1] if self.edits else None


class Sessions:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        # By session and run: when the run began, and the evidence that it left.
        self._left: dict[str, dict[str, tuple[int, list[Evidence]]]] = {}

    def save(self) -> bytes:
        return msgpack.encode(self._left)

    def restore(self, saved: bytes) -> None:
        self._left = msgpack.decode(saved, type=dict[str, dict[str, tuple[int, list[Evidence]]]])

    def trail_of(self, run: Run) -> Trail:
        """The run's evidence, after what the session's earlier runs left. It is remembered for the next run."""
        if run.session_id is None:
            return self._extend([], run)
        runs = self._left.pop(run.session_id, {})
        runs.pop(run.run_id, None)
        start = run.start
        before = next((left for began, left in reversed(runs.values()) if began <= start), [])
        trail = self._extend(before, run)
        latest = {(e.role, e.call.checks, e.call.failed_checks): at for at, e in enumerate(trail.evidence)}
        runs[run.run_id] = (start, [trail.evidence[at] for at in sorted(latest.values())])
        self._left[run.session_id] = runs
        if len(runs) > REMEMBERED_RUNS:
            del runs[next(iter(runs))]
        if len(self._left) > REMEMBERED_SESSIONS:
            del self._left[next(iter(self._left))]
        return trail

    def _extend(self, before: list[Evidence], run: Run) -> Trail:
        calls = sorted([node for node in run.nodes if type(node) is ToolCall], key=attrgetter("end"))
        parents = set(map(attrgetter("parent_id"), run.nodes)) if calls else ()
        found, edits = [], []
        next_edit = None
        for call in reversed(calls):
            if role := self._role(call, call.id in parents):
                found.append(Evidence(call, role, next_edit))
            if call.changes_code:
                next_edit = call
                edits.append(call)
        carried = [Evidence(old.call, old.role, old.next_edit or next_edit, earlier_run=True) for old in before]
        return Trail(carried + found[::-1], edits[::-1])

    def _role(self, call: ToolCall, has_children: bool) -> Role | None:
        if call.checks:
            return "check"
        if call.error_class == "permission_blocked" or (has_children and not call.foreign):
            return None
        if not call.command:
            # Another program's tool can be anything.
            hidden = call.is_command or call.foreign or (not call.error_class and _may_hide_checks(call.name))
            return "opaque" if hidden else None
        command = self._commands.skim(call.command)
        if command is IDLE:
            return None
        if command.trial:
            return "trial"
        if command.checks:
            return "missing"
        if command.hooked and call.output is not None:
            hook_ran = not all(line.startswith(_GIT_OWN_LINES) for line in call.output.splitlines() if line)
            return "opaque" if hook_ran or command.unknown else None
        return "opaque" if command.unknown or command.relays or command.hooked else None


@lru_cache(1024)
def _may_hide_checks(tool: str) -> bool:
    return not OPAQUE_TOOL_WORDS.isdisjoint(name_parts(tool))
