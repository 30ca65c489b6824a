"""The same colours for a value in QGIS, the web map and the report."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from geopipe.core.quantities import RAMPS, Quantity
from geopipe.core.types import Array
from geopipe.measures.registry import kinds_in, quantity
from geopipe.prescription.reasons import BUFFER, EXCLUDED
from geopipe.prescription.record import Terms
from geopipe.survey.survey import Survey

SPARED = {
    BUFFER: ("Watercourse buffer: nothing", "#009e73"),
    EXCLUDED: ("Excluded: nothing", "#d55e00"),
}
"""By reason, the label and the colour of ground that is kept clear."""
Marks = Mapping[str, tuple[float, ...]]
"""By column, the thresholds that its scale shows."""


def marks_of(survey: Survey, terms: Terms | None = None) -> Marks:
    """Those of the rules that were used, or else of the crop or the usual advice."""
    frame = survey.main_layer
    marks = {name: quantity(name).marks for name in frame.columns}
    for kind in kinds_in(frame.columns):
        marks |= kind.marks(survey.summary)
    for rule in terms.rules.values() if terms else ():
        own = [rule.feed.target_kg_dm_ha] if rule.feed else [value for value, _ in rule.points]
        shown = quantity(rule.column).follows or rule.column
        if own and not rule.relative and shown in frame and frame[rule.column].sum():
            factor = frame[shown].sum() / frame[rule.column].sum()
            marks[shown] = tuple(factor * value for value in own)
    return {
        name: tuple(
            sorted({each for each in own if quantity(name).low < each < quantity(name).high})
        )
        for name, own in marks.items()
    }


def value_range(values: Array, shown: Quantity, marks: Sequence[float] = ()) -> tuple[float, float]:
    """The span that the ramp covers: round the marks, or else all but the extremes, never too narrow to label."""
    if marks:
        reach = (marks[-1] - marks[0]) / (len(marks) - 1) if len(marks) > 1 else abs(marks[0])
        return max(marks[0] - reach, shown.low), min(marks[-1] + reach, shown.high)
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [1, 99]) if len(known) else (0, 0)
    step = 10.0**-shown.decimals
    if shown.ramp == "change":  # so that no change is its middle
        most = max(np.ceil(max(-low, high) / step), 3) * step
        return float(-most), float(most)
    low = max(min(np.floor(low / step) * step, shown.high - 6 * step), shown.low)
    return float(low), float(max(np.ceil(high / step) * step, low + 6 * step))


def colour_at(shown: Quantity, share: float) -> str:
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in RAMPS[shown.ramp]])
    rgb = (round(np.interp(share, np.linspace(0, 1, len(stops)), channel)) for channel in stops.T)
    return f"#{bytes(rgb).hex()}"


def zone_colours(doses: Iterable[float]) -> dict[float, str]:
    """By rank, so that close rates can still be told apart."""
    rates = sorted(set(doses))
    shares = np.linspace(0, 1, len(rates)) if len(rates) > 1 else [0.6 * (rates[0] > 0)]
    return {
        rate: colour_at(quantity("n_kg_ha"), share)
        for rate, share in zip(rates, shares, strict=True)
    }
