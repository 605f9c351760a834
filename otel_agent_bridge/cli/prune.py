"""`agent-trace prune`"""

import click

from otel_agent_bridge.cli import common
from otel_agent_bridge.delivery.ledger import prune_checkpoints
from otel_agent_bridge.model.times import as_iso
from otel_agent_bridge.store import open_store
from otel_agent_bridge.store.filters import moment
from otel_agent_bridge.views.wording import counted


@click.command()
@click.option("--older-than", required=True, metavar="WHEN", help="An age such as 30d or 12w, or a date.")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
def command(older_than: str, dry_run: bool) -> None:
    """Delete old runs, and their ratings, from the store. The record of what was sent stays."""
    before = moment(older_than)
    with open_store() as store:
        total, old = store.count(), store.prune(before, dry_run=dry_run)
    if not dry_run:
        prune_checkpoints(before)
    verb = "Would delete" if dry_run else "Deleted"
    common.tell(f"{verb} {old:,} of {counted(total, 'run')}: those that started before {as_iso(before)}.")
