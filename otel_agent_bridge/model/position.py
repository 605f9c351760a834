"""Places in a log from which reading can go on."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct


class Position(Struct, frozen=True, array_like=True, gc=False):
    """Where a record begins. Its size and checksum tell whether the file still has it there."""

    offset: int
    line: int
    size: int
    checksum: int


class Resume(NamedTuple):
    """A run's first record, and what a reader needs in order to start there."""

    position: Position
    state: Callable[[], object]  # called once, for the last point of a file; it may give no text from the log
    parts: int  # how many other files had been taken in
    absent: list[bytes]  # and those that had been looked for in vain
