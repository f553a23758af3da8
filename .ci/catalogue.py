"""Writes src/provider/models.tsv from the data of genai-prices and litellm.

    pip install --upgrade genai-prices litellm && python3 .ci/catalogue.py

Prices come from genai-prices where it has the model, with the changes that are announced. Limits
and efforts come from litellm.
Nothing is fetched: both packages carry their data.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parent.parent / "src/provider/models.tsv"
EFFORTS = ["low", "medium", "high", "xhigh", "max"]
# Our name of a provider, its name in genai-prices, and how its names in litellm begin.
PROVIDERS = {
    "anthropic": ("anthropic", "anthropic"),
    "openai": ("openai", "openai"),
    "gemini": ("google", "gemini"),
    "deepseek": ("deepseek", "deepseek"),
    "groq": ("groq", "groq"),
    "openrouter": ("openrouter", "openrouter"),
    "bedrock": ("aws", "bedrock_converse"),
    "vertex": ("google", "vertex_ai"),
    "azure": ("azure", "azure"),
}
# The models that we can speak to at each provider.
SPOKEN = {
    "openai": r"gpt-(?!oss|3)|o\d",
    "gemini": r"gemini-",
    "bedrock": r"(global\.|us\.)?(anthropic\.claude|openai\.)",
    "vertex": r"gemini-|claude-",
    "azure": r"gpt-(?!3)|o\d|claude-",
}
NOT_FOR_CODE = r"audio|realtime|tts|transcribe|image|embed|live|search|guard|whisper|:batch|^~"
# Input, output, cache read, cache write and cache write for an hour, in each source's words.
GENAI_RATES = ["input", "output", "cache_read", "cache_write", "cache_write_1h"]
LITELLM_RATES = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
    "cache_creation_input_token_cost_above_1hr",
]

Entry = dict[str, Any]
# By the number of input tokens above which they hold.
Rates = dict[int, list[float | None]]


@dataclass
class Model:
    window: int | None = None
    output: int | None = None
    efforts: list[str] = field(default_factory=list)
    rates: Rates = field(default_factory=dict)
    # Changes that are announced, by their first day.
    later: dict[date, Rates] = field(default_factory=dict)


def efforts_of(entry: Entry) -> list[str]:
    """Empty where the source does not say."""
    if levels := entry.get("reasoning_effort_levels"):
        return [effort for effort in EFFORTS if effort in levels]
    flags = {effort: entry.get(f"supports_{effort}_reasoning_effort") for effort in EFFORTS}
    if flags["xhigh"] is None and flags["max"] is None:
        return []
    usual = [effort for effort in EFFORTS[:3] if flags[effort] is not False]
    return usual + [effort for effort in EFFORTS[3:] if flags[effort]]


def litellm_rates(entry: Entry) -> Rates:
    tiers = (re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key) for key in entry)
    suffixes = {0: ""} | {int(tier[2]) * 1000: tier[1] for tier in tiers if tier}
    rates: Rates = {}
    for start, suffix in suffixes.items():
        found = (entry.get(name + suffix, entry.get(name)) for name in LITELLM_RATES)
        rates[start] = [rate * 1e6 if rate else None for rate in found]
    return rates if all(rates[0][:2]) else {}


def genai_rates(model: Any, today: datetime) -> Rates:
    """The dearest hour of the day counts, so that a cap is never passed for a discount."""

    def rate(price: Any, start: int) -> float | None:
        if not hasattr(price, "tiers"):
            return None if price is None else float(price)
        reached = [tier.price for tier in price.tiers if tier.start <= start]
        return float([price.base, *reached][-1])

    def at(hour: int) -> Rates:
        prices = vars(model.get_prices(today.replace(hour=hour)))
        found = [prices.get(f"{name}_mtok") for name in GENAI_RATES]
        starts = {0} | {tier.start for it in found for tier in getattr(it, "tiers", [])}
        return {start: [rate(price, start) for price in found] for start in starts}

    rates = max(map(at, range(24)), key=lambda rates: rates[0][0] or 0)
    return rates if None not in rates[0][:2] else {}


def later_rates(model: Any, today: datetime) -> dict[date, Rates]:
    prices = model.prices if isinstance(model.prices, list) else []
    starts = {getattr(price.constraint, "start_date", None) for price in prices}
    days = sorted(day for day in starts if day and day > today.date())
    later = {day: genai_rates(model, datetime.combine(day, time(), UTC)) for day in days}
    return {day: rates for day, rates in later.items() if rates}


def short(provider: str, name: str) -> str:
    """A cloud's name for a model without region, date and version, as `facts.rs` looks it up."""
    if provider not in ("bedrock", "vertex"):
        return name
    return re.sub(r"^(regional|us)\.|(-\d{8})?(-v\d(:\d)?|-\d:\d|@.*)?$", "", name)


def is_alike(one: Rates, other: Rates) -> bool:
    return columns({0: one[0][:2]}) == columns({0: other[0][:2]})


def models_of(
    provider: str, genai: Any, litellm: dict[str, Entry], today: datetime
) -> dict[str, Model]:
    models: dict[str, Model] = {}
    for key, entry in sorted(litellm.items()):
        owner = entry.get("litellm_provider", "")
        if owner.split("-")[0] != PROVIDERS[provider][1] or entry.get("mode") not in (
            "chat",
            "responses",
        ):
            continue
        name = short(provider, key.removeprefix(f"{PROVIDERS[provider][1]}/"))
        limits = (entry.get(f"max_{side}_tokens") for side in ("input", "output"))
        window, output = (int(limit) if limit else None for limit in limits)
        models[name] = Model(window, output, efforts_of(entry), litellm_rates(entry))
    for known in genai.models:
        if not known.deprecated and (known.context_window or short(provider, known.id) in models):
            models.setdefault(short(provider, known.id), Model(known.context_window))
    by_name = {short(provider, known.id): known for known in genai.models}
    for name, model in models.items():
        known = by_name.get(name) or genai.find_model(name)
        if not known or not (rates := genai_rates(known, today)):
            continue
        # Vertex AI has a list of its own, and an alias is only matched by a pattern.
        is_surely_its = name in by_name and not (provider == "vertex" and model.rates)
        if is_surely_its or (model.rates and is_alike(model.rates, rates)):
            model.rates = rates if name in by_name else model.rates
            model.later = later_rates(known, today)
    return {
        name: model
        for name, model in models.items()
        if re.match(SPOKEN.get(provider, ""), name)
        and not re.search(NOT_FOR_CODE, name)
        and model.rates
    }


def complete_claudes(tables: dict[str, dict[str, Model]]) -> None:
    """Claude needs an output limit. One too new for litellm takes that of the last of its line."""
    known = {name: model for name, model in tables["anthropic"].items() if model.output}
    for models in tables.values():
        for name, model in models.items():
            found = re.search(r"(claude-[a-z]+-)\d.*", name.replace(".", "-"))
            if not found or model.output:
                continue
            if earlier := [it for it in known if it.startswith(found[1]) and it <= found[0]]:
                model.output = known[max(earlier)].output


def columns(tiers: Rates) -> list[str]:
    return [
        f"{start}:" + ",".join("" if rate is None else f"{round(rate, 6):g}" for rate in rates)
        for start, rates in sorted(tiers.items())
    ]


def rows(tables: dict[str, dict[str, Model]]) -> Iterator[str]:
    for provider, models in tables.items():
        for name, model in sorted(models.items()):
            prices = columns(model.rates)
            for day, rates in model.later.items():
                prices += [f"from {day}", *columns(rates)]
            limits = (str(limit or "") for limit in (model.window, model.output))
            yield "\t".join([provider, name, *limits, ",".join(model.efforts), *prices])


def credit(package: str) -> str:
    files = metadata.files(package) or []
    licence = next(file.read_text() for file in files if file.name == "LICENSE")
    holder = next(line for line in licence.splitlines() if line.startswith("Copyright"))
    return f"# From {package} {metadata.version(package)}, under the MIT licence. {holder}"


def main() -> None:
    today = datetime.now(UTC)
    genai = {provider.id: provider for provider in import_module("genai_prices.data").providers}
    # Importing litellm would fetch a newer table.
    data = metadata.distribution("litellm").locate_file(
        "litellm/model_prices_and_context_window_backup.json"
    )
    litellm = json.loads(data.read_text())
    tables = {
        name: models_of(name, genai[ids[0]], litellm, today) for name, ids in PROVIDERS.items()
    }
    complete_claudes(tables)
    heading = [
        f"# {today:%Y-%m-%d}",
        "# Written by .ci/catalogue.py. Do not edit.",
        credit("genai-prices"),
        credit("litellm"),
        "# Provider, model, window, output limit, efforts, then a column for each price tier:",
        "# input tokens above which it holds:input,output,cached,cache write,cache write for an hour",
        "# The tiers after a column `from DAY` replace the earlier ones on that day.",
    ]
    TABLE.write_text("\n".join([*heading, *rows(tables)]) + "\n")


if __name__ == "__main__":
    main()
