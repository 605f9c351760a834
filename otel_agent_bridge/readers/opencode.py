"""OpenCode: the output of `opencode export`, and of `opencode run --format json`, which streams the same parts."""

import re
from collections.abc import Iterator

from otel_agent_bridge.files.log import Log, Probe
from otel_agent_bridge.model import events as ev
from otel_agent_bridge.model.terms import StopReason
from otel_agent_bridge.model.times import MILLISECOND, SECOND, instant_or_none
from otel_agent_bridge.model.tools import is_shell
from otel_agent_bridge.readers.common import lenient
from otel_agent_bridge.readers.common.nesting import as_subagent, read_beside
from otel_agent_bridge.readers.common.user_text import is_notice
from otel_agent_bridge.readers.common.values import text_at
from otel_agent_bridge.readers.format import Format
from otel_agent_bridge.readers.opencode_records import Info, Line, Message, Part, Times

AGENT = "opencode"
MAX_ID_AGE = 6 * 3600 * SECOND  # an id that seems older than this was not made from the clock

_CLOCK_IN_ID = re.compile(r"[a-z]{3}_([0-9a-f]{9})")  # the low 36 bits of the time in milliseconds
_TRUE_SHELL_STARTS = ("0.", "1.0.", "1.1.", "1.2.", "1.3.")  # later releases may move the start on each output
_STREAMED = ("step_start", "step_finish", "tool_use", "text", "reasoning", "error")
_REFUSALS = ("The user rejected permission", "The user has specified a rule which prevents", "The user dismissed")
_STOPS: dict[str | None, StopReason] = {
    "MessageAbortedError": "interrupted",
    "MessageOutputLengthError": "output_limit",
    "length": "output_limit",
}


def recognises(probe: Probe) -> bool:
    if "sessionID" in probe:
        return probe.get("type") in _STREAMED and ("part" in probe or "error" in probe)
    return "info" in probe and "messages" in probe


def is_part(log: Log) -> bool:
    info = next(log.probes(), {}).get("info")
    return isinstance(info, dict) and "parentID" in info


def read(log: Log) -> Iterator[ev.Event]:
    stream = _Stream(log)
    for line in lenient.records(log, Line):
        if line.messages:
            yield from _exported(log, line.info or Info(), lenient.each(log, line.messages, Message))
        elif line.type in _STREAMED:
            yield from stream.add(line)
    yield from stream.flush()


def _exported(log: Log, session: Info, messages: Iterator[Message]) -> Iterator[ev.Event]:
    asked: ev.RunStarted | None = None  # it is keyed on its first response, since the stream has no prompt
    in_run = after_notice = False
    for message in messages:
        info, words = message.info, _words(message.parts)
        at = instant_or_none(info.time.created)
        started = ev.RunStarted(at, _key(session.id, message), AGENT, session.id, folder=session.directory)
        started.copied = at is not None and at < (instant_or_none(session.time.created) or 0)
        if info.role == "assistant":
            if asked or not in_run:
                asked = asked or started
                asked.copied = started.copied
                yield from _named(asked, message)
            elif after_notice:  # under earlier rules, that began a run
                yield ev.Covers(None, (started.key,))
            asked, in_run, after_notice = None, True, False
            yield from _response(log, message, session.version)
        elif any(part.type == "compaction" for part in message.parts):
            yield from [ev.Marked(at, "compaction")] if in_run else []
        elif not all(part.synthetic or part.ignored or (in_run and is_notice(part.text)) for part in message.parts):
            asked = asked or started
            asked.prompt, asked.source_id = f"{asked.prompt}\n{words}" if asked.prompt else words, info.id
        else:
            after_notice = True
    if asked:
        yield asked


class _Stream:
    """Gathers parts into the messages that an export has."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.session_id: str | None = None
        self.message: Message | None = None
        self.message_id = ""  # of the latest message, some of whose parts may follow an error
        self.unnamed: ev.RunStarted | None = None  # held back until its first response is whole
        self.ended = True

    def add(self, line: Line) -> Iterator[ev.Event]:
        part, at = line.part, instant_or_none(line.timestamp) or self.log.arrival()
        if part.ignored:
            return
        if part.synthetic:  # OpenCode tells the model to go on after a compaction, whose summary looked like an answer
            self.ended = self.ended and line.session_id != self.session_id
            return
        if self.message and (line.type == "step_start" or line.session_id != self.session_id):
            yield from self.flush()
        if self.message is None:
            late = bool(part.message_id) and part.message_id == self.message_id
            if late and line.type in ("text", "reasoning"):
                return
            self.message_id = part.message_id or self.message_id
            created = _made_at(part.message_id, at)
            if (self.ended and not late) or line.session_id != self.session_id:
                self.session_id, self.ended = line.session_id, False
                self.unnamed = ev.RunStarted(created or at, "", AGENT, line.session_id)
            self.message = Message(Info(part.message_id, time=Times(created=created)))
        self.message.parts.append(part)
        if line.type in ("step_finish", "error"):
            self.message.info.time.completed, self.message.info.error = at, line.error
            yield from self.flush()

    def flush(self) -> Iterator[ev.Event]:
        message, self.message = self.message, None
        if message and (started := self.unnamed):
            self.unnamed = None
            yield from _named(started, message)
        for event in _response(self.log, message, "") if message else ():
            if type(event) is ev.RunEnded and message:
                self.ended = text_at(message.info.error, "name") != "ContextOverflowError"  # a compaction follows
            yield event


def _named(started: ev.RunStarted, first: Message) -> Iterator[ev.Event]:
    """Key a run on its first response. Until that has ended, only its id is sure to stay."""
    earlier = started.key, f"{AGENT}/{started.session_id}/{first.info.id}" if first.info.id else ""
    started.key = _key(started.session_id, first)
    if first.info.id and not first.info.time.completed:
        started.covered_by = earlier[1:]
    yield from (started, ev.Covers(None, tuple(filter(None, earlier))))


def _key(session_id: str | None, first: Message) -> str:
    """A fork renews the ids of the session and its messages, but keeps their times and the ids of tool calls."""
    info = first.info
    calls = sorted(f"{p.call_id}/{p.state.time.start}/{p.state.time.end}" for p in first.parts if p.state.time.end)
    texts = [part.time.end for part in first.parts if part.type == "text" and part.time.end]
    if calls:
        return f"{AGENT}/{calls}"
    if texts and (created := instant_or_none(info.time.created)):
        # The stream has only the clock in the id, which may be a millisecond behind.
        return f"{AGENT}/{_made_at(info.id, created) or created}/{texts}"
    return f"{AGENT}/{session_id}/{info.id or (info.time.created, info.time.completed, info.error)}"


def _words(parts: list[Part]) -> str:
    texts = [part for part in parts if part.type == "text" and part.text]
    return "\n".join([part.text for part in texts if not (part.synthetic or part.ignored)])


def _made_at(record_id: str, not_after: int | None) -> int | None:
    if not (not_after and (clock := _CLOCK_IN_ID.match(record_id))):
        return None
    age = (not_after // MILLISECOND - int(clock[1], 16)) % 2**36 * MILLISECOND
    return not_after - age if age < min(MAX_ID_AGE, not_after) else None


def _response(log: Log, message: Message, version: str) -> Iterator[ev.Event]:
    info, parts = message.info, message.parts
    calls = [part for part in parts if part.type == "tool"]
    starts = [_tool_started(call, version) for call in calls]
    # `completed` includes the tools. The model was done by the time that its last text ended or its last call began.
    written = [*(start.at for start in starts), *(instant_or_none(part.time.end) for part in parts)]
    completed = instant_or_none(info.time.completed)
    yield from _model_calls(message, max(filter(None, written), default=None) if calls else completed)
    yield from starts
    yield from filter(None, map(_tool_ended, calls, starts))
    for call in calls:
        if child := call.state.metadata.child:
            work = read_beside(log, (f"{child}.json",), read)
            yield from as_subagent(work, child, call.call_id, text_at(call.state.input, "subagent_type"))
    finish = next((part.reason for part in reversed(parts) if part.reason), info.finish)
    if info.error:
        yield ev.RunEnded(completed, _STOPS.get(text_at(info.error, "name"), "error"))
    elif any("rejected permission" in (call.state.error or "") for call in calls):
        yield ev.RunEnded(completed)  # OpenCode stops at a refusal
    elif finish not in (None, "tool-calls", "unknown") and not calls and not info.is_compaction:
        yield ev.RunEnded(completed, "error" if finish == "error" else _STOPS.get(finish, "completed"))


def _model_calls(message: Message, at: int | None) -> Iterator[ev.Event]:
    info, kinds = message.info, {part.type for part in message.parts}
    start, model, provider = instant_or_none(info.time.created), info.model_id, info.provider_id
    # A message repeats the usage of its last step, and in old releases it may have several.
    steps = [part for part in message.parts if part.type == "step-finish"]
    steps = steps or [Part(reason=info.finish, tokens=info.tokens, cost=info.cost)]
    going = not (info.time.completed or steps[-1].reason or info.error)
    if going and "tool" not in kinds:
        yield ev.ModelStarted(start, info.id, model, provider)
        return
    for step in steps:
        usage = step.tokens.usage() if step.tokens else None
        if not (usage or info.error or kinds & {"step-start", "step-finish", "text"}):
            return  # a command that the user ran
        ended = ev.ModelEnded(at, info.id, start, model, provider, usage=usage, cost_usd=step.cost if usage else None)
        ended.finish_reason, ended.estimated, ended.partial = step.reason, len(steps) > 1 or start is None, going
        ended.purpose = "compaction" if info.is_compaction else None
        if step is steps[-1]:
            ended.reply, name = _words(message.parts), text_at(info.error, "name")
            if info.error and name not in _STOPS:
                ended.failed, ended.error_type = True, name
                ended.error_message = text_at(info.error, "data", "message") or text_at(info.error)
        yield ended


def _tool_started(call: Part, version: str) -> ev.ToolStarted:
    at = instant_or_none(call.state.time.start)
    if is_shell(call.tool) and not version.startswith(_TRUE_SHELL_STARTS):
        at = _made_at(call.id, at)  # when the model began to write the call
    return ev.ToolStarted(at, call.call_id, call.tool, call.state.input)


def _tool_ended(call: Part, started: ev.ToolStarted) -> ev.ToolEnded | None:
    state = call.state
    if state.status not in ("completed", "error"):
        return None
    text = state.error or state.output or ""
    ended = ev.ToolEnded(instant_or_none(state.time.end), call.call_id, call.tool, text, state.metadata.exit)
    ended.upper_bound = started.at not in (None, instant_or_none(state.time.start))
    if state.error == "Tool execution aborted" or "User aborted the command" in text.rpartition("_metadata>\n")[2]:
        ended.interrupted = ended.exit_code is None and (is_shell(call.tool) or state.status == "error")
    ended.failed = (state.status == "error" and not ended.interrupted) or call.tool == "invalid"
    if call.tool == "invalid" or "tool was called with invalid arguments" in (state.error or "").partition(":")[0]:
        ended.error_class = "tool_error"
    elif (state.error or "").removeprefix("Error: ").startswith(_REFUSALS):
        ended.error_class = "permission_blocked"
    return ended


FORMAT = Format(AGENT, recognises, read, is_part, is_abridged=True)
