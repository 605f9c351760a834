"""`agent-trace diff`"""

import sys

import click

from otel_agent_bridge.cli import common, options
from otel_agent_bridge.errors import UsageError
from otel_agent_bridge.files.notices import Notices
from otel_agent_bridge.model.run import Run
from otel_agent_bridge.settings import Settings
from otel_agent_bridge.sources.selection import select
from otel_agent_bridge.views.diff import comparison, show_comparison
from otel_agent_bridge.views.screen import Screen, as_json
from otel_agent_bridge.views.terminal_lists import show_runs
from otel_agent_bridge.views.wording import counted


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option("--in", "within", multiple=True, metavar="SOURCE", help="Look for the ids here, not in the store.")
@click.option("--last", is_flag=True, help="Of several runs in A or B, take the latest.")
@options.json
@options.settings()
def command(first: str, second: str, within: tuple[str, ...], last: bool, json: bool, settings: Settings) -> None:
    """Set a run beside its rerun.

    Compares outcome, checks, tools, time, tokens and cost. A and B are each a run's id, or any SOURCE that holds
    one run.
    """
    with common.noticed() as notices:
        a, b = (_one_run([*within, name], settings, notices, last=last) for name in (first, second))
        if a and b and json:
            click.echo(as_json(comparison(a, b)))
        elif a and b:
            show_comparison(Screen(), comparison(a, b))


def _one_run(names: list[str], settings: Settings, notices: Notices, *, last: bool) -> Run | None:
    with select(names, settings, notices) as selection:
        found = selection.summaries
        if notices.errors:
            return None
        if len(found) == 1 or (found and last):
            return next(selection.load(found[-1:]), None)
        show_runs(Screen(sys.stderr), found)
        raise UsageError(f"{names[-1]} holds {counted(len(found), 'run')}. Use --last, or two ids with --in SOURCE.")
