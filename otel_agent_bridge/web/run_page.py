"""What the run page shows, whether it is served or written to a file."""

import math
from collections.abc import Callable
from typing import Any

from otel_agent_bridge.diagnosis.next_steps import next_step
from otel_agent_bridge.diagnosis.outputs import key_lines
from otel_agent_bridge.model.run import AnyNode, ModelCall, Run, ToolCall, Usage
from otel_agent_bridge.model.times import MILLISECOND
from otel_agent_bridge.model.totals import totals
from otel_agent_bridge.views.report import context_use, failure_of, files_changed, telling_commands
from otel_agent_bridge.views.wording import CHECK_TONES, STOP_REASONS, STRENGTHS, compact, dollars
from otel_agent_bridge.web.charts import Chart, Column, bar_chart
from otel_agent_bridge.web.waterfall import Waterfall, describe

ROWS_SHOWN = 100  # of commands, files and errors; the waterfall has them all
EVIDENCE_LINES = 6
MAX_BARS = 60


def run_values(run: Run, waterfall: Waterfall) -> dict[str, Any]:
    calls, failure, start = run.tool_spans, failure_of(run), run.start
    shown = {row.node.id for row in waterfall.rows}
    commands = [call for call in calls if call.is_command]
    grounds = next((node for node in run.nodes if node.id == run.claim.evidence_id), None)
    culprit = failure.moment.node if failure else None
    witness = (grounds or culprit) if run.root_cause in (None, "false_success") else culprit

    def span_link(span_id: str) -> str:
        return ("" if span_id in shown else f"?span={span_id}") + f"#span-{span_id}"

    return {
        "run": run,
        "title": run.prompt or (describe(run.root)[1] if run.root.foreign else None),
        "total": totals(run),
        "context": context_use(run),
        "stopped": STOP_REASONS.get(run.stop_reason),
        "strength": STRENGTHS.get(run.claim.strength or ""),
        "failure": failure,
        "witness": witness,
        "witness_lines": _key_lines(witness),
        "waiting": [call for call in calls if call.unfinished and not call.background][:EVIDENCE_LINES],
        "next_step": next_step(run),
        "waterfall": waterfall,
        "CHECK_TONES": CHECK_TONES,
        "own_spans": {call.id for call in calls},
        "errors": [node for node in run.nodes if node.error_class and node.id != run.root_id],
        "commands": telling_commands(commands, ROWS_SHOWN),
        "command_count": len(commands),
        "files": files_changed(calls),
        "charts": _usage_charts(run, span_link),
        "elapsed": lambda at: (at - start) / MILLISECOND,
        "describe": describe,
        "span_link": span_link,
        "ROWS_SHOWN": ROWS_SHOWN,
    }


def _key_lines(node: AnyNode | None) -> list[str]:
    output = (node.output or node.output_summary) if type(node) is ToolCall else None
    text = output or (node.error_message if node else None)
    return key_lines(text, EVIDENCE_LINES) if text else []


def _usage_charts(run: Run, span_link: Callable[[str], str]) -> dict[str, Chart]:
    """One bar a model call. Where there are too many, neighbours share one."""
    calls = sorted((call for call in run.model_spans if call.usage and not call.total_only), key=lambda c: c.end)
    if len(calls) < 2:
        return {}
    size = math.ceil(len(calls) / MAX_BARS)
    context, output, cost = [], [], []
    spent, unpriced = 0.0, False
    for first in range(0, len(calls), size):
        group = calls[first : first + size]
        fullest = max(group, key=lambda call: _usage(call).input)
        usage, written = _usage(fullest), sum(_usage(call).output for call in group)
        spent += sum(call.cost_usd or 0 for call in group)
        unpriced = unpriced or any(call.cost_usd is None for call in group)
        label, link = f"#{first + 1}", span_link(fullest.id)
        name = f"Model call {first + 1}" if len(group) == 1 else f"Model calls {first + 1} to {first + len(group)}"
        tip = f"{name}\n{usage.input:,} tokens in context\n{usage.cache_read:,} from cache"
        context.append(Column(label, (usage.cache_read, usage.input - usage.cache_read), tip, link))
        output.append(Column(label, (written,), f"{name}\n{written:,} tokens out", link))
        cost.append(Column(label, (spent,), f"{name}\n{dollars(spent, partial=unpriced)} so far", link))
    charts = {
        "Context": bar_chart(context, {"From cache": "soft", "New": "accent"}, compact),
        "Output tokens": bar_chart(output, {"Output": "accent"}, compact),
        "Cost so far": bar_chart(cost, {"Cost": "accent"}, dollars),
    }
    return {name: chart for name, chart in charts.items() if chart}


def _usage(call: ModelCall) -> Usage:
    return call.usage or Usage()
