"""A stand's own entries in a survey's summary."""

from typing import Any

from geopipe.core.records import View


class ThinPhotos(View):
    share: float
    interval_90: tuple[float, float]
    scout: list[dict[str, Any]]


class _Settings(View):
    cell_m: float
    row_spacing_m: float | None = None
    seeding_rate_m2: float | None = None


class _Rows(View):
    tiles: dict[str, int] = {}


class _Totals(View):
    means: dict[str, float | None] = {}
    below_reseeding_ha: float | None = None
    replant_ha: float | None = None
    replant_gap_m: float | None = None


class _Photos(View):
    means: dict[str, float | None] = {}
    rows: dict[str, int] = {}
    below_reseeding: ThinPhotos | None = None


class _Targets(View):
    target_plants_m2: float | None = None
    reseed_below_plants_m2: float | None = None
    gap_m: float = 0.4
    drill_width_m: float = 3.0


class StandSummary(View):
    settings: _Settings
    crop: _Targets = _Targets()
    rows: _Rows = _Rows()
    totals: _Totals = _Totals()
    photos: _Photos = _Photos()
