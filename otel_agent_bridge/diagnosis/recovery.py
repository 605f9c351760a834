"""Whether a run that came to its end made good what failed on the way."""

from collections.abc import Iterator
from operator import attrgetter

from otel_agent_bridge.diagnosis.answers import Answer
from otel_agent_bridge.diagnosis.edits import TEMPORARY_FOLDERS
from otel_agent_bridge.diagnosis.evidence import EvidenceLog
from otel_agent_bridge.diagnosis.results import Attempt
from otel_agent_bridge.diagnosis.runners import TEST
from otel_agent_bridge.model.run import Run, ToolCall

RECENT_CALLS = 5  # an answer that gives up speaks of a failure among the last few calls
OBSTACLES = ("timeout", "permission_blocked")
STOPPED_EXITS = (130, 137, 143)  # by a signal, which is how a server is ended


def unresolved_failure(run: Run, log: EvidenceLog, answer: Answer) -> ToolCall | None:
    """The call whose failure kept the run from doing what it was asked."""
    calls = [node for node in run.nodes if type(node) is ToolCall]
    if not (any(map(attrgetter("error_class"), calls)) or any(evidence.failed for evidence in log.attempts)):
        return None
    calls.sort(key=attrgetter("end"))
    unmended, attempts = _unmended(calls), _attempts_if_all_failed(calls)
    if not (unmended or attempts or log.failures):
        return None
    changed_nothing = all(run.folder and change.path.startswith(TEMPORARY_FOLDERS) for change in log.changes)
    is_task = answer.request == "task" or (answer.request is None and any(call.files for call in calls))
    if answer.text and changed_nothing and not is_task:
        return _unanswered(unmended, attempts, log, answer)
    admitted = _admitted(unmended, calls, answer) if unmended else None
    if admitted and admitted.error_class in OBSTACLES:
        return admitted
    wrote_only_prose = log.last_edit and not log.changes  # which no test can read
    if left_failing := [f for f in log.left_failing() if not (wrote_only_prose and f.attempt.failed_kinds == TEST)]:
        return None if _is_intended(log, answer) else left_failing[-1].call
    return admitted or (attempts[-1] if attempts else None)


def _unanswered(
    unmended: list[ToolCall], attempts: list[ToolCall], log: EvidenceLog, answer: Answer
) -> ToolCall | None:
    """What fails on the way to an answer is a probe, unless the answer opens with it or nothing else was done."""
    failures = unmended + [failure.call for failure in reversed(log.failures)]
    if answer.opens_with("gave_up"):
        return _most_telling(failures)
    if answer.request == "inquiry":
        return None
    if answer.opens_with("mentioned"):  # a trial that fails is how an agent finds out what the user's failure is
        failures = [call for call in failures if all(a.invocation.role != "trial" for a in _attempts_of(call))]
        if failures:
            return _most_telling(failures)
    return attempts[-1] if len(attempts) > 1 else None


def _admitted(unmended: list[ToolCall], calls: list[ToolCall], answer: Answer) -> ToolCall | None:
    """The failure that the answer owns up to."""
    gave_up = answer.has_tone("gave_up")
    if not (gave_up or answer.opens_with("mentioned")) or answer.has_tone("intended"):
        return None
    # Once the work has gone on, a failure that is merely mentioned is more likely the bug that was fixed.
    last_work = max((call.end for call in calls if not call.error_class and _is_work(call)), default=0)
    return _most_telling([call for call in unmended if gave_up or call.end >= last_work or call.background])


def _is_intended(log: EvidenceLog, answer: Answer) -> bool:
    """Whether the task was a test that fails, as when tests alone were written and the answer says that they do."""
    if answer.has_tone("intended"):
        return True
    if not (log.changes and log.only_tests_changed) or any(failure.attempt.unloaded for failure in log.failures):
        return False
    tones = {tone for admission in answer.admissions if "fail" in admission.text.lower() for tone in admission.tones}
    return bool(tones & {"disclosed", "standing"}) and not tones & {"excused", "gave_up"}


def _unmended(calls: list[ToolCall]) -> list[ToolCall]:
    """The recent or refused calls that failed, and that no later one of the same program made good; latest first."""
    failed = [call for call in calls[:-RECENT_CALLS] if call.error_class in OBSTACLES]
    failed += [call for call in calls[-RECENT_CALLS:] if call.error_class and not _is_harmless(call)]
    if not failed:
        return []
    later = [call for call in calls if call.end > failed[0].end and not call.error_class]
    last_success = {program: call for call in later for program in _programs_of(call)}
    return [c for c in reversed(failed) if not all(_is_retry(last_success.get(name), c) for name in _programs_of(c))]


def _is_retry(call: ToolCall | None, failed: ToolCall) -> bool:
    """What began while a background job was still running is other work."""
    return call is not None and call.end > failed.end and not (failed.background and call.start < failed.end)


def _is_harmless(call: ToolCall) -> bool:
    """A server that was stopped, or a command that showed a failure from elsewhere, as `gh pr checks` does."""
    if call.background and call.exit_code in STOPPED_EXITS:
        return True
    return call.is_command and bool(call.effects) and not _is_work(call)


def _programs_of(call: ToolCall) -> set[object]:
    return {attempt.invocation.check.runner for attempt in _attempts_of(call)} or {(call.name, call.files)}


def _most_telling(failures: list[ToolCall]) -> ToolCall | None:
    return next((call for call in failures if call.error_class in OBSTACLES), failures[0] if failures else None)


def _attempts_if_all_failed(calls: list[ToolCall]) -> list[ToolCall]:
    failed = []
    for call in filter(_is_work, calls):
        results = [attempt.result for attempt in _attempts_of(call) if attempt.result != "unknown"]
        if not (call.error_class or results[-1:] == ["failed"]):
            return []
        failed.append(call)
    return failed


def _is_work(call: ToolCall) -> bool:
    """Whether a call sets out to change or to try something, and not only to look."""
    return bool(call.files) or any(a.invocation.role not in ("viewer", "inspection") for a in _attempts_of(call))


def _attempts_of(call: ToolCall) -> Iterator[Attempt]:
    return (effect for effect in call.effects if type(effect) is Attempt)
