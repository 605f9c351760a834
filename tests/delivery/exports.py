"""Exports in this process, where a test needs many of them or has to patch the clock."""

from otel_agent_bridge.delivery import loop
from otel_agent_bridge.delivery.endpoint import configured
from otel_agent_bridge.delivery.job import Job
from otel_agent_bridge.files.notices import Notices
from otel_agent_bridge.settings import Settings
from otel_agent_bridge.sources.locate import locate

DEFAULTS = Settings()


def export(*sources, to=None, settings=DEFAULTS, **options):
    """To the receiver `to`, if any, and to the store if `store` is set or there is none."""
    job = Job(settings, endpoint=to and configured(to.url), **{"store": to is None, **options})
    notices = Notices()
    result = loop.export(job, locate(sources, notices), notices)
    assert not notices.errors
    assert not result.sent.problems("")
    return result


def send_runs(runs, endpoint, **options):
    return loop.send_runs(runs, Job(DEFAULTS, endpoint=endpoint, **options))
