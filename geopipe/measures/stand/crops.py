"""Crop presets, kept as data in `crop_presets/`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from geopipe.core.settings import Settings, find_preset

PRESETS = Path(__file__).parent / "crop_presets"


class Crop(Settings):
    format_version: Literal[1] = 1
    name: str
    source: str = ""
    least_distance_m: float = Field(0.02, ge=0, le=0.2)
    """Peaks closer than this are one plant."""
    least_confidence: float | None = Field(None, gt=0, lt=1)
    """Instead of the model's own threshold."""
    least_crop_probability: float = Field(0.02, ge=0, le=1)
    """Low, because the network doubts crops that it has not seen; rows catch most weeds."""
    counted_like: Literal["canola", "soybean"] | None = None
    """Whose seedlings its own resemble, so that those which touch are counted one by one."""
    reads_finer: bool = False
    """Whether its seedlings are small enough to be worth reading at the imagery's own, finer pixels."""
    gap_m: float = Field(0.4, gt=0, le=1)
    """A stretch of row this long with no plant is a gap."""
    target_plants_m2: float | None = Field(None, gt=0)
    reseed_below_plants_m2: float | None = Field(None, gt=0)
    drill_width_m: float = Field(3.0, ge=0.1, le=40)
    """A patch to replant is at least this wide, and twice as long."""


def load_crop(name_or_path: str | Path) -> Crop:
    return Crop.read(find_preset(name_or_path, PRESETS, "crop"))
