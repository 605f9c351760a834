"""`agent-trace replay --follow`"""

import sys
from contextlib import closing, suppress

from otel_agent_bridge.cli import common
from otel_agent_bridge.errors import UsageError
from otel_agent_bridge.files.notices import Notices
from otel_agent_bridge.settings import Settings
from otel_agent_bridge.sources.batch import Entry, pack_run
from otel_agent_bridge.sources.locate import locate
from otel_agent_bridge.sources.open_runs import Waiting
from otel_agent_bridge.sources.reader import Reader
from otel_agent_bridge.sources.watch import Watcher
from otel_agent_bridge.store.checkpoints import temporary_checkpoints
from otel_agent_bridge.views.following import GrowingTimeline
from otel_agent_bridge.views.screen import Screen


def follow_timeline(sources: list[str], settings: Settings, screen: Screen) -> None:
    """Prints the latest run, and then every run that grows or begins, until Ctrl-C."""
    located = locate(sources, Notices())
    if not sources or located.urls or located.stdin:
        raise UsageError("--follow needs a file, a folder or an agent's name.")
    for name in located.ids:
        common.tell((f"Waiting for a file named {name}.", "quiet"))
    reader = Reader(settings, [pack_run], waiting=Waiting("all"), jobs=common.cores())
    reader.memory = temporary_checkpoints()
    said, is_first = set[str](), True
    states: dict[str, object] = {}  # of each run, as it was last read
    with suppress(KeyboardInterrupt), GrowingTimeline(screen) as growing, closing(Watcher(sources, reader)) as watcher:
        while True:
            if watcher.wait(notices := Notices()):
                with watcher.read() as batch:
                    reader.known |= batch.checkpoints
                    notices.add(batch.notices)
                    entries = list(batch.runs)
                    changed = [e for e in entries[:-1] if states.get(e.copy.id) != _state(e) and not is_first]
                    states |= {entry.copy.id: _state(entry) for entry in entries}
                    for entry in changed + entries[-1:]:
                        growing.show(batch.run(entry))
            is_first = False
            if (notices := notices.unsaid(said)).warnings or notices.errors:
                growing.make_way()
                common.show_notices(notices)
            growing.tick()
            sys.stdout.flush()


def _state(entry: Entry) -> object:
    return entry.copy.completeness, entry.summary.status, entry.summary.duration_ms
