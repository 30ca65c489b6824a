"""Farms whose surveys hold known values."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pypdf import PdfReader

import geopipe
from builders import NORTH, ROOT, UTM, WEST, box, make_survey

FARM_EXAMPLE = ROOT / "examples" / "a_farm_through_three_visits.py"
"""It has a test of its own."""
COVER = "dm_total_kg_ha"
_PARTS = {
    "dm_green_kg_ha": 0.9,
    "dm_clover_kg_ha": 0.1,
    "dm_grass_kg_ha": 0.8,
    "dm_dead_kg_ha": 0.1,
}
PADDOCKS = {"Hill": box(0, 0, 100, 100), "Well": box(100, 0, 300, 100), "P3": box(300, 0, 400, 100)}


def paddocks(shapes=PADDOCKS, **attributes):
    return gpd.GeoDataFrame(
        {"name": list(shapes), **attributes}, geometry=[*shapes.values()], crs=UTM
    )


def make_farm(folder, shapes=PADDOCKS, **settings):
    geopipe.farm(folder, boundary=paddocks(shapes), **settings)
    return folder


def visit(farm, day, values, column=COVER, shapes=PADDOCKS, name=None, error=None, **extra):
    """`values` is a function of metres east and south, or one number for each of `shapes`."""

    def by_paddock(east_m, south_m):
        inside = [
            shapely.contains_xy(each, WEST + east_m, NORTH - south_m) for each in shapes.values()
        ]
        return np.select(inside, np.array(values, float), np.nan)

    error = error or {"floor": 0.0}
    if column == COVER:
        extra.setdefault("cutting_height_cm", 0.0)
    return make_survey(
        farm / (name or day),
        shapes.values(),
        values if callable(values) else by_paddock,
        column,
        error["floor"],
        extra={"visit": {"day": day}, "errors": {column: error}, **extra},
        parts=_PARTS if column == COVER else None,
        field=list(shapes),
    )


def clover_visit(farm, day, values=(0.0, 0.0, 0.0), **options):
    return visit(farm, day, values, "clover_fraction", **options)


def write_rows(path, *rows):
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"{row}\n" for row in rows)


def ledger(farm):
    return pd.read_csv(farm / "applications.csv")


def words_of(path):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())
