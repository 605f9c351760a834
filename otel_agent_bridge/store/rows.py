"""A run, as the store's tables hold it. Making this is the costly part of storing, and needs no connection."""

import zlib
from copy import copy

import msgspec
import pyzstd
from msgspec import Struct

from otel_agent_bridge.diagnosis.status import apply_strict
from otel_agent_bridge.model.identity import Copy, copy_of
from otel_agent_bridge.model.run import AnyNode, Feedback, ModelCall, Origin, Run, Step, ToolCall
from otel_agent_bridge.model.summary import Summary, summarise
from otel_agent_bridge.model.totals import is_unpriced
from otel_agent_bridge.otlp.span import Span
from otel_agent_bridge.pipeline import RULES_VERSION
from otel_agent_bridge.spans.to_runs import to_runs
from otel_agent_bridge.spans.to_spans import node_spans
from otel_agent_bridge.store.filters import listed

UNKNOWN = "unknown"
LABEL_CHARACTERS = 120


class ModelUse(Struct, array_like=True, gc=False):
    model: str
    calls: int = 0
    input: int = 0
    output: int = 0
    cost_usd: float | None = None
    unpriced: bool = False


class SlowStep(Struct, array_like=True, gc=False):
    duration_ms: float
    label: str
    span_id: str


class Details(Struct, array_like=True, gc=False):
    """What the statistics need beyond the summary."""

    models: list[ModelUse]
    tools: list[str]  # these three have one item for each call
    tool_ms: list[float | None]
    tool_failed: list[bool]
    errors: list[str]  # the class of each failed call
    slowest: SlowStep | None


class Contents(Struct, array_like=True, gc=False):
    strict: Summary | None  # the summary as the setting `strict` has it, where that differs
    origin: bytes  # it is seldom needed, and so seldom decoded
    whole: bool  # none of its spans is missing
    adopted: bool  # it holds other programs' spans, which a later arrival may move to another run of the trace
    tools: str
    failed_tools: str
    text: str
    details: bytes
    spans: bytes
    feedback: tuple[Feedback, ...]


class Row(Struct, array_like=True, gc=False):
    summary: Summary
    copy: Copy
    contents: Contents


_encode = msgspec.msgpack.Encoder().encode
_decode_spans = msgspec.msgpack.Decoder(list[Span]).decode
decode_row = msgspec.msgpack.Decoder(Row).decode
decode_contents = msgspec.msgpack.Decoder(Contents).decode
decode_origin = msgspec.msgpack.Decoder(Origin).decode
decode_summary = msgspec.msgpack.Decoder(Summary).decode
decode_details = msgspec.msgpack.Decoder(Details).decode

DAMAGE = (msgspec.DecodeError, pyzstd.ZstdError, TypeError, UnicodeDecodeError)  # what decoding a damaged row raises


def store_row(run: Run, *, with_spans: bool = True) -> Row:
    """A prepared run, as `Store.add` takes it."""
    return Row(summarise(run), copy_of(run, RULES_VERSION), _contents(run, with_spans))


def pack_contents(run: Run) -> bytes:
    return _encode(_contents(run, with_spans=True))


def pack_figures(run: Run) -> bytes:
    """Enough to list and count the run, but not to load it."""
    return _encode(_contents(run, with_spans=False))


def _contents(run: Run, with_spans: bool) -> Contents:
    details, foreign = _details(run), run.root.foreign
    title = run.prompt or (foreign.name if foreign else None)
    texts = (title, run.final_answer, run.run_id, run.trace_id, run.source_id, run.session_id)
    return Contents(
        _under_strict(run),
        _encode(run.origin),
        whole=run.missing_spans == 0,
        adopted=any(node.foreign for node in run.nodes),
        tools=listed(dict.fromkeys(details.tools)),
        failed_tools=listed({name: None for name, bad in zip(details.tools, details.tool_failed, strict=True) if bad}),
        text="\n".join(filter(None, dict.fromkeys(texts))).casefold(),
        details=_encode(details),
        spans=pyzstd.compress(_encode(_spans(run)), 1) if with_spans else b"",
        feedback=run.feedback,
    )


def _spans(run: Run) -> list[Span]:
    spans = node_spans(run)
    for span in spans if run.origin.revisions else ():
        span.attributes |= run.origin.revisions.get(span.span_id, {})
    return spans


def _under_strict(run: Run) -> Summary | None:
    if run.claim.verdict == "no_claim":
        return None
    judged = copy(run)
    judged.nodes = [copy(node) if node.id == run.root_id else node for node in run.nodes]
    apply_strict(judged)
    return None if judged.root_cause == run.root_cause else summarise(judged)


def checksum(*packed: bytes) -> int:
    return sum(map(zlib.crc32, packed))


def run_in(packed: bytes) -> Run:
    return to_runs([spans_in(packed)])[0]


def spans_in(packed: bytes) -> list[Span]:
    return _decode_spans(pyzstd.decompress(packed))


def _details(run: Run) -> Details:
    models: dict[str, ModelUse] = {}
    calls: list[ToolCall] = []
    work: list[ModelCall | ToolCall | Step] = []
    for node in run.nodes:
        if type(node) is ToolCall:
            calls.append(node)
        elif type(node) is ModelCall:
            _add_use(models, node)
        elif type(node) is not Step:
            continue
        work.append(node)
    timed = [node for node in work if not (node.estimated or node.unfinished)]
    slowest = max(timed, key=lambda node: node.end - node.start, default=None)
    return Details(
        models=list(models.values()),
        tools=[call.name for call in calls],
        tool_ms=[call.duration_ms for call in calls],
        tool_failed=[call.error_class is not None for call in calls],
        errors=[node.error_class for node in work if node.error_class],
        slowest=SlowStep(slowest.duration_ms or 0, _label(slowest)[:LABEL_CHARACTERS], slowest.id) if slowest else None,
    )


def _add_use(models: dict[str, ModelUse], call: ModelCall) -> None:
    name = call.model or UNKNOWN
    use = models.get(name) or models.setdefault(name, ModelUse(name))
    use.calls += not call.total_only
    if call.usage:
        use.input += call.usage.input
        use.output += call.usage.output
    if call.cost_usd is not None:
        use.cost_usd = (use.cost_usd or 0) + call.cost_usd
    elif is_unpriced(call):
        use.unpriced = True


def _label(node: AnyNode) -> str:
    if type(node) is ToolCall:
        return f"{node.name} {node.command or node.input_summary or ''}".strip()
    if type(node) is Step:
        return f"step {node.step_id or ''} {node.summary or ''}".strip()
    return f"chat {node.model or ''}".strip() if type(node) is ModelCall else ""
