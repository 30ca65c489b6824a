"""Ground that gets no fertiliser. It is kept apart from the zones, and laid over them last."""

from typing import Any

import geopandas as gpd
import pandas as pd
import shapely
from pyproj import CRS

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, unwrapped
from geopipe.core.geometry import mended, only_polygons, polygon_parts
from geopipe.core.notes import note
from geopipe.core.sources import Source
from geopipe.core.vectors import read_features
from geopipe.options.prescribing import ExclusionOptions
from geopipe.prescription.reasons import BUFFER, EXCLUDED
from geopipe.survey.boundaries import enclosed

_NEAR_M = 1000.0
_ARC_ALLOWANCE = 1.002  # a buffer's arcs are drawn as chords, which fall just inside it


def exclusion_table(source: str, buffer_m: float, shapes: Any, crs: CRS) -> gpd.GeoDataFrame:
    """One row a polygon, with any buffer already drawn."""
    parts = polygon_parts(shapes)
    return gpd.GeoDataFrame(
        {"source": pd.array([source] * len(parts), "string"), "buffer_m": float(buffer_m)},
        geometry=parts,
        crs=crs,
    )


def _read(path: Source, buffer_m: float, fields: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    shapes = gpd.GeoSeries(list(map(unwrapped, read_features(path).geometry)), crs=WGS84).to_crs(
        fields.crs
    )
    near = shapes[shapes.dwithin(shapely.box(*fields.total_bounds), _NEAR_M + buffer_m)]
    if near.empty:
        raise GeopipeError(
            f"Nothing in {path} lies within {_NEAR_M:g} m of the fields. Check that it is the right file, and its CRS."
        )
    if len(near) < len(shapes):
        note(
            f"{len(shapes) - len(near)} shapes in {path.name} lie far from the fields, and were left out."
        )
    if buffer_m:
        areas = near.map(mended).buffer(buffer_m * _ARC_ALLOWANCE)
    else:
        areas = near.map(enclosed)
        if areas.is_empty.any() or near.explode().geom_type.eq("Point").any():
            raise GeopipeError(
                f"{path} holds lines or points, which have no area to exclude. Give it as `watercourses` with a `buffer`."
            )
    return exclusion_table(path.name, buffer_m, areas.to_numpy(), fields.crs)


def with_given(
    stored: gpd.GeoDataFrame, options: ExclusionOptions, fields: gpd.GeoDataFrame
) -> gpd.GeoDataFrame:
    """The `stored` exclusions, and those that the options add."""
    waters, buffers_m = options.watercourses, options.buffer
    if len(buffers_m) not in ((1, len(waters)) if waters else (0,)):
        raise GeopipeError(
            "`watercourses` and `buffer` go together. Give the width that your rules require, in metres: once, or once for each file."
        )
    given = [
        *((path, 0.0) for path in options.exclude),
        *zip(waters, buffers_m * len(waters), strict=False),
    ]
    every = pd.concat([stored, *(_read(*each, fields) for each in given)], ignore_index=True)
    return every[~every.geometry.to_wkb().duplicated()]


def grounds(exclusions: gpd.GeoDataFrame) -> dict[str, shapely.Geometry]:
    """The ground for each reason. None has two."""
    is_buffer = exclusions["buffer_m"].fillna(0).to_numpy() > 0
    plain, buffers = (only_polygons(exclusions[own].union_all()) for own in (~is_buffer, is_buffer))
    return {EXCLUDED: plain, BUFFER: only_polygons(buffers - plain)}


def excluded_zones(
    field: str, ground: shapely.Geometry, excluded: dict[str, shapely.Geometry]
) -> list[dict[str, Any]]:
    return [
        {"field": field, "dose": 0.0, "basis": EXCLUDED, "reason": reason, "geometry": part}
        for reason, shape in excluded.items()
        for part in polygon_parts(ground & shape)
    ]


def described(exclusions: gpd.GeoDataFrame) -> list[str]:
    rows = (
        exclusions[["source", "buffer_m"]]
        .fillna({"source": "drawn", "buffer_m": 0})
        .drop_duplicates()
    )
    return [
        f"{source} ({metres:g} m buffer)" if metres else source
        for source, metres in rows.to_numpy()
    ]
