"""What a user can ask of a prescription."""

import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from geopipe.core.settings import Paths, Settings, one_or_many

_Buffer = Annotated[float, Field(gt=0, le=1000)]


class PrescribeOptions(Settings):
    """Rates are in kg N/ha, unless a name says otherwise."""

    rule: str | Path | None = None
    base_rate: float | None = Field(None, gt=0, le=500)
    column: str | None = None
    date: datetime.date = Field(default_factory=datetime.date.today)

    product: str = "urea"
    n_percent: float | None = Field(None, ge=1, le=82)
    density_kg_l: float | None = Field(None, ge=0.6, le=2, alias="density")
    units: Literal["metric", "us"] = "metric"
    price: float | None = Field(None, ge=0)
    """Of a tonne, or with US units a short ton."""

    min_rate: float = Field(0, ge=0)
    max_rate: float | None = Field(None, ge=0)
    step: float | None = Field(None, gt=0)
    yearly_cap: float | None = Field(None, ge=0)
    n_applied: float = Field(0, ge=0)
    total_product: float | None = Field(None, gt=0)
    """In kg or L, or with US units lb or gal."""
    spreader_min: float | None = Field(None, ge=0)
    """In the product's rate unit. Without it, the least is 9 kg N/ha."""

    width_m: float = Field(12, ge=0.05, le=100, alias="width")
    min_area_m2: float | None = Field(None, ge=0, alias="min_area")
    max_rates: int = Field(5, ge=2, le=50)
    heading: float | Literal["auto"] = 0.0
    exclude: Paths = ()
    watercourses: Paths = ()
    buffer_m: Annotated[tuple[_Buffer, ...], BeforeValidator(one_or_many)] = Field(
        (), alias="buffer"
    )
    """One for all the watercourse files, or one each."""
    clear_exclusions: bool = False
