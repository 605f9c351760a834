"""`agent-trace view`"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from textwrap import indent

import click

from otel_agent_bridge.cli import common, options
from otel_agent_bridge.cli.output_guard import check_output
from otel_agent_bridge.cli.picking import offer, picked, tell_none
from otel_agent_bridge.errors import UsageError
from otel_agent_bridge.model.run import Run
from otel_agent_bridge.model.summary import Summary
from otel_agent_bridge.model.terms import ERROR_CLASSES, STATUSES, VERDICTS
from otel_agent_bridge.settings import Settings
from otel_agent_bridge.sources.selection import Selection, select
from otel_agent_bridge.views.report import report
from otel_agent_bridge.views.screen import Screen, as_json
from otel_agent_bridge.views.terminal_report import show_report
from otel_agent_bridge.views.wording import SHORT_ID_CHARACTERS

GATES = (*ERROR_CLASSES, *VERDICTS, *STATUSES)


@click.command()
@options.sources
@options.picks
@click.option("--all", "everything", is_flag=True, help="Show every command, file and tool.")
@options.json
@click.option("--html", type=options.FILE, help="Write the run as a self-contained page.")
@click.option(
    "--fail-on",
    multiple=True,
    metavar="CLASS...",
    help="Exit with 1 if a run has one of these error classes, verdicts or statuses.",
)
@options.settings(judging=True)
def command(
    sources: Sequence[str],
    last: bool,
    failed: bool,
    everything: bool,
    json: bool,
    html: Path | None,
    fail_on: Sequence[str],
    settings: Settings,
) -> None:
    """Explain a run: why it failed, what it did, and what it cost."""
    sources, gates = _gates(sources, fail_on)
    check_output(html, sources)
    with common.noticed() as notices, select(sources, settings, notices, jobs=common.cores()) as selection:
        summaries = selection.summaries
        chosen = picked(summaries, last=last, failed=failed)
        if not chosen and notices.errors:
            return
        if json:
            _print_json(selection.load(chosen))
        if html:
            _write_page(html, selection, chosen, settings)
        if not chosen and not json:
            tell_none(sources, failed=failed)
        elif len(chosen) > 1 and not (json or html or failed):
            offer(Screen(), chosen, settings)
        elif not (json or html):
            _show(selection.load(chosen), everything=everything)
        if gates and not summaries:
            notices.errors.append("There is no run for --fail-on to judge.")
    matches = [(summary, hit) for summary in chosen if (hit := gates & _words(summary))]
    for summary, hit in matches:
        common.tell(("--fail-on: ", "bad"), f"run {summary.run_id[:SHORT_ID_CHARACTERS]} has {', '.join(sorted(hit))}")
    if matches:
        sys.exit(1)


def _gates(sources: Sequence[str], fail_on: Sequence[str]) -> tuple[list[str], set[str]]:
    """`--fail-on` may be repeated, or take several words, with commas or spaces between them."""
    gates = {word.strip() for words in fail_on for word in words.split(",")}
    if unknown := sorted(gates - set(GATES)):
        raise UsageError(f"--fail-on does not know {unknown[0]!r}. It takes: {', '.join(GATES)}.")
    more = {name for name in sources if gates and name in GATES and not Path(name).exists()}
    return [name for name in sources if name not in more], gates | more


def _words(summary: Summary) -> set[str]:
    return {summary.status, summary.verdict, *summary.totals.error_classes}


def _print_json(runs: Iterable[Run]) -> None:
    separator = ""
    sys.stdout.write('{\n  "runs": [')
    for run in runs:
        sys.stdout.write(f"{separator}\n{indent(as_json(report(run)), '    ')}")
        separator = ","
    sys.stdout.write("\n  ]\n}\n")


def _write_page(path: Path, selection: Selection, chosen: list[Summary], settings: Settings) -> None:
    from otel_agent_bridge.web.standalone import standalone_page

    if len(chosen) > 1:
        offer(Screen(sys.stderr), chosen, settings)
        raise UsageError("--html writes one run.")
    for run in selection.load(chosen):
        common.write(path, standalone_page(run))


def _show(runs: Iterable[Run], *, everything: bool) -> None:
    screen = Screen()
    for number, run in enumerate(runs):
        if number:
            screen.lines([[""], [("─" * 72, "quiet")], [""]])
        show_report(screen, run, everything=everything)
