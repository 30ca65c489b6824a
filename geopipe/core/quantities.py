"""How a mapped quantity is described."""

import math
from dataclasses import dataclass
from typing import Any

RAMPS = {
    "green": ("#f7f7d4", "#a9d18e", "#4a9a5c", "#0b4f32"),
    "viridis": ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"),
    "brown": ("#fff6e0", "#eab765", "#b3641e", "#562a08"),
    "blue": ("#f2f7fc", "#9cc3e2", "#3b7fbb", "#0a2f6b"),
    "purple": ("#f7f4fa", "#b9add6", "#7459a6", "#35106b"),
    "change": ("#7f3b08", "#e8a04c", "#f7f7f7", "#6aaed6", "#0a3b70"),
}
"""Each reads in any colour vision, and all but the last in grey print, since they run steadily in lightness."""

CHANGE, CHANGED = "_change", "_changed"
"""They end the columns of a comparison: a difference, and its sign where that is beyond the noise."""


@dataclass(frozen=True)
class Quantity:
    label: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    ramp: str = "viridis"
    decimals: int = 2
    is_count: bool = False
    """Added up over observed ground. It has no `_sd`, and is never interpolated."""
    follows: str | None = None
    """The column that it is derived from; for a count, its density."""
    scale_power: int = 0
    """The power of a photo's scale error by which it is off."""
    is_sampled: bool = False
    """Whether ground samples can calibrate it."""
    gives_way_to: str | None = None
    """Samples of that column make its own needless."""
    small_error: float | None = None
    """Half a step of the rules that read it. Without one, a tenth of the samples' mean."""
    is_cut: bool = False
    """Whether it depends on a cutting height."""
    marks: tuple[float, ...] = ()
    """The thresholds of the usual advice, which its colour scales show."""

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def format(self, value: float) -> str:
        return f"{value:,.{self.decimals}f}"


def share(label: str, ramp: str = "green", of: str = "ground", **more: Any) -> Quantity:
    return Quantity(label, f"share of {of}", 0, 1, ramp, **more)


def count(label: str, density: str) -> Quantity:
    return Quantity(label, low=0, decimals=0, is_count=True, follows=density)
