"""The zones rule's zones and their means, before they have rates."""

from dataclasses import dataclass

import geopandas as gpd
import shapely

from geopipe.core.geometry import only_polygons, polygon_parts
from geopipe.core.units import M2_PER_HA
from geopipe.options.prescribing import ZONES, RateSettings
from geopipe.prescription.attributes import Attributes, recognise
from geopipe.prescription.exclusions import grounds
from geopipe.prescription.fitness import check_column
from geopipe.prescription.layout import LEAST_GROUND_M2, mapped_fields
from geopipe.prescription.management_zones import described_zones, divide
from geopipe.prescription.record import ZoneClass
from geopipe.prescription.rules import load_rule
from geopipe.survey.survey import Survey


@dataclass(frozen=True)
class Preview:
    column: str
    classes: list[ZoneClass]
    zones: gpd.GeoDataFrame
    """`field`, `zone` from 1, its `mean` and `area_ha`. Ground with no estimate is in none."""


def preview_zones(survey: Survey, options: RateSettings, exclusions: gpd.GeoDataFrame) -> Preview:
    fields, rule = mapped_fields(survey), load_rule(ZONES, options.column)
    check_column(rule, survey)
    excluded, meanings = (
        shapely.union_all(list(grounds(exclusions).values())),
        recognise(fields.columns, False),
    )
    open_ground = {
        row["field"]: (row["geometry"], ground)
        for row in fields.to_dict("records")
        if not Attributes(row["field"], row, meanings).is_skipped
        and (ground := only_polygons(row["geometry"] - excluded)).area > LEAST_GROUND_M2
    }
    divided = divide(open_ground, survey.main_layer, options)
    classes = described_zones(divided, options)
    rows = [
        {
            "field": name,
            "zone": index + 1,
            "mean": classes[index].mean,
            "area_ha": part.area / M2_PER_HA,
            "geometry": part,
        }
        for name, each in divided.items()
        for shape, index in zip(*each.merged()[:2], strict=True)
        if index < len(classes)
        for part in polygon_parts(shape)
    ]
    return Preview(rule.column, classes, gpd.GeoDataFrame(rows, crs=fields.crs))
