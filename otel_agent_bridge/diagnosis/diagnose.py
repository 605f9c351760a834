"""The two steps of diagnosis: examine each node, then conclude the run."""

from otel_agent_bridge.diagnosis import errors
from otel_agent_bridge.diagnosis.answers import Answer
from otel_agent_bridge.diagnosis.checks import find_checks
from otel_agent_bridge.diagnosis.commands import IDLE, Check, Command, Commands
from otel_agent_bridge.diagnosis.edits import is_code
from otel_agent_bridge.diagnosis.evidence import Sessions
from otel_agent_bridge.diagnosis.status import apply_strict, decide_status, fail_on_claim
from otel_agent_bridge.diagnosis.verdicts import Hearing
from otel_agent_bridge.model.run import AnyNode, Claim, ModelCall, Run, ToolCall
from otel_agent_bridge.settings import Settings


class Diagnosis:
    """Give it a session's runs in order: it remembers the checks of the earlier ones."""

    def __init__(self, settings: Settings) -> None:
        self._strict = settings.strict
        self._commands = Commands(settings.checks)
        self._sessions = Sessions(self._commands)

    def forget_sessions(self) -> None:
        self._sessions = Sessions(self._commands)

    def save_sessions(self) -> bytes:
        return self._sessions.save()

    def restore_sessions(self, saved: bytes) -> None:
        self._sessions.restore(saved)

    def examine(self, node: AnyNode) -> None:
        """Set the findings that follow from this node alone."""
        if type(node) is ToolCall:
            if node.command:
                read = self._commands.read if node.failed or node.exit_code or node.files else self._commands.skim
                if (command := read(node.command)) is not IDLE or node.exit_code is None:
                    self._examine_command(node, command)
            else:
                self._examine_tool(node)
        elif type(node) is ModelCall:
            node.error_class = node.error_class or errors.classify_model_call(node)
        elif node.failed and not node.error_class:
            node.error_class = errors.classify_other(node)

    def conclude(self, run: Run) -> None:
        """Set the run's status, root cause and claim, from the findings on its nodes and from its answer."""
        answer = Answer(run.final_answer or "", self._commands.kinds_run_by)
        decide_status(run, lambda: answer.admissions)
        trail = self._sessions.trail_of(run)
        answered = run.final_answer and run.stop_reason == "completed"
        run.claim = Hearing(answer, trail, self._commands).verdict() if answered else Claim()
        if run.claim.verdict in ("contradicted", "unsupported"):
            fail_on_claim(run)
        elif self._strict:
            apply_strict(run)

    def _examine_command(self, call: ToolCall, command: Command) -> None:
        call.error_class = call.error_class or errors.classify_tool_call(call, command)
        if command.checks or command.trial or command.hooked or command.unknown or command.relays:
            find_checks(call, command)
        if call.error_class != "permission_blocked" and not (call.error_class and command.single):
            call.changes_code = command.changes_code or any(map(is_code, call.files))
        if command.files:
            call.files = tuple(dict.fromkeys((*call.files, *command.files)))

    def _examine_tool(self, call: ToolCall) -> None:
        if not call.error_class and (call.failed or call.exit_code):
            call.error_class = errors.classify_tool_call(call, None)
        if call.files:
            call.changes_code = not (call.error_class or call.interrupted) and any(map(is_code, call.files))
        elif kinds := self._commands.kinds_of_tool(call.name):
            find_checks(call, Command(checks=[Check(kinds, call.name, indirect=True)]))
