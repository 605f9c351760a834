"""A timeline that grows: each event is printed once, and below them what the agent is waiting for."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Self

from otel_agent_bridge.model.identity import Copy, copy_of, covers, renamed
from otel_agent_bridge.model.run import ModelCall, Run, ToolCall
from otel_agent_bridge.model.times import SECOND
from otel_agent_bridge.views.screen import Screen
from otel_agent_bridge.views.terminal_lists import timeline_line
from otel_agent_bridge.views.timeline import Moment, clock, timeline
from otel_agent_bridge.views.wording import SHORT_ID_CHARACTERS, duration, one_line, printable

RUNS_REMEMBERED = 256
CALLS_SHOWN = 5
# When piped, a wait is told of after this long, and then ever less often.
FIRST_REMINDER_SECONDS, LONGEST_REMINDER_SECONDS = 2, 60


@dataclass
class _Shown:
    run: Run  # under the id that it first had
    own: Copy
    by_node: set[object] = field(default_factory=set)


class GrowingTimeline:
    """A context manager."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._shown: list[_Shown] = []  # the one that last printed comes last
        self._live = None
        self._closing = ExitStack()
        self._remind_after(FIRST_REMINDER_SECONDS)
        if screen.console:
            from rich.live import Live

            self._live = Live(console=screen.console, auto_refresh=False, transient=True)

    def __enter__(self) -> Self:
        if self._live:
            self._closing.enter_context(self._live)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def show(self, run: Run) -> None:
        """Print what is new in this state of a run."""
        own = copy_of(run)
        shown = next((shown for shown in self._shown if covers(own, shown.own)), None) or _Shown(run, own)
        shown.own, run = own, renamed(run, shown.run.run_id)
        shown.run, moments = run, timeline(run)
        if run.stop_reason == "unfinished":
            moments = _settled(moments)
        new = [
            timeline_line(stamp, moment)
            for stamp, moment in zip(clock(run, moments), moments, strict=True)
            if _node_key(moment) not in shown.by_node
        ]
        shown.by_node.update(map(_node_key, moments))
        if not new:
            return
        if self._shown and self._shown[-1] is not shown:
            self._screen.heading(f"Run {run.run_id[:SHORT_ID_CHARACTERS]}")
            self._shown = [other for other in self._shown[-RUNS_REMEMBERED:] if other is not shown]
        if not self._shown or self._shown[-1] is not shown:
            self._shown.append(shown)
        self._screen.lines(new)
        self._remind_after(FIRST_REMINDER_SECONDS)

    def tick(self) -> None:
        """Say what the latest run is waiting for."""
        waits = _waits(self._shown[-1].run, time.time_ns()) if self._shown else []
        if self._live:
            from rich.text import Text

            status = Text("\n".join(map(printable, waits)), "yellow", no_wrap=True, overflow="ellipsis")
            self._live.update(status, refresh=True)
        elif waits and time.monotonic() >= self._reminder_due:
            self._screen.lines([wait] for wait in waits)
            self._remind_after(min(self._interval * 3, LONGEST_REMINDER_SECONDS))

    def make_way(self) -> None:
        """Take the status line off the terminal until the next tick, so that another stream can write there."""
        if self._live:
            self._live.update("", refresh=True)

    def _remind_after(self, seconds: float) -> None:
        self._interval, self._reminder_due = seconds, time.monotonic() + seconds


def _settled(moments: list[Moment]) -> list[Moment]:
    """Less the line for the log's end, and a last response whose rows are still being written."""
    moments = [moment for moment in moments if moment.event != "(log ends)"]
    growing = moments and moments[-1].event == "message_end" and moments[-1].node.may_change
    return moments[:-1] if growing else moments


def _node_key(moment: Moment) -> object:
    # A node may have several marks, and an agent that had stopped may go on and end again.
    repeats = moment.event == "agent_end" or (moment.node.marks and moment.tone == "warn")
    return moment.node.id, moment.event, repeats and (moment.detail, moment.node.estimated or moment.at)


def _waits(run: Run, now: int) -> list[str]:
    def since(at: int) -> str:
        seconds = max(now - at, 0) // SECOND
        return f"{seconds}s" if seconds < 60 else duration(seconds * 1000)

    if run.stop_reason != "unfinished":
        return []
    waits = []
    for node in sorted((node for node in run.nodes if node.unfinished), key=lambda node: node.start):
        if type(node) is ToolCall and not node.background:
            waits.append(f"… open for {since(node.start)}: {node.name} {one_line(node.command or node.input_summary)}")
        elif type(node) is ModelCall:
            waits.append(f"… open for {since(node.start)}: chat {node.model or ''}")
    more = [f"… and {len(waits) - CALLS_SHOWN} more"] * (len(waits) > CALLS_SHOWN)
    return waits[:CALLS_SHOWN] + more or [f"… no call is open; nothing logged for {since(run.end)}"]
