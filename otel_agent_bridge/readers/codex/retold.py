"""Codex's tool calls in a converted log."""

from typing import Any

from otel_agent_bridge.model import events as ev
from otel_agent_bridge.readers.codex.records import Item, Payload
from otel_agent_bridge.readers.codex.tools import ToolCalls
from otel_agent_bridge.readers.common.retelling import RetoldCalls
from otel_agent_bridge.readers.common.values import text_at


class CodexCalls(RetoldCalls):
    def __init__(self, out: list[ev.Event]) -> None:
        super().__init__(out)
        self._tools = ToolCalls(out)

    def start(self, call_id: str, name: str, arguments: Any) -> None:
        script = text_at(arguments, "input") if name == "exec" else None
        self._tools.start(Payload(call_id=call_id, name=name, input=script or arguments), None, logged_late=False)

    def end(self, call_id: str, name: str, text: str, failed: bool, metadata: Any) -> None:
        if failed:
            self._tools.item_ended(Item(status="failed"), call_id, None, None)
        self._tools.finish(Payload(call_id=call_id, output=text), None)
