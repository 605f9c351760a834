"""`agent-trace replay`"""

import click

from otel_agent_bridge.cli import common, options
from otel_agent_bridge.cli.picking import offer, picked, tell_none
from otel_agent_bridge.errors import UsageError
from otel_agent_bridge.settings import Settings
from otel_agent_bridge.sources.selection import select
from otel_agent_bridge.views.screen import Screen
from otel_agent_bridge.views.terminal_lists import show_timeline


@click.command()
@options.sources
@options.picks
@click.option("--follow", "-f", is_flag=True, help="Keep printing as the log grows, and show the open call.")
@options.settings()
def command(sources: tuple[str, ...], last: bool, failed: bool, follow: bool, settings: Settings) -> None:
    """Print a run's timeline, one line an event. Nothing is run again."""
    screen = Screen()
    if follow:
        from otel_agent_bridge.cli.following import follow_timeline

        if failed:
            raise UsageError("--follow shows the latest run and those after it, so it cannot go with --failed.")
        follow_timeline(list(sources), settings, screen)
        return
    with common.noticed() as notices, select(sources, settings, notices, jobs=common.cores()) as selection:
        chosen = picked(selection.summaries, last=last, failed=failed)
        if len(chosen) > 1 and not failed:
            offer(screen, chosen, settings)
            return
        if not (chosen or notices.errors):
            tell_none(sources, failed=failed)
        for run in selection.load(chosen):
            if len(chosen) > 1:
                screen.heading(f"Run {run.run_id}")
            show_timeline(screen, run)
