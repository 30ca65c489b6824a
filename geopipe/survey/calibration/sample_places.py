"""What a survey estimated where each ground sample was taken."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, transformer
from geopipe.core.notes import note
from geopipe.core.places import has_places, read_places
from geopipe.core.tables import Table, match_file_names
from geopipe.measures.registry import quantity
from geopipe.survey.evidence.samples import GroundSamples
from geopipe.survey.fields import field_of_points
from geopipe.survey.survey import Survey

_SAME_SPOT_M = 1.0
_LEAST_COPIES = 3
_COPIED_SHARE = 0.9


def raw_values(frame: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """As it was before any calibration."""
    kept = [name for name in frame if name.endswith("_raw") and name.removesuffix("_raw") in frame]
    return frame.assign(**{name.removesuffix("_raw"): frame[name] for name in kept}).drop(
        columns=kept
    )


def estimates_at(
    survey: Survey, samples: GroundSamples, columns: list[str], is_strict: bool
) -> pd.DataFrame:
    """The raw estimate for each sample: of its photo if it has one, else of its cell.

    The column `image` names the photo. A sample that is not in the survey is refused if `is_strict`.
    """
    table = samples.table
    columns = [*columns, "image"]
    found = pd.DataFrame(np.nan, table.cells.index, columns).astype({"image": object})
    if "image" in table and survey.photos is not None:
        names = match_file_names(table, "image", survey.photos["image"])
        by_name = (
            raw_values(survey.photos)
            .drop_duplicates("image")
            .set_index("image", drop=False)
            .reindex(columns=columns)
        )
        found = by_name.reindex(names).set_axis(found.index).astype({"image": object})
        is_lost = names.isna()
    elif has_places(table):
        is_lost = pd.Series(True, found.index)
    else:
        raise GeopipeError(
            f"{table.path} needs an image column that names the survey's photos, latitude and longitude, or a paddock column."
        )
    if has_places(table) and survey.cells is not None:
        places = read_places(table, samples.crs)[is_lost].dropna()
        points = shapely.points(
            *transformer(WGS84, survey.cells.crs).transform(
                places["longitude"].to_numpy(), places["latitude"].to_numpy()
            )
        )
        for layer in (survey.photos, survey.cells):
            if layer is not None and len(points):
                homes = field_of_points(layer, points, _SAME_SPOT_M)
                values = (
                    raw_values(layer)
                    .reindex(columns=columns)
                    .iloc[homes[homes >= 0]]
                    .set_axis(places.index[homes >= 0])
                )
                found = found.fillna(values)
                is_lost[values.index] = False
        table.refuse(
            is_lost & is_strict,
            "latitude" if "latitude" in table else "x",
            "which lies outside the survey; are latitude and longitude swapped?",
        )
    table.refuse(
        is_lost & is_strict,
        table.cells.columns[0] if "image" not in table else "image",
        "which is not in the survey",
    )
    if is_lost.any():
        note(
            f"{is_lost.sum()} samples in {table.path.name} are no longer in the survey, and were not used."
        )
    return found


def refuse_own_estimates(
    table: Table, column: str, raw: pd.Series[float], given: pd.Series[float]
) -> None:
    """A column copied from `photos.csv` would agree with the survey perfectly, and prove nothing."""
    telling = raw.notna() & (given > 0)
    gaps = (given - raw)[telling].abs()
    rounding = 0.0051 if quantity(column).high == 1 else 0.003 * raw[telling]
    is_copied = len(gaps) >= _LEAST_COPIES and (gaps <= rounding).mean() > _COPIED_SHARE
    has_our_heading = f"{column}_sd_raw" in table.unused and column in table
    if is_copied or has_our_heading or (gaps <= 1e-7 * raw[telling]).sum() >= _LEAST_COPIES:
        raise GeopipeError(
            f"The {column} in {table.path} is geopipe's own estimate, not a measurement. Give a table that holds only what was weighed or counted."
        )
