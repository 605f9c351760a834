"""What a model call cost: the logged figure, else the user's price, else the list price on the call's date."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from otel_agent_bridge.errors import UsageError
from otel_agent_bridge.files.streams import Stamp, stamp
from otel_agent_bridge.model.run import ModelCall, Usage
from otel_agent_bridge.settings import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

CACHED_RATES = 4096
MAX_TOKENS = 2**63 - 1  # what a span attribute holds; a larger count is damage
MAX_MODEL_NAME = 512
PERIOD_SECONDS = 1800  # list prices change at midnight UTC or, for off-peak rates, on the half hour
LAST_SECOND = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp())
COST_DECIMALS = 12
# What others charge to host an open model is not what it costs on the user's own machine.
LOCAL_PROVIDERS = frozenset({"llama.cpp", "llamacpp", "lm-studio", "lmstudio", "local", "ollama", "vllm"})
# The list lacks the long-context rates of Claude Sonnet 4, which were those of its successor.
LONG_CONTEXT_AS = {"claude-sonnet-4-0": "claude-sonnet-4-5"}


def prices_version() -> Stamp:
    """Changes when the price list is upgraded. Loading the list to ask it would slow every export."""
    found = find_spec("genai_prices")
    return stamp(Path(found.origin or "") if found else b"")


class Rates(NamedTuple):
    """US dollars per million tokens, and per request, for calls with more than `above` input tokens."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    reasoning: float
    request: float = 0.0


class Tariff(NamedTuple):
    tiers: tuple[Rates, ...]  # from the shortest context to the longest
    context_window: int | None = None


_TARIFFS: dict[tuple[int, int], Tariff | None] = {}


class PriceList:
    def __init__(self, user_prices: Mapping[str, Price]) -> None:
        self._user = {name.lower(): _user_tariff(name, price) for name, price in user_prices.items()}
        self._tariff = lru_cache(CACHED_RATES)(self._find_tariff)

    def price(self, call: ModelCall) -> None:
        """Set the call's cost and its source. The cost stays None when it cannot be known."""
        usage, logged = call.usage, call.cost_usd
        if logged is not None:
            if 0 < logged < math.inf or (logged == 0 and not (usage and (usage.input or usage.output))):
                call.cost_source = call.cost_source or "logged"
                return
            call.cost_usd = call.cost_source = None
        if usage is None or not call.model:
            return
        tariff = self._tariff(call.model, call.provider, call.start // (PERIOD_SECONDS * 10**9))
        if tariff is None:
            return
        rates = tariff.tiers[0]
        if not call.total_only:  # a sum of many calls says nothing about the length of any of them
            for tier in tariff.tiers:
                if usage.input > tier.above:
                    rates = tier
        call.cost_usd = cost = _cost(usage, rates)
        if cost is not None:
            call.cost_source = "priced"
        if call.context_window is None and usage.input <= (tariff.context_window or 0):  # else it had a larger one
            call.context_window = tariff.context_window

    def _find_tariff(self, model: str, provider: str | None, period: int) -> Tariff | None:
        if len(model) > MAX_MODEL_NAME:
            return None
        name = model.lower()
        if name in self._user:
            return self._user[name]
        if globs := [glob for glob in self._user if fnmatchcase(name, glob)]:
            return self._user[max(globs, key=len)]
        return _list_tariff(name, provider, period)


def _cost(usage: Usage, rates: Rates) -> float | None:
    read, written, hour, reasoning = usage.cache_read, usage.cache_write, usage.cache_write_1h, usage.reasoning
    # With all of them in range, their bitwise union is too.
    if not 0 <= usage.input | usage.output | read | written | hour | reasoning <= MAX_TOKENS:
        return None
    uncached = usage.input - read - written
    if uncached < 0:  # the source evidently counts input without the cache
        uncached = usage.input
    if hour > written:
        hour = written
    if reasoning > usage.output:
        reasoning = usage.output
    millionths = (
        uncached * rates.input
        + read * rates.cache_read
        + (written - hour) * rates.cache_write
        + hour * rates.cache_write_1h
        + (usage.output - reasoning) * rates.output
        + reasoning * rates.reasoning
    )
    return round(millionths / 1e6 + rates.request, COST_DECIMALS)


def _first(*rates: float | None) -> float:
    return next((rate for rate in rates if rate is not None), 0.0)


def _user_tariff(name: str, price: Price) -> Tariff:
    rates = Rates(
        above=0,
        input=price.input,
        output=price.output,
        cache_read=_first(price.cache_read, price.input),
        cache_write=_first(price.cache_write, price.input),
        cache_write_1h=_first(price.cache_write_1h, price.cache_write, price.input),
        reasoning=price.output,
    )
    if not all(0 <= rate < MAX_TOKENS for rate in rates):
        raise UsageError(f"The prices of {name!r} must be finite numbers, zero or more.")
    return Tariff((rates,))


def _list_tariff(model: str, provider: str | None, period: int) -> Tariff | None:
    info = _find_model(model, provider)
    if info is None or not info.prices:
        return None
    prices = info.get_prices(datetime.fromtimestamp(min(max(period * PERIOD_SECONDS, 0), LAST_SECOND), UTC))
    key = id(info), id(prices)  # the list keeps both alive, and neither can be hashed
    if key not in _TARIFFS:
        _TARIFFS[key] = _tariff_of(info, prices, period)
    return _TARIFFS[key]


def _tariff_of(info: "ModelInfo", prices: "ModelPrice", period: int) -> Tariff | None:
    if prices.input_mtok is None and prices.output_mtok is None and any(vars(prices).values()):
        return None  # sold by the image, page or hour, which token counts cannot price
    starts = {tier.start for price in vars(prices).values() for tier in getattr(price, "tiers", ())}
    tiers = tuple(_list_rates(prices, above) for above in (-1, *sorted(starts)))
    if not starts and info.id in LONG_CONTEXT_AS and (like := _list_tariff(LONG_CONTEXT_AS[info.id], None, period)):
        tiers += like.tiers[1:]
    return Tariff(tiers, info.context_window)


def _list_rates(prices: "ModelPrice", above: int) -> Rates:
    from genai_prices.types import calc_unit_price

    def rate(*keys: str) -> float:
        known = (price for key in keys if (price := getattr(prices, key)) is not None)
        return float(calc_unit_price(next(known, None), 1, above + 1, 1))

    return Rates(
        above=above,
        input=rate("input_mtok"),
        output=rate("output_mtok"),
        cache_read=rate("cache_read_mtok", "input_mtok"),
        cache_write=rate("cache_write_mtok", "input_mtok"),
        cache_write_1h=rate("cache_write_1h_mtok", "cache_write_mtok", "input_mtok"),
        reasoning=rate("output_reasoning_mtok", "output_mtok"),
        request=rate("requests_kcount") / 1000,
    )


@lru_cache(CACHED_RATES)
def _find_model(model: str, provider: str | None) -> "ModelInfo | None":
    """A gateway that the list does not know is taken to charge what the model's maker does."""
    if provider and provider.lower() in LOCAL_PROVIDERS:
        return None
    from genai_prices.data_snapshot import get_snapshot

    maker, _, bare = model.rpartition("/")
    for name, seller in ((model, provider), (bare, provider), (bare, maker or None), (model, None), (bare, None)):
        try:
            return get_snapshot().find_provider_model(name, None, seller, None)[1]
        except LookupError:
            continue
    return None
