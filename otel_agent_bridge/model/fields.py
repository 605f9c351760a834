"""Field types that readers and the model share. Their bounds keep a damaged number out of sums, spans and the store."""

from typing import Annotated

from msgspec import Meta

from otel_agent_bridge.model.ids import SPAN_ID_PATTERN

MAX_TOKENS = 10**12
MAX_WHOLE = 10**13  # leaves room for a sum of counts
MAX_DOLLARS = 1e9
MAX_EXIT_CODE = 2**32  # Windows' codes are unsigned

Count = Annotated[int, Meta(ge=0, le=MAX_TOKENS)]
Dollars = Annotated[float, Meta(ge=0, le=MAX_DOLLARS)]
ExitCode = Annotated[int, Meta(ge=-MAX_EXIT_CODE, le=MAX_EXIT_CODE)]
Whole = Annotated[int, Meta(ge=-MAX_WHOLE, le=MAX_WHOLE)]
Figure = Annotated[float, Meta(ge=-1e15, le=1e15)]  # which also keeps out "nan"
SpanId = Annotated[str, Meta(pattern=SPAN_ID_PATTERN)]
MatchKey = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]  # a hash, like the run id that it may be
Time = str | int | float | None  # for `times.instant_or_none`
