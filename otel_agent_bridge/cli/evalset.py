"""`agent-trace evalset`"""

from pathlib import Path

import click

from otel_agent_bridge.cli import common, options
from otel_agent_bridge.cli.filtering import with_filters
from otel_agent_bridge.cli.output_guard import check_output
from otel_agent_bridge.settings import Settings
from otel_agent_bridge.sources.selection import indexed, load_stored
from otel_agent_bridge.store.filters import Filters
from otel_agent_bridge.views.evalset import evaluation_cases
from otel_agent_bridge.views.screen import as_json
from otel_agent_bridge.views.wording import counted


@click.command()
@options.sources
@click.option("--output", "-o", type=options.FILE, help="Write to this file.")
@with_filters
@options.settings()
def command(sources: tuple[str, ...], output: Path | None, filters: Filters, settings: Settings) -> None:
    """Turn failed and down-rated runs into test cases.

    They are JSON lines, with the most frequent kind of failure first.
    """
    check_output(output, sources)
    with (
        common.noticed() as notices,
        indexed(sources, settings, notices, jobs=common.cores(), loadable=True) as store,
    ):
        wrong = [
            run for run in store.summaries(filters, order="newest") if run.status == "failed" or run.rating == "down"
        ]
        if notices.errors and not wrong:
            return
        cases = evaluation_cases(load_stored(store, settings, wrong))
        common.write(output, "".join(as_json(case, indent=0) + "\n" for case in cases))
        kinds = len({case["signature"] for case in cases})
        common.tell((f"{counted(len(cases), 'case')}, {counted(kinds, 'signature')}", "quiet"))
