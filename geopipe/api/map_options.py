"""What a user can ask of a mapping run."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from geopipe.core.settings import Names, Settings, Size, TwoNumbers, one_or_many


class MapOptions(Settings):
    measure: Names = ()
    model: Annotated[tuple[str | Path, ...], BeforeValidator(one_or_many)] = ()
    masks: bool = False

    boundary: Path | None = None
    all_fields: bool = False
    cell_m: float = Field(5.0, ge=0.01, le=1000, alias="cell")
    plots: Path | None = None
    plot_buffer_m: float = Field(0.0, ge=0, le=100, alias="plot_buffer")

    bands: Names = ()
    canopy_height: Path | None = None
    coverage: float | None = Field(None, gt=0, le=1)

    gsd_mm: Size | None = None
    height_m: float | None = Field(None, gt=0, le=1000)
    dem: Path | None = None
    take_off: TwoNumbers | None = None
    """Latitude and longitude."""
    frame_mask: Path | None = None
    photo_table: Path | None = None
    positions: Path | None = None
    positions_crs: str | None = None
    time_zone: str | None = None
    clock_offset_s: float = Field(0.0, alias="clock_offset")
    antenna_offset_m: TwoNumbers = Field((0.0, 0.0), alias="antenna_offset")

    crop: str | Path = "other"
    row_spacing_m: float | None = Field(None, ge=0.1, le=1.5, alias="row_spacing")
    seeding_rate_m2: float | None = Field(None, gt=0, le=2000, alias="seeding_rate")
    target_plants_m2: float | None = Field(None, gt=0, le=2000, alias="target_stand")

    device: str = "auto"
    precision: Literal["auto", "float32"] = "auto"
    scheduler: str | None = None
    block_px: int | None = Field(None, ge=256, le=4096, multiple_of=128)
