"""Zones drawn over a prescription's own."""

import geopandas as gpd
import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import mended, only_polygons
from geopipe.core.sources import Source
from geopipe.core.tables import plain_name
from geopipe.core.vectors import read_features
from geopipe.prescription.prescription import doses
from geopipe.prescription.products import Dosing
from geopipe.prescription.reasons import EDITED

_SEAM_M = 1e-3  # a shape that has been to degrees and back is no longer exactly its zone


def with_redrawn(zones: gpd.GeoDataFrame, source: Source, dosing: Dosing) -> gpd.GeoDataFrame:
    """They come last, and so take the ground of those under them."""
    drawn = read_features(source).to_crs(zones.crs).rename(columns=plain_name)
    rates = pd.to_numeric(drawn.get("rate", pd.Series([None])), errors="coerce")
    if not rates.between(0, dosing.most).all():
        raise GeopipeError(
            f"`redraw`: each shape needs a rate from 0 to {dosing.label(round(dosing.most))}, with a point for any decimals."
        )
    shapes = drawn.geometry.map(mended).map(only_polygons)
    if shapes.is_empty.any() or not shapes.intersects(zones.union_all()).all():
        raise GeopipeError("`redraw`: each shape must be a polygon that lies on the zones.")
    added = gpd.GeoDataFrame(
        {doses(zones).name: rates.to_numpy(), "basis": EDITED, "reason": EDITED},
        range(zones.index.max() + 1, zones.index.max() + 1 + len(drawn)),
        geometry=shapes.to_numpy(),
        crs=zones.crs,
    )
    return pd.concat([zones[~zones.within(shapes.union_all().buffer(_SEAM_M))], added])
