"""How a run ended, and which failure decided that."""

from operator import attrgetter

from otel_agent_bridge.diagnosis.answers import Answer
from otel_agent_bridge.diagnosis.evidence import EvidenceLog
from otel_agent_bridge.diagnosis.recovery import unresolved_failure
from otel_agent_bridge.model.run import Agent, AnyNode, ModelCall, Run, Step, ToolCall
from otel_agent_bridge.model.terms import ErrorClass

_by_end = attrgetter("end")
_error_class = attrgetter("error_class")


def decide_status(run: Run, log: EvidenceLog, answer: Answer) -> None:
    """Set everything but the claim, which can still turn the run into a false success."""
    root = run.root
    # The last action matters only if it failed.
    last = _last_action(run, root) if any(map(_error_class, run.nodes)) else None
    if run.stop_reason == "unfinished" and last and _is_fatal_model_call(run, last):
        run.stop_reason = "error"
    ended = run.stop_reason in ("completed", "error") or (run.stop_reason == "unfinished" and bool(root.error_class))
    failure = _deciding_failure(run, root, last, log, answer) if ended else None
    run.status = run.declared_status or ("failed" if failure else "success" if ended else "incomplete")
    run.root_cause = run.failure_id = None
    if run.status == "failed":
        failure = failure or max((node for node in run.nodes if node.error_class), key=_by_end, default=None)
        if failure:
            run.failure_id = failure.id
            run.root_cause = _cause(run, root, failure)
    if run.status == "failed" or type(root) is Agent:
        root.error_class = run.root_cause


def apply_strict(run: Run) -> None:
    """Count a stale or unverified claim as a false success."""
    if run.claim.verdict in ("stale", "unverified"):
        fail_on_claim(run)


def fail_on_claim(run: Run) -> None:
    run.status = "failed"
    run.root_cause = run.root.error_class = "false_success"
    evidence = run.claim.evidence_id
    run.failure_id = evidence if any(node.id == evidence for node in run.nodes) else run.root_id


def _last_action(run: Run, root: AnyNode) -> AnyNode | None:
    """The last thing that the agent itself did; what happens inside a tool call is that call's business."""
    inside: set[str | None] = set()
    last = None
    for node in run.nodes:
        if node.parent_id in inside or (type(node) is Agent and node is not root and not node.foreign):
            inside.add(node.id)
            continue
        if type(node) is ToolCall:
            inside.add(node.id)
        elif type(node) is ModelCall:
            if node.total_only or (node.purpose and not node.error_class):
                continue
        elif not (type(node) is Step and node.error_class and node.status != "skipped"):
            continue
        if last is None or node.end >= last.end:
            last = node
    return last


def _is_fatal_model_call(run: Run, last: AnyNode) -> bool:
    """A retry or a compaction after a failed call shows that the agent meant to go on."""
    if type(last) is not ModelCall or not last.error_class:
        return False
    return not any(
        node.start > last.end
        or (type(node) is ModelCall and node is not last and node.end > last.end)
        # A retry marked at its very start is the failed call itself.
        or any(mark.at >= last.end and (mark.at > last.start or mark.kind != "retry") for mark in node.marks)
        for node in run.nodes
    )


def _deciding_failure(
    run: Run, root: AnyNode, last: AnyNode | None, log: EvidenceLog, answer: Answer
) -> AnyNode | None:
    ended_badly = bool(root.error_class) or run.stop_reason == "error"
    if last and last.error_class and (ended_badly or not _got_past(run, last)):
        return last
    if ended_badly:
        return root
    if root.foreign:
        known = {node.id for node in run.nodes}
        if other_root := next((n for n in run.nodes if n.error_class and n.parent_id not in known), None):
            return other_root
    return unresolved_failure(run, log, answer)


def _got_past(run: Run, failed: AnyNode) -> bool:
    """Whether an answer, a skip or a pause came after the failed call. Some sources log no model call for an answer."""
    if type(failed) is ModelCall:
        return False
    if type(failed) is ToolCall and failed.background and run.final_answer:
        return True
    if any(type(node) is Step and node.id == failed.parent_id and node.status == "skipped" for node in run.nodes):
        return True
    return bool(run.final_answer) and not any(call.reply == run.final_answer for call in run.model_spans)


def _cause(run: Run, root: AnyNode, failure: AnyNode) -> ErrorClass | None:
    # On a root, "tool_error" is what remains when its own error says nothing more.
    if root.error_class and not (root.error_class == "tool_error" and root.failed):
        return root.error_class
    if type(failure) is ToolCall:
        return failure.error_class or "command_failed"
    return failure.error_class or ("model_error" if run.stop_reason == "error" else None)
