"""How Codex's rollouts relate: a subagent has a file of its own, and a fork begins with a copy of its parent's."""

import os
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec

from otel_agent_bridge.files.log import Log
from otel_agent_bridge.model import events as ev
from otel_agent_bridge.model.times import SECOND, as_datetime, instant_or_none
from otel_agent_bridge.readers.codex.records import Payload
from otel_agent_bridge.readers.common.values import value_at

LIVE, ARCHIVED = "sessions", "archived_sessions"
MAX_COPYING_GAP = SECOND  # between two lines of the history that a fork copies in one go
MAX_DEPTH = 32  # of subagents within subagents
_ENCRYPTED = "gAAAAA"


def usual_folders() -> list[Path]:
    home = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    return [home / LIVE, *([home / ARCHIVED] if (home / ARCHIVED).is_dir() else [])]


def is_subagent(log: Log) -> bool:
    payload = next(log.probes(), {}).get("payload")
    if isinstance(payload, msgspec.Raw):
        try:
            payload = {"source": msgspec.json.decode(payload, type=Payload, strict=False).source}
        except (ValueError, RecursionError):
            return False
    return value_at(payload, "source", "subagent") is not None


def predates(turn: Payload, fork: Payload, gap: int) -> bool:
    """Whether a fork copied this turn. Copies get fresh timestamps; `gap` is the time since the line before."""
    if _is_time_ordered(turn.turn_id) and _is_time_ordered(fork.id):
        return (turn.turn_id or "") < (fork.id or "")
    started, created = instant_or_none(turn.started_at), instant_or_none(fork.timestamp)
    return gap < MAX_COPYING_GAP and (started is None or created is None or started + SECOND <= created)


def _is_time_ordered(uuid: str | None) -> bool:
    return uuid is not None and uuid[13:15] == "-7" and uuid.startswith("01")


class _Task(NamedTuple):
    started: ev.SubagentStarted
    events: list[ev.Event]


class Subagents:
    """Each task of a subagent goes into the run during which it began: a later prompt may give it another."""

    def __init__(self, log: Log, read: Callable[[Log], Iterator[ev.Event]], depth: int) -> None:
        self._log, self._read, self._depth = log, read, depth
        self._tasks: list[_Task] = []
        self._seen: set[str] = set()
        self._is_one_missing = False

    @property
    def settled(self) -> bool:
        """Nothing of a subagent that was started so far is left for a later run, or has yet to appear."""
        return not (self._tasks or self._is_one_missing)

    def spawned(self, thread_id: str, call_id: str | None, task: str | None, at: int | None) -> None:
        if thread_id in self._seen or self._log.path is None or self._depth >= MAX_DEPTH:
            return
        self._seen.add(thread_id)
        folders = list(_likely_folders(self._log.path.absolute().parent, at))
        if not (paths := _rollouts_of(thread_id, folders)):
            for folder in folders:
                self._log.watch(folder)
            paths = _rollouts_of(thread_id, folders)  # it may have appeared just before the watch began
            self._is_one_missing |= not paths
        for number, path in enumerate(paths):
            if part := self._log.related(path):
                with part:
                    if number == 0:  # any other is its compressed twin, taken in so that it is not read alone
                        self._adopt(part, call_id, None if task and task.startswith(_ENCRYPTED) else task)

    def events_before(self, at: int | None) -> list[ev.Event]:
        due: list[ev.Event] = []
        later = []
        for task in self._tasks:
            if at is None or task.started.call_id or (task.started.at or 0) < at:
                due += task.started, *task.events
            else:
                later.append(task)
        self._tasks = later
        return due

    def _adopt(self, part: Log, call_id: str | None, task: str | None) -> None:
        for event in self._read(part):
            if type(event) is ev.RunStarted:
                started = ev.SubagentStarted(event.at, event.key, call_id, event.agent, event.prompt or task)
                self._tasks.append(_Task(started, [ev.Covers(None, (event.key,), subagent=event.key)]))
                call_id = task = None
            else:
                event.subagent = event.subagent or self._tasks[-1].started.key
                self._tasks[-1].events.append(event)


def _rollouts_of(thread_id: str, folders: list[Path]) -> list[Path]:
    """Only the folders in which Codex can have put it are listed, however many days the history has."""
    ending = f"-{thread_id}.jsonl"
    for folder in folders:
        try:
            names = [name for name in os.listdir(folder) if ending in name]  # noqa: PTH208
        except OSError:
            continue
        if names:
            return [folder / name for name in sorted(names)]
    return []


def _likely_folders(folder: Path, at: int | None) -> Iterator[Path]:
    yield folder
    if folder.name == ARCHIVED:
        root = folder.with_name(LIVE)
    elif folder.name.isdecimal() and folder.parent.name.isdecimal():
        root = folder.parent.parent.parent
    else:
        return
    if at is not None:
        for days in (0, 1, -1):  # folders are named by the local date
            yield root / f"{as_datetime(at) + timedelta(days):%Y/%m/%d}"
    yield root.parent / ARCHIVED
