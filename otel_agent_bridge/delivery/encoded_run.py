"""A run, made ready for sending: its spans, and how far each has got."""

import msgspec
from msgspec import Struct

from otel_agent_bridge.delivery.transport import Encoding
from otel_agent_bridge.model.run import AnyNode, Attributes, ModelCall, Run, ToolCall
from otel_agent_bridge.otlp.span import Span
from otel_agent_bridge.pipeline import RULES_VERSION
from otel_agent_bridge.spans import attributes as names
from otel_agent_bridge.spans.to_spans import to_spans

ENCODED_WHOLE_SPANS = 2000  # a longer run never fits one request

Amounts = tuple[int | float, ...]  # values of `names.AMOUNTS`


class State(Struct, array_like=True, omit_defaults=True, gc=False):
    """As much of a span as tells whether it has progressed. The ledger keeps these, so new fields go last."""

    end: int
    finished: bool = True
    timed: bool = True
    facts: int = 0  # how many of the things that may be logged late are known
    amounts: Amounts = ()  # a model call's
    revision: int = 0  # how often it has been superseded
    spans: int = 0  # these four are the root's
    outcome: str = ""
    rules: int = 1
    replaces: tuple[str, ...] = ()  # the spans that it says are no part of the run any more
    is_replaced: bool = False  # it is one of those


class EncodedRun(Struct, array_like=True, gc=False):
    trace_id: str
    root_id: str
    end: int
    has_parent: bool
    whole: bool  # this copy has every span of ours that the run has
    states: dict[str, State]  # by span id, in the order of sending
    ratings: list[str]  # the spans that are no part of the work
    adopted: list[str]  # those from other programs, which another copy of the run may well lack
    open: list[str]  # the spans that may still change
    request: bytes = b""  # all the spans, if they were encoded ahead


decode_run = msgspec.msgpack.Decoder(EncodedRun).decode


def ordered_spans(run: Run, resource: Attributes) -> list[Span]:
    """The root goes last, since it says that all is there."""
    return sorted(to_spans(run, resource), key=lambda span: span.span_id == run.root_id)


def encode_ahead(run: Run, *, resource: Attributes, encoding: Encoding) -> bytes:
    """Does the costly part where the run is read, which pays when most runs are sent whole."""
    spans = ordered_spans(run, resource)
    encoded = describe(run, spans)
    encoded.request = encoding.encode(spans) if len(spans) <= ENCODED_WHOLE_SPANS else b""
    return msgspec.msgpack.encode(encoded)


def describe(run: Run, spans: list[Span]) -> EncodedRun:
    root, nodes = run.root, {node.id: node for node in run.nodes}
    states = {span.span_id: _state(span, nodes.get(span.span_id)) for span in spans}
    if state := states.get(root.id):
        state.spans, state.rules = spans[-1].attributes[names.SPAN_COUNT], RULES_VERSION
        state.outcome = f"{run.status} {run.stop_reason} {run.root_cause or ''} {run.claim.verdict}"
    return EncodedRun(
        trace_id=run.trace_id,
        root_id=root.id,
        end=run.end,
        has_parent=bool(root.parent_id),
        whole=run.missing_spans == 0 and not root.foreign,
        states=states,
        ratings=[span_id for span_id in states if span_id not in nodes],
        adopted=[node.id for node in run.nodes if node.foreign],
        open=[node.id for node in run.nodes if node.may_change or (root.may_change and _is_a_total(node))],
    )


def _is_a_total(node: AnyNode) -> bool:
    return type(node) is ModelCall and node.total_only


def _state(span: Span, node: AnyNode | None) -> State:
    if node is None:
        return State(span.end, timed=False)
    state = State(span.end, not node.unfinished, not node.estimated, len(node.marks))
    if type(node) is ToolCall:
        state.facts += node.exit_code is not None
    elif type(node) is ModelCall:
        state.facts += node.cost_source == "logged"
        state.amounts = tuple([span.attributes.get(name, 0) for name in names.AMOUNTS])
    return state
