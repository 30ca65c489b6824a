"""A small simulated farm, on which every screen of the app can be tried."""

from datetime import date
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

from geopipe.core.progress import Progress
from geopipe.options.farming import FarmOptions
from geopipe.options.learning import SimulateOptions
from geopipe.options.mapping import MapOptions
from geopipe.pipeline.farm.setting_up import set_up_farm
from geopipe.pipeline.map.run import map_survey
from geopipe.pipeline.simulation import draw_imagery

LAST_VISIT = "Grass"
_PADDOCKS = ("Hill", "Well", "Lane", "River")
_PLOT_M = (12.288, 8.192)


def _paddocks(boundary: Path, mosaic: Path) -> gpd.GeoDataFrame:
    """The pasture in four, with the bean plot moved to lie beside it."""
    with rasterio.open(mosaic, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as dataset:
        pasture = gpd.read_file(boundary).to_crs(dataset.crs).union_all()
        west, south, east, north = pasture.bounds
        step = dataset.transform
        dataset.transform = Affine(step.a, 0, round(east) + 4, 0, step.e, round(south) + 12)
        plot, crs = shapely.box(*dataset.bounds), dataset.crs
    edges = np.linspace(west, east, len(_PADDOCKS) + 1)
    shapes = [*(shapely.box(edges[:-1], south, edges[1:], north) & pasture), plot]
    return gpd.GeoDataFrame({"name": [*_PADDOCKS, "Beans"]}, geometry=shapes, crs=crs)


def make_demo_farm(folder: Path, progress: Progress) -> None:
    """With a cart run over its grass, and a flight over its beans."""
    cart, flight = folder / "simulated" / "cart", folder / "simulated" / "flight"
    day = date(date.today().year, 6, 10)
    draw_imagery(
        SimulateOptions(
            "cart", cart, progress=progress, size_px=(700, 300), count=24, clover_share=0.25
        )
    )
    draw_imagery(
        SimulateOptions(
            "stand-field",
            flight,
            progress=progress,
            size_m=_PLOT_M,
            crop="soybean",
            plants_m2=17,
            row_spacing=0.38,
            seed=2,
        )
    )
    set_up_farm(
        FarmOptions(
            folder,
            boundary=_paddocks(cart / "boundary.geojson", flight / "field.tif"),
            farm="Demo farm (simulated)",
            yearly_cap=150,
            price=480,
            currency="EUR",
            livestock_units=8,
        )
    )
    map_survey(
        MapOptions(
            flight / "field.tif",
            folder / "Beans",
            measure="stand",
            crop="soybean",
            cell=1,
            date=day,
            progress=progress,
        )
    )
    map_survey(
        MapOptions(
            cart / "photos",
            folder / LAST_VISIT,
            measure="clover,biomass",
            gsd_mm=1,
            date=day,
            progress=progress,
        )
    )
