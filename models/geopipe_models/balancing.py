"""The thresholds at which a counting model finds as many plants as there are."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from geopipe.core.progress import Progress
from geopipe.inference.card import Card
from geopipe.inference.model import Model
from geopipe.measures.stand.crowding import TWO_OF_ANY
from geopipe_models.evaluation import Scoring, predict_with
from geopipe_models.example import Example
from geopipe_models.scores import count_table

_PEAK_RANGE = (0.15, 0.55)
_TWO_RANGE = (1.1, 2.1)
_HALVINGS = 5
_MOST_PICTURES = 40
_SHORT_SHARE = 0.02


def _with(model: Model, thresholds: dict[str, float]) -> Model:
    return replace(model, card=model.card.model_copy(update={"thresholds": thresholds}))


def _balanced(
    model: Model, name: str, span: tuple[float, float], bias: Callable[[Model], float]
) -> Model:
    """A higher value of that threshold counts fewer plants."""
    low, high = span

    def at(value: float) -> Model:
        return _with(model, model.card.thresholds | {name: round(value, 3)})

    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if bias(at(middle)) > 0 else (low, middle)
    return at((low + high) / 2)


def with_balanced_count(model: Model, examples: Sequence[Example], progress: Progress) -> Card:
    """The best F1 lies at a higher threshold, where faint plants are missed and counts run low.

    What even the lowest threshold misses are plants that touch, which the density then tells apart.
    """
    examples, scoring = examples[:: len(examples) // _MOST_PICTURES + 1], Scoring()
    if not any(each.points and each.points.is_crop.any() for each in examples):
        return model.card

    def bias(tried: Model) -> float:
        table = count_table(predict_with(tried, examples, progress, scoring), scoring.radius_m)
        return float(table["plants"].sum() / table["plants_true"].sum() - 1)

    own = {name: value for name, value in model.card.thresholds.items() if name != TWO_OF_ANY}
    model = _balanced(_with(model, own), "plant", _PEAK_RANGE, bias)
    if "soybean" in model.card.classes and bias(model) < -_SHORT_SHARE:
        model = _balanced(model, TWO_OF_ANY, _TWO_RANGE, bias)
    return model.card
