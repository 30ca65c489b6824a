"""Where a stand is too thin to keep."""

import math
from collections.abc import Callable

import geopandas as gpd
import pandas as pd

from geopipe.core.geodesy import WGS84
from geopipe.core.shares import Z_90
from geopipe.core.units import M2_PER_HA
from geopipe.measures.stand.replanting import replant_patches
from geopipe.measures.stand.summary import StandSummary, ThinPhotos

_MOST_SCOUT_POINTS = 20


def _share_interval(hits: int, count: int) -> tuple[float, float]:
    """Wilson's 90% interval."""
    middle = (hits + Z_90**2 / 2) / (count + Z_90**2)
    half = Z_90 * math.sqrt(hits * (count - hits) / count + Z_90**2 / 4) / (count + Z_90**2)
    return max(middle - half, 0), min(middle + half, 1)


def thin_ground(cells: gpd.GeoDataFrame, summary: StandSummary) -> dict[str, float]:
    least_m2 = summary.crop.reseed_below_plants_m2
    if not least_m2 or cells["plants_m2"].isna().all():
        return {}
    patches = replant_patches(cells, summary)
    return {
        "below_reseeding_ha": cells.area[cells["plants_m2"] < least_m2].sum() / M2_PER_HA,
        "replant_ha": patches["area_ha"].sum(),
        "replant_gap_m": patches["gap_m"].sum(skipna=False),
    }


def thin_photos(photos: gpd.GeoDataFrame, summary: StandSummary) -> dict[str, ThinPhotos]:
    """A kriged map is smoother than the field, so the thin share comes from the photos themselves."""
    least_m2, counted = summary.crop.reseed_below_plants_m2, int(photos["plants_m2"].count())
    if not least_m2 or not counted:
        return {}
    thin = photos[photos["plants_m2"] < least_m2].sort_values("plants_m2")
    scout = thin.dropna(subset="latitude")[["image", "latitude", "longitude", "plants_m2"]]
    found = ThinPhotos(
        share=len(thin) / counted,
        interval_90=_share_interval(len(thin), counted),
        scout=scout.head(_MOST_SCOUT_POINTS).to_dict("records"),
    )
    return {"below_reseeding": found}


def scout_layer(summary: StandSummary) -> dict[str, gpd.GeoDataFrame]:
    if not (thin := summary.photos.below_reseeding) or not thin.scout:
        return {}
    table = pd.DataFrame(thin.scout)
    places = gpd.points_from_xy(table["longitude"], table["latitude"], crs=WGS84)
    return {"scout": gpd.GeoDataFrame(table, geometry=places)}


def reseeding_lines(summary: StandSummary, area: Callable[[float], str]) -> list[str]:
    lines, totals = [], summary.totals
    if thin := summary.photos.below_reseeding:
        low, high = thin.interval_90
        lines.append(
            f"{thin.share:.0%} of the photos ({low:.0%} to {high:.0%}) are below the reseeding threshold."
        )
    elif totals.below_reseeding_ha is not None:
        lines.append(f"{area(totals.below_reseeding_ha)} is below the reseeding threshold.")
    if totals.replant_ha:
        lines.append(
            f"{area(totals.replant_ha)} of thin stand lies in patches wide enough to drill again."
        )
    return lines


def reseeding_decision(
    summary: StandSummary, area: Callable[[float], str], density: Callable[[float], str]
) -> list[str]:
    crop, totals, thin = summary.crop, summary.totals, summary.photos.below_reseeding
    mean_m2 = (totals.means or summary.photos.means).get("plants_m2")
    if mean_m2 is None or math.isnan(mean_m2):
        return []
    target = (
        f", against a target of {density(crop.target_plants_m2)}" if crop.target_plants_m2 else ""
    )
    found = f"The stand averages {density(mean_m2)}{target}."
    if not crop.reseed_below_plants_m2:
        return [found, "No threshold is known for this crop, so no ground is marked for reseeding."]
    least = density(crop.reseed_below_plants_m2)
    if totals.replant_ha:
        verdict = f"Consider drilling {area(totals.replant_ha)} again, where the stand is under {least}. Walk those patches first."
    elif mean_m2 < crop.reseed_below_plants_m2:
        verdict = f"Consider drilling again: the stand averages under {least}. Walk it first."
    elif thin and thin.share:
        verdict = f"Walk the thin spots before you decide: {thin.share:.0%} of the photos are under {least}."
    elif totals.below_reseeding_ha:
        verdict = f"Keep the stand. What is under {least} lies in patches too small to drill."
    else:
        verdict = f"Keep the stand. None that was counted is under {least}."
    return [verdict, found]
