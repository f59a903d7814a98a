"""Why cost and savings moved since last month.

Last month becomes this month in four steps: its volume is scaled, its models are remixed, each model's split of
prompt tokens into uncached, read and written is changed, and last the prices are. So the parts add up exactly.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal

from dashboard.finance.statement import Figures, Line, Movement, total
from ingest.prices.names import model_family
from ingest.prices.rates import CACHE_WRITES, ZERO

CAUSES = ("Volume", "Model mix", "Hit rate", "Price")
PROMPT_PARTS = ("input", "read", "write")
PLACES = 10

Parts = dict[str, tuple[int, Decimal]]  # Tokens, and the money that they come to.


def cost_parts(line: Line) -> Parts:
    tokens, cost = line.tokens, line.cost_by_meter
    parts = {
        "input": (tokens.input, cost.get("input", ZERO)),
        "read": (tokens.cache_read, cost.get("cache_read", ZERO)),
        "write": (tokens.cache_write, total(cost.get(meter) for meter in CACHE_WRITES)),
        "output": (tokens.output, cost.get("output", ZERO)),
        "searches": (tokens.web_searches, cost.get("web_searches", ZERO)),
    }
    return parts | {"stated": (tokens.prompt, line.cost - total(money for _, money in parts.values()))}


def savings_parts(line: Line) -> Parts:
    return {
        "read": (line.tokens.cache_read, line.read_discount),
        "write": (line.tokens.cache_write, -line.write_premium),
    }


@dataclass
class ModelMonth:
    prompt: int = 0
    tokens: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    money: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))

    @property
    def value(self) -> Decimal:
        return total(self.money.values())


def _by_model(lines: list[Line], parts_of: Callable[[Line], Parts]) -> dict[tuple[str, str], ModelMonth]:
    models: dict[tuple[str, str], ModelMonth] = defaultdict(ModelMonth)
    for line in (line for line in lines if line.is_priced):
        model = models[line.provider, model_family(line.model)]
        model.prompt += line.tokens.prompt
        for part, (tokens, money) in parts_of(line).items():
            model.tokens[part] += tokens
            model.money[part] += money
    return models


def _split(before: list[Line], after: list[Line], parts_of: Callable[[Line], Parts]) -> list[Decimal]:
    old, new = _by_model(before, parts_of), _by_model(after, parts_of)
    old_value, new_value = (total(model.value for model in month.values()) for month in (old, new))
    old_prompt, new_prompt = (sum(model.prompt for model in month.values()) for month in (old, new))
    if not old_prompt:
        return [new_value - old_value, ZERO, ZERO, ZERO]

    scaled = old_value * new_prompt / old_prompt
    volume, mix, hit_rate = scaled - old_value, -scaled, ZERO
    for key, now in new.items():
        then = old.get(key)
        if not (then and then.prompt):
            mix += now.value
            continue
        growth = Decimal(now.prompt) / then.prompt
        mix += then.value * growth
        for part, tokens in now.tokens.items():
            # Tokens of a kind that the model did not use last month have only this month's price.
            at_old_price = then.money[part] * tokens / then.tokens[part] if then.tokens[part] else now.money[part]
            if part in PROMPT_PARTS:
                hit_rate += at_old_price - then.money[part] * growth
            else:  # Longer answers are more volume.
                volume += at_old_price - then.money[part] * growth
    explained = [round(amount, PLACES) for amount in (volume, mix, hit_rate)]
    return [*explained, new_value - old_value - total(explained)]


def movements(before: Figures, after: Figures) -> list[Movement]:
    costs, savings = (_split(before.lines, after.lines, parts_of) for parts_of in (cost_parts, savings_parts))
    moved = [Movement(*each) for each in zip(CAUSES, costs, savings, strict=True)]
    if storage := after.cache_storage - before.cache_storage:
        moved.append(Movement("Cache storage", ZERO, -storage))
    return moved
