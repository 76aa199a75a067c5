"""What tokens cost. An unknown price is None, never 0."""

import json
from collections.abc import Sequence

from cvebench.config import Config, Price
from cvebench.models.interface import ModelSpec, Usage


class Prices:
    """The prices in `cve-bench.toml`, then those that ship with genai-prices."""

    def __init__(self, config: Config) -> None:
        self._configured = config.prices

    def cost(self, spec: ModelSpec, usage: Usage) -> float | None:
        price = self._configured.get(spec.table_key)
        return _configured_cost(price, usage) if price else _listed_cost(spec, usage)

    def knows(self, spec: ModelSpec) -> bool:
        return self.cost(spec, Usage(input_tokens=1, output_tokens=1)) is not None


def sum_if_known(costs: Sequence[float | None]) -> float | None:
    return None if None in costs else sum(cost or 0.0 for cost in costs)


def price_hint(spec: ModelSpec) -> str:
    """The lines to add to `cve-bench.toml`. They do not load until the prices are filled in."""
    return (
        f"[prices.{json.dumps(spec.table_key, ensure_ascii=False)}]\n"
        "input_per_mtok = ...   # US dollars for a million tokens\n"
        "output_per_mtok = ..."
    )


def _configured_cost(price: Price, usage: Usage) -> float:
    def or_input(rate: float | None) -> float:
        return price.input_per_mtok if rate is None else rate

    uncached_tokens = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
    return (
        uncached_tokens * price.input_per_mtok
        + usage.cached_tokens * or_input(price.cache_read_per_mtok)
        + usage.cache_write_tokens * or_input(price.cache_write_per_mtok)
        + usage.output_tokens * price.output_per_mtok
    ) / 1_000_000


def _listed_cost(spec: ModelSpec, usage: Usage) -> float | None:
    if spec.provider in ("local", "control"):
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
    )
    try:
        listed = genai_prices.calc_price(tokens, spec.id, provider_id=spec.provider)
    except LookupError:
        return None
    # The library matches provider names loosely, and another seller's price is not this one's.
    return float(listed.total_price) if listed.provider.id == spec.provider else None
