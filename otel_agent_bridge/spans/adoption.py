"""Another program's spans, as part of one of our runs or as a run of their own."""

from collections.abc import Sequence

from otel_agent_bridge.model.limits import is_out_of_turns
from otel_agent_bridge.model.run import Agent, AnyNode, ModelCall, Operation, Run, ToolCall, Turn
from otel_agent_bridge.model.tree import in_tree_order, with_ancestors
from otel_agent_bridge.otlp.span import CONSUMER, SERVER, Span
from otel_agent_bridge.spans import attributes as names
from otel_agent_bridge.spans.foreign import fields_of, nodes_from_foreign, prompt_of, text_field
from otel_agent_bridge.spans.from_spans import is_ours, is_root, node_from, run_from
from otel_agent_bridge.spans.vocabularies import MODEL_AROUND, TOOL_BODY


def with_strangers(runs: list[Run], spans: list[Span]) -> list[Run]:
    """Our runs in a trace, joined by its other spans; or, if there is none, the run that those make."""
    if not runs:
        return [_adopted_run(spans)]
    _adopt_into(runs, spans)
    return runs


def _adopted_run(spans: list[Span]) -> Run:
    """The spans of one trace, some of which we may have adopted before, as one run."""
    nodes = in_tree_order(_nodes(spans))
    roots = [span for span in spans if is_ours(span) and is_root(span)]
    if len(roots) == 1 and roots[0].attributes[names.SPAN_COUNT] == len(spans) == len(nodes):
        return run_from(roots[0], nodes)
    # Before repeats are told apart, since a span that arrives alone cannot know that it is one.
    talking = {node.id for node in nodes if type(node) is Agent or (type(node) is ModelCall and not node.total_only)}
    nodes = _counted_once(nodes)
    by_start = sorted(spans, key=lambda span: (span.start, -span.end, span.span_id))
    agents = [node for node in nodes if type(node) is Agent]
    root = next((node for node in nodes if node.parent_id is None), nodes[0])
    # A root that had no name when an earlier piece arrived was given the service's.
    service = (root.foreign and str(root.foreign.resource.get(names.SERVICE_NAME, ""))) or None
    agent = next((a.name for a in [root, *agents] if type(a) is Agent and a.name not in (None, service)), service)
    if type(root) is Agent:
        root.name = agent
    calls = sorted((node for node in nodes if type(node) is ModelCall and not node.total_only), key=lambda c: c.end)
    prompts = (
        span.attributes.get(names.RUN_FIELDS["prompt"])
        if is_ours(span)
        else span.span_id in talking and prompt_of(fields_of(span))
        for span in by_start
    )
    return Run(
        run_id=spans[0].trace_id,
        trace_id=spans[0].trace_id,
        root_id=root.id,
        nodes=nodes,
        session_id=next(filter(None, (text_field(fields_of(span), "session") for span in by_start)), None),
        agent=agent,
        prompt=next((prompt for prompt in prompts if prompt and isinstance(prompt, str)), None),
        final_answer=(agents[0].result if agents else None) or (calls[-1].reply if calls else None),
        stop_reason="max_turns"
        if _ran_out_of_turns(nodes)
        else "completed"
        if _has_ended(root, nodes)
        else "unfinished",
    )


def _has_ended(root: AnyNode, nodes: list[AnyNode]) -> bool:
    """A root is sent last. One whose parent is absent counts only if it is the one way in that a caller had."""
    if root.unfinished or root.parent_id is None:
        return not root.unfinished
    known = {node.id for node in nodes}
    is_entry = type(root) is Agent or (root.foreign is not None and root.foreign.kind in (SERVER, CONSUMER))
    return is_entry and all(node is root or node.parent_id in known for node in nodes)


def _ran_out_of_turns(nodes: list[AnyNode]) -> bool:
    """A limit that a tool's own agent met, or that the program went on from, did not end the run."""
    if not any(node.error_type or node.error_message for node in nodes):
        return False
    last_request = max((node.start for node in nodes if type(node) is ModelCall and not node.total_only), default=0)
    return any(
        node.end >= last_request
        and type(node) is not ModelCall  # a provider's usage limit has the same words
        and is_out_of_turns(node.error_type, node.error_message)
        and not any(type(each) is ToolCall for each in (*ancestors, node))
        for node, ancestors in with_ancestors(nodes)
    )


def _adopt_into(runs: list[Run], spans: list[Span]) -> None:
    """Give each span to the run that it descends from. The rest, such as the caller's spans, go with the first run."""
    strangers = _nodes(spans)
    owner = {node.id: run for run in runs for node in run.nodes}
    for node in in_tree_order(strangers):
        owner[node.id] = owner.get(node.parent_id or "", runs[0])
        owner[node.id].nodes.append(node)
    for run in runs:
        run.nodes = _counted_once(in_tree_order(run.nodes))


def _nodes(spans: list[Span]) -> list[AnyNode]:
    found = [[node_from(span)] if is_ours(span) else nodes_from_foreign(span) for span in spans]
    return list({node.id: node for nodes in found for node in nodes}.values())


def _counted_once(nodes: list[AnyNode]) -> list[AnyNode]:
    """Frameworks repeat one call's usage on the spans around it. Only the innermost that has any is the call."""
    repeats: set[str] = set()
    stated_within: set[str | None] = set()
    turns: dict[str | None, int] = {}
    for node, ancestors in with_ancestors(nodes):
        if type(node) is Turn and node.foreign:
            node.number = turns[node.parent_id] = turns.get(node.parent_id, 0) + 1
        elif node.failed and node.foreign and node.foreign.name == TOOL_BODY and ancestors:
            tool = ancestors[-1]
            tool.failed, tool.error_type, tool.error_message = True, node.error_type, node.error_message
        elif type(node) is ModelCall:
            node.model = node.model or _model_around(ancestors)
            # A tool's own model calls are not in the usage of the spans around the tool.
            for outer in reversed(ancestors[:-1] if node.total_only else ancestors):
                if type(outer) is ToolCall or (node.usage and outer.id in stated_within):
                    break
                if node.usage:
                    stated_within.add(outer.id)
                if type(outer) is ModelCall:
                    repeats.add(_repeat(outer, node).id)
    return [
        _as_operation(node) if node.id in repeats else node
        for node in nodes
        if not (type(node) is ModelCall and node.total_only and node.foreign and node.parent_id in stated_within)
    ]


def _model_around(ancestors: Sequence[AnyNode]) -> str | None:
    named = (outer.foreign.attributes.get(MODEL_AROUND) for outer in reversed(ancestors) if outer.foreign)
    return next((model for model in named if isinstance(model, str)), None)


def _repeat(outer: ModelCall, inner: ModelCall) -> ModelCall:
    """Of two spans for one call, the one that is not counted. Our own span always is."""
    if outer.foreign is None or (outer.usage and not inner.usage):
        counted, repeat = outer, inner
    else:
        counted, repeat = inner, outer
    counted.model, counted.reply = counted.model or repeat.model, counted.reply or repeat.reply
    if counted.usage is None and repeat.usage:
        counted.usage, counted.cost_usd, counted.diagnosed = repeat.usage, repeat.cost_usd, False
    return repeat


def _as_operation(node: AnyNode) -> Operation:
    return Operation(**{name: getattr(node, name) for name in Operation.__struct_fields__})
