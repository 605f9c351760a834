"""Reading runs from Python."""

import os
import warnings
from collections.abc import Iterator

from otel_agent_bridge.errors import SourceError
from otel_agent_bridge.files.notices import Notices
from otel_agent_bridge.model.run import Origin, Run
from otel_agent_bridge.model.terms import Content
from otel_agent_bridge.settings import load_settings
from otel_agent_bridge.sources.selection import select


class SkippedInputWarning(UserWarning):
    """A line was damaged, and was skipped or repaired."""


def read(*sources: str | os.PathLike[str], content: Content | None = None, strict: bool = False) -> Iterator[Run]:
    """The diagnosed, priced and masked runs of these sources, or of the store if none is given, by start.

    Raises `AgentTraceError`, before the first run, if a source cannot be read.
    """
    notices = Notices()
    with select(sources, load_settings(content=content, strict=strict), notices) as selection:
        for warning in notices.warnings:
            warnings.warn(warning, SkippedInputWarning, stacklevel=2)
        if notices.errors:
            raise SourceError(" ".join(notices.errors))
        notices.warnings = []
        for run in selection.load(selection.summaries):
            run.origin = Origin()  # it is not masked
            yield run
    for warning in notices.warnings:  # about damaged runs in the store
        warnings.warn(warning, SkippedInputWarning, stacklevel=2)
