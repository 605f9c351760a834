"""Knows at a glance the commonest command lines, those that only look around, so that they need no parsing."""

from otel_agent_bridge.diagnosis.patterns import Patterns
from otel_agent_bridge.diagnosis.runners import LOG_SUFFIXES

_PROGRAM = (
    r"(?:cd|pwd|ls|tree|cat|nl|head|tail|wc|sort|uniq|cut|awk|jq|grep|rg|find|echo|printf|true|which|sleep|sed -n"
    r"|git (?:status|diff|log|show|add|branch|blame|grep|fetch|rev-parse|ls-files))"
)
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
_ARGUMENT = rf"""(?:(?:[^\s'"\\|&;<>()`#]|{_QUOTED})+|2>&1|2>/dev/null)"""
_SIMPLE = rf" *{_PROGRAM}(?: +{_ARGUMENT})* *"
_READS = Patterns({True: [rf"\A{_SIMPLE}(?:(?:&&|\|\|?|[;\n]){_SIMPLE})*\s*\z"]})
# It may yet run a program, edit in place, or show the log of a check.
_DOES_MORE = Patterns(
    {True: [r"-exec|/tmp/|sed -n.* -(?:[Enprz0]*|-)i|\$\(|`", *(rf"\{suffix}\b" for suffix in LOG_SUFFIXES)]}
)


def is_read_only(line: str) -> bool:
    """In doubt it says no, and the line is parsed."""
    return bool(_READS.found_in(line)) and not _DOES_MORE.found_in(line)
