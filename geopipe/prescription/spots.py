"""An on/off map for a sprayer, from what was seen of its target."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import areas_within
from geopipe.core.types import Array
from geopipe.core.units import M2_PER_HA
from geopipe.options.prescribing import RateSettings
from geopipe.prescription import reasons
from geopipe.prescription.amounts import summarise
from geopipe.prescription.boom import Boom, joined
from geopipe.prescription.constraints import Constraints
from geopipe.prescription.layout import lay_out
from geopipe.prescription.paddocks import Paddock
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.record import SpotTerms
from geopipe.prescription.sightings import Sightings
from geopipe.prescription.zoning import Machine
from geopipe.survey.survey import Survey

_USUAL_ACCURACY_M = 2.5  # of a mosaic from a drone's plain GPS
_SWITCHING_M = 0.3  # for the sprayer's own position, and its valves' delay
_LONGEST_CELL_M = 1.0
_FEWER = 0.7


def _margin_m(options: RateSettings) -> float:
    accuracy_m = _USUAL_ACCURACY_M if options.accuracy is None else options.accuracy
    return accuracy_m + _SWITCHING_M if options.margin is None else options.margin


def _cell_m(options: RateSettings) -> tuple[float, float]:
    return options.width, min(options.width, _LONGEST_CELL_M)


def _warnings(options: RateSettings) -> list[str]:
    if options.margin is None and options.accuracy is None:
        return [
            f"The margin allows for a map that is {_USUAL_ACCURACY_M:g} m off, as one made without RTK can be. A surer map would spray less."
        ]
    if _margin_m(options) < (options.accuracy or 0):
        return ["The margin is less than the map's position may be off, so the sprayer may miss."]
    return []


def _within_limit(
    boom: Boom, is_on: Array, ground: shapely.Geometry, most: int | None
) -> tuple[Array, Array, bool]:
    """The polygons, whether each is on, and whether patches had to be joined."""
    shapes, is_sprayed = boom.polygons(is_on, ground)
    patches, was_joined = most or 0, False
    while most is not None and len(shapes) > most and patches > 1:
        patches, was_joined = max(int(_FEWER * patches), 1), True
        shapes, is_sprayed = boom.polygons(joined(is_on, boom.cell_m, patches), ground)
    return shapes, is_sprayed, was_joined


def _rows(
    paddock: Paddock,
    ground: shapely.Geometry,
    sightings: Sightings,
    options: RateSettings,
    most: int | None,
) -> tuple[list[dict[str, Any]], float, bool]:
    """With the area that was not seen, and whether patches had to be joined."""
    boom = Boom.over(ground, _cell_m(options), Machine.of(options, paddock.ground).heading_deg)
    edges, margin_m = np.zeros(np.add(boom.shape, (0, 1)), np.int32), _margin_m(options)
    for centres_m, radius_m in sightings.discs(ground, margin_m):
        boom.mark_discs(edges, centres_m, radius_m)
    unseen = sightings.unseen(ground)
    is_on = (edges.cumsum(axis=1, dtype=np.int32)[:, :-1] > 0) | boom.touching(
        unseen.buffer(margin_m - 1e-3)
    )
    shapes, is_sprayed, was_joined = _within_limit(
        boom, is_on & boom.touching(ground), ground, most
    )
    dose = float(paddock.limits.allow(np.array([paddock.base_rate]), paddock.base_rate)[0])
    if abs(dose - paddock.base_rate) > 0.01 * paddock.base_rate:
        raise GeopipeError(
            f"The limits would turn the `base_rate` into {dose:g}, and so change the dose of what is in the tank. Give a rate that is within them."
        )
    is_unseen = is_sprayed & shapely.intersects(unseen, shapes)
    is_unseen[is_unseen] = (
        areas_within(shapes[is_unseen], unseen) > shapely.area(shapes[is_unseen]) / 2
    )
    rows = [
        {
            "field": paddock.name,
            "dose": dose * is_on,
            "basis": reasons.NO_ESTIMATE if is_blind else reasons.RULE,
            "reason": reasons.NO_ESTIMATE
            if is_blind
            else reasons.TARGET
            if is_on
            else reasons.NO_TARGET,
            "geometry": shape,
        }
        for shape, is_on, is_blind in zip(shapes, is_sprayed.tolist(), is_unseen, strict=True)
    ]
    return rows, unseen.area, was_joined


def prescribe_spots(
    survey: Survey,
    options: RateSettings,
    bounds: Constraints,
    sightings: Sightings,
    most: int | None,
) -> Prescription:
    """`most` is a terminal's limit on each paddock's polygons."""
    if options.total_product:
        raise GeopipeError(
            "A spot map's rate is fixed, and its total follows. Leave out `total_product`."
        )
    layout = lay_out(survey, options, bounds)
    rows, unseen_m2, warnings = list(layout.spared), 0.0, _warnings(options)
    for paddock, ground in layout.open_ground:
        room = most and most - sum(row["field"] == paddock.name for row in layout.spared)
        own, own_m2, was_joined = _rows(paddock, ground, sightings, options, room)
        rows, unseen_m2 = rows + own, unseen_m2 + own_m2
        warnings += (
            [
                f"Patches in {paddock.name} were joined, to keep within the terminal's {most:,} polygons."
            ]
            * was_joined
            if most
            else []
        )
    spot = SpotTerms(
        cell_length_m=_cell_m(options)[1],
        margin_m=_margin_m(options),
        unseen_ha=unseen_m2 / M2_PER_HA,
    )
    zones = gpd.GeoDataFrame(rows, crs=survey.main_layer.crs)
    return summarise(zones, layout.terms.but(spot=spot, warnings=warnings))
