"""Instants, as nanoseconds since the epoch."""

import time
from datetime import UTC, datetime, timedelta

MICROSECOND = 1_000
MILLISECOND = 1_000_000
SECOND = 1_000_000_000
OPEN_RUN_TIMEOUT = 24 * 3600 * SECOND  # a run that has not ended, and is not heard of for this long, never will
LATEST = 2**63 - 1  # what OTLP and SQLite can hold: the year 2262

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# An epoch time's size tells its unit: 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973.
_UNITS = ((1e11, SECOND), (1e14, MILLISECOND), (1e17, MICROSECOND), (LATEST, 1))


def now() -> int:
    """To the microsecond."""
    at = time.time_ns()
    return at - at % MICROSECOND


def instant(value: str | float) -> int:
    """Read ISO 8601 (UTC unless it says otherwise), or an epoch time in any unit. Raises ValueError."""
    at = _from_text(value) if isinstance(value, str) else _from_number(value)
    if not 0 <= at <= LATEST:
        raise ValueError(f"the time {value!r} is not between 1970 and 2262")
    return at


def instant_or_none(value: str | float | None) -> int | None:
    """For other programs' logs, where a record with a bad time is still worth having."""
    try:
        # The two spellings that fill logs skip the general path: this runs for every line.
        if type(value) is int and 1e11 <= value < 9e12:
            return value * MILLISECOND
        if type(value) is str and value[:2] == "20" and value[23:] == "Z":
            return round(datetime.fromisoformat(value).timestamp() * 1e6) * MICROSECOND
        return None if value is None else instant(value)
    except ValueError:
        return None


def as_datetime(at: int) -> datetime:
    return _EPOCH + timedelta(microseconds=at // MICROSECOND)


def as_iso(at: int) -> str:
    return as_datetime(at).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _from_text(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return _from_loose_text(text)
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1e6) * MICROSECOND


def _from_loose_text(text: str) -> int:
    from email.utils import parsedate_to_datetime

    tidy = text.strip().upper()
    try:
        if tidy.replace(".", "", 1).isdecimal():
            return _from_number(float(tidy) if "." in tidy else int(tidy))
        if tidy[:4].isdecimal():
            return _from_text(datetime.fromisoformat(tidy.replace("/", "-").replace(" UTC", "Z")).isoformat())
        return _from_text(parsedate_to_datetime(tidy).isoformat())
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:40]!r} is not a time such as 2026-11-03T09:00:00Z, nor an epoch time") from None


def _from_number(number: float) -> int:
    for limit, unit in _UNITS:
        if 0 <= number < limit:
            # A float holds today's time to a quarter of a microsecond, so finer digits are noise.
            return number * unit if isinstance(number, int) else round(number * unit / MICROSECOND) * MICROSECOND
    return -1
