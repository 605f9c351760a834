"""How long a run that has not ended is taken to be still going. Every way of exporting goes by this."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from otel_agent_bridge.model.run import Run
from otel_agent_bridge.model.times import OPEN_RUN_TIMEOUT, SECOND
from otel_agent_bridge.sources.locate import Input

SETTLED_AFTER = 15 * 60 * SECOND  # a log that has been quiet for this long is read as it stands


class Waiting(NamedTuple):
    """Which logs may still be written to. Any other is taken as it stands, with its open runs cut off."""

    logs: Literal["none", "in folders", "all"] = "none"
    guesses: bool = False  # readers still guess how those logs end, since the result is wanted now

    def applies_to(self, file: Input) -> bool:
        return self.logs == "all" or (self.logs == "in folders" and file.folder is not None)

    def growing_until(self, file: Input, modified: int) -> int | None:
        """None unless readers should leave out what only the end of this log would let them guess."""
        until = modified + SETTLED_AFTER
        return until if self.applies_to(file) and not self.guesses and time.time_ns() < until else None

    def open_until(self, file: Input, run: Run, modified: Iterable[int], last_event: int = 0) -> int:
        """Its files' times tell when their last event was logged. A run that fell silent before is as much older."""
        if not (self.applies_to(file) and any(node.may_change for node in run.nodes)):
            return 0
        return max(modified) - max(last_event - run.end, 0) + OPEN_RUN_TIMEOUT
