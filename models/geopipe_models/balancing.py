"""The threshold at which a counting model finds as many plants as there are."""

from collections.abc import Sequence
from dataclasses import replace

from geopipe.core.progress import Progress
from geopipe.inference.card import Card
from geopipe.inference.model import Model
from geopipe_models.evaluation import Scoring, predict_with
from geopipe_models.example import Example
from geopipe_models.scores import count_table

_RANGE = (0.15, 0.55)
_HALVINGS = 5
_MOST_PICTURES = 40


def with_balanced_count(model: Model, examples: Sequence[Example], progress: Progress) -> Card:
    """The best F1 lies at a higher threshold, where faint plants are missed and counts run low."""
    examples = examples[:: len(examples) // _MOST_PICTURES + 1]

    def at(threshold: float) -> Card:
        return model.card.model_copy(
            update={"thresholds": model.card.thresholds | {"plant": round(threshold, 3)}}
        )

    low, high = _RANGE
    for _ in range(_HALVINGS):
        middle, scoring = (low + high) / 2, Scoring()
        found = predict_with(replace(model, card=at(middle)), examples, progress, scoring)
        table = count_table(found, scoring.radius_m)
        if not table["plants_true"].any():
            return model.card
        low, high = (
            (middle, high) if table["plants"].sum() > table["plants_true"].sum() else (low, middle)
        )
    return at((low + high) / 2)
