"""Puts evidence into one plain sentence, and into the table of checks.

Masking comes later, and can miss a secret that has been cut or parted from its name. So a command or a line of output
is quoted whole, or only by its first plain words.
"""

from otel_agent_bridge.diagnosis.evidence import EvidenceLog
from otel_agent_bridge.diagnosis.outputs import result_line
from otel_agent_bridge.diagnosis.table import Evidence
from otel_agent_bridge.model.run import CheckStatus

MAX_COMMAND = 60  # characters of a command that a sentence quotes whole


def describe(evidence: Evidence, *, edited: bool) -> str:
    """As in "`npm test` exited 1 after the last edit: 1 failed"."""
    attempt = evidence.attempt
    told = f"`{as_quoted(evidence)}` {_outcome(evidence)}"
    if evidence.is_earlier:
        told += " in an earlier run" if evidence.fresh else " in an earlier run,"
    if evidence.stale_by is not None:
        told += f" before {describe_edit(evidence.stale_by)}"
    elif edited and evidence.role != "action":
        told += " after the last edit"
    kinds, output = attempt.failed_kinds or attempt.kinds, evidence.call.output
    line = result_line(output, kinds[0], attempt.result) if kinds and output else None
    return f"{told}: {line}" if line else f"{told}."


def describe_edit(path: str) -> str:
    return "the edit of " + path.rpartition("/")[2] if path else "an edit"


def as_quoted(evidence: Evidence) -> str:
    line, name = (evidence.call.command or "").strip(), evidence.attempt.invocation.name
    is_hook = evidence.role == "action" and evidence.attempt.kinds
    if line and (not name or (len(line) <= MAX_COMMAND and "\n" not in line and not is_hook)):
        return line.removesuffix(" 2>&1")
    return name or evidence.call.name


def table_of(log: EvidenceLog, cited: str | None) -> tuple[CheckStatus, ...]:
    """The checks of this run, and an earlier run's if the verdict cites it."""
    return tuple(
        CheckStatus(
            _command_of(evidence, log.project),
            evidence.attempt.kinds,
            "failed" if evidence.failed else "passed" if evidence.passed else "unknown",
            evidence.fresh,
            evidence.call.id,
        )
        for evidence in log.checks
        if not evidence.is_earlier or evidence.call.id == cited
    )


def _command_of(evidence: Evidence, project: str) -> str:
    invocation = evidence.attempt.invocation
    if evidence.role != "check" or not invocation.text:  # a hook's commit message, or a script's text, is not the check
        return invocation.name or as_quoted(evidence)
    folder = f"{invocation.folder}/".removeprefix(f"{project}/" if project else "").rstrip("/")
    return f"cd {folder} && {invocation.text}" if folder else invocation.text


def _outcome(evidence: Evidence) -> str:
    call = evidence.call
    if evidence.role == "action" and evidence.attempt.kinds:
        return "ran hooks that failed" if evidence.failed else "ran hooks that passed"
    if evidence.attempt.result == "missing":
        return "could not be run"
    if evidence.failed:
        if call.error_class == "timeout":
            return "timed out"
        if call.error_class == "permission_blocked":
            return "was refused"
        return f"exited {call.exit_code}" if call.exit_code else "failed" if call.error_class else "printed a failure"
    if not evidence.passed:
        return "showed no result"
    return "passed" if evidence.attempt.kinds else "ran without an error"
