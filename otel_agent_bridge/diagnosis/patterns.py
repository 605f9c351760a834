"""Tables of RE2 patterns, which take linear time on any text and compile on first use."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

Label = TypeVar("Label")

_OTHER_BYTES = bytes([*range(0xE4), *range(0xEA, 0x100)])  # all but those that begin a Chinese character in UTF-8


class Patterns(Generic[Label]):
    """Labelled patterns, all tried in one pass. `^` and `$` match at every line."""

    def __init__(self, table: Mapping[Label, Sequence[str]], *, ignore_case: bool = False) -> None:
        self._table = table
        self._flags = "(?mi)" if ignore_case else "(?m)"

    def found_in(self, text: str) -> set[Label]:
        # "replace", because logs hold halves of surrogate pairs.
        data = text.encode("utf-8", "replace")
        found = set()
        for match, labels in self._compiled:
            for hit in match(data) or ():
                found.add(labels[hit])
        return found

    @cached_property
    def _compiled(self) -> list[tuple[Any, list[Label]]]:
        """Patterns that begin with `^` get an automaton of their own: with the rest, they multiply its states."""
        import re2

        automata = []
        for at_line_start in (True, False):
            parts = {
                label: "|".join(part)
                for label, patterns in self._table.items()
                if (part := [pattern for pattern in patterns if pattern.startswith("^") == at_line_start])
            }
            if parts:
                automaton = re2.Set.SearchSet()
                for alternatives in parts.values():
                    automaton.Add(self._flags + alternatives)
                automaton.Compile()
                automata.append((automaton.Match, list(parts)))
        return automata


class Phrases(Generic[Label]):
    """Patterns for prose, in any case. Those that hold Chinese compile slowly, and are tried only on Chinese text."""

    def __init__(self, table: Mapping[Label, Sequence[str]]) -> None:
        self._table = table

    def found_in(self, text: str) -> set[Label]:
        found = self._english.found_in(text)
        return found if text.isascii() or not has_chinese(text) else found | self._chinese.found_in(text)

    @cached_property
    def _english(self) -> Patterns[Label]:
        return self._part(chinese=False)

    @cached_property
    def _chinese(self) -> Patterns[Label]:
        return self._part(chinese=True)

    def _part(self, *, chinese: bool) -> Patterns[Label]:
        table = {label: [p for p in patterns if has_chinese(p) == chinese] for label, patterns in self._table.items()}
        return Patterns({label: patterns for label, patterns in table.items() if patterns}, ignore_case=True)


def has_chinese(text: str) -> bool:
    return not text.isascii() and bool(text.encode("utf-8", "replace").translate(None, _OTHER_BYTES))


class Rewording:
    """Replaces what each list of patterns matches, in any case, by that list's key."""

    def __init__(self, table: Mapping[str, Sequence[str]]) -> None:
        self._table = table
        self._present = Patterns(table, ignore_case=True)

    def apply(self, text: str) -> str:
        present = self._present.found_in(text)
        if not present:
            return text
        encoded = text.encode("utf-8", "replace")
        for replacement, patterns in self._table.items():
            if replacement in present:
                encoded = _compile("|".join(patterns)).sub(replacement.encode(), encoded)
        return encoded.decode()


@cache
def _compile(pattern: str) -> Any:
    import re2

    return re2.compile(f"(?mi){pattern}".encode())


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """One of Python's own patterns, compiled on first use. For short texts, or where matches must be taken out."""
    return re.compile(pattern)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def edges(text: str, head: int, tail: int) -> str:
    """The start and the end of a text, where programs state their result."""
    return text if len(text) <= head + tail else f"{text[:head]}\n{text[-tail:]}"
