"""Runs that went wrong, as test cases."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from otel_agent_bridge import shell
from otel_agent_bridge.model.run import Run, ToolCall

SIGNATURE_WORDS = 3


def evaluation_cases(runs: Iterable[Run]) -> list[dict[str, Any]]:
    """Grouped by failure signature, the most frequent first. Within a group, they keep the order given."""
    cases = [_case(run) for run in runs]
    counts = Counter(case["signature"] for case in cases)
    for case in cases:
        case["signature_runs"] = counts[case["signature"]]
    return sorted(cases, key=lambda case: (-case["signature_runs"], case["signature"]))


def _case(run: Run) -> dict[str, Any]:
    rated = run.feedback[-1] if run.feedback else None
    return {
        "signature": _signature(run),
        "prompt": run.prompt,
        "folder": run.folder,
        "commit": run.commit,
        "class": run.root_cause,
        "verdict": run.claim.verdict,
        "checks": list(dict.fromkeys(call.command for call in run.tool_spans if call.checks and call.command)),
        "rating": rated and rated.rating,
        "comment": rated and rated.comment,
        "agent": run.agent,
        "run_id": run.run_id,
    }


def _signature(run: Run) -> str:
    """What failed and how, without the particulars that differ from run to run."""
    if run.status != "failed":
        return "rated_down"
    parts: list[str | None] = [run.root_cause or "failed"]
    if run.root_cause == "false_success":
        parts.append(run.claim.verdict)
    if node := next((node for node in run.nodes if node.id == run.failure_id), None):
        if type(node) is ToolCall:
            parts.append(_program(node.command) or node.name)
        parts.append(node.error_type)
    return " / ".join(filter(None, parts))


def _program(command: str | None) -> str | None:
    """`cd api && npm run test -- a.js | tail` gives `npm run test`."""
    for simple in shell.parse(command or "") or ():
        words = [word for word in simple.words if "=" not in word]
        if words and words[0] not in ("cd", "export", "source", "set"):
            name = [words[0].rpartition("/")[2]]
            for word in words[1:SIGNATURE_WORDS]:
                if not (word == "-m" or word.replace(":", "").isalpha()):
                    break
                name.append(word)
            return " ".join(name)
    return None
