"""What `serve` does in the background: it follows its sources into the store, and prunes old runs."""

import time
from collections.abc import Callable
from threading import Event

from otel_agent_bridge.delivery.job import Job
from otel_agent_bridge.delivery.loop import follow
from otel_agent_bridge.errors import AgentTraceError
from otel_agent_bridge.files.notices import Notices
from otel_agent_bridge.settings import Settings
from otel_agent_bridge.store import open_store

PRUNE_EVERY_SECONDS = 3600

Report = Callable[[Notices], None]


def keep_following(job: Job, names: list[str], report: Report, caught_up: Event) -> None:
    """Never returns. `caught_up` is set once the sources have been read."""

    def show(notices: Notices) -> None:
        report(notices)
        caught_up.set()

    follow(job, names, Event(), show)


def keep_pruning(settings: Settings, report: Report) -> None:
    """Whatever writes to the store prunes it. This is for the hours in which nothing does."""
    while True:
        time.sleep(PRUNE_EVERY_SECONDS)
        try:
            with open_store(settings) as store:
                store.expire()
        except AgentTraceError as error:
            report(Notices(errors=[str(error)]))
