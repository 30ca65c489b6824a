"""A farm of 60 paddocks through 30 visits: python benchmarks/farm.py.

Its surveys are written with made-up values, as a cart run of ten photos a paddock would leave them.
"""

import json
import shutil
import sys
import time
from datetime import date, timedelta

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geopipe
from geopipe.core.folder import open_output
from geopipe.export.gis.survey_files import write_survey
from geopipe.survey.cells import make_cells
from geopipe.survey.ground_totals import with_totals
from geopipe.survey.summary import Summary
from geopipe.survey.survey import Survey
from harness import WORK, command, fresh, table, timed

UTM, SIDE_M, VISITS, DRESSINGS = "EPSG:32629", 120, 30, 8
PARTS = {"total": 1, "green": 0.9, "clover": 0.1, "grass": 0.8, "dead": 0.1}
DAYS = [date(2027, 3, 1) + timedelta(7 * week) for week in range(VISITS)]
RULE = ("--rule", "more-where-low", "--column", "clover_fraction", "--base-rate", 22)


def with_values(frame, covers, rng):
    centres = frame.centroid
    pattern = np.sin(centres.x / 37) * np.cos(centres.y / 53)
    total = frame["field"].map(covers) * (1 + 0.15 * pattern) + rng.normal(0, 60, len(frame))
    values = {f"dm_{part}_kg_ha": share * total for part, share in PARTS.items()}
    values["clover_fraction"] = 0.05 + 0.1 * (1 + pattern) * (centres.x - 553_000) / 900
    errors = {f"{name}_sd": 0.2 * each for name, each in values.items()}
    return frame.assign(**values, **errors)


def made_farm():
    farm, rng = fresh("farm"), np.random.default_rng(0)
    east, north = (SIDE_M * each.ravel() for each in np.mgrid[:10, :6])
    shapes = shapely.box(east, north, east + SIDE_M, north + SIDE_M)
    names = [f"P{number + 1}" for number in range(len(shapes))]
    fields = gpd.GeoDataFrame({"field": names}, geometry=shapes, crs=UTM)
    fields = fields.set_geometry(fields.translate(553_000, 5_817_000))
    geopipe.farm(farm, boundary=fields, yearly_cap=200, livestock_units=260, farm="Simulated farm")
    cells = (
        make_cells(fields, 5.0).reset_index(drop=True).assign(observed_m2=0.04, source="measured")
    )
    spots = fields.sample_points(10, rng=rng).explode(index_parts=False)
    photos = fields.loc[spots.index].assign(
        geometry=spots.buffer(0.3, cap_style="square").to_numpy()
    )
    photos = photos.reset_index(drop=True)
    photos = photos.assign(image=photos.index.astype(str), status="ok", note=None, latitude=np.nan)
    errors = {"dm_total_kg_ha": {"floor": 40, "slope": 17.6, "power": 0.5, "site_share": 0.54}}
    for week, day in enumerate(DAYS):
        rested = (week + np.arange(len(names))) % 4
        covers = dict(zip(names, 1600 + 400 * rested + rng.normal(0, 100, len(names)), strict=True))
        summary = Summary(
            format_version=1,
            created=str(day),
            settings={"cell_m": 5.0},
            visit={"day": day},
            errors=errors,
            cutting_height_cm=0,
        )
        survey = Survey(
            summary, fields, *(with_values(each, covers, rng) for each in (cells, photos))
        )
        with open_output(farm / str(day)) as output:
            write_survey(output.staging, with_totals(survey))
            output.publish()
        with (farm / "grazings.csv").open("a") as file:
            file.writelines(
                f"{day - timedelta(2)},{name},,\n" for name in np.array(names)[rested == 0]
            )
    for day in DAYS[: 3 * DRESSINGS : 3]:
        command("prescribe", farm / str(day), *RULE, "--date", day)
        geopipe.applied(farm / str(day))
    (farm / "done").touch()
    return farm


def in_python(farm):
    geopipe.season(farm)
    started = time.perf_counter()
    geopipe.season(farm)
    return time.perf_counter() - started


def main():
    source = WORK / "farm" if (WORK / "farm" / "done").exists() else made_farm()
    farm = shutil.copytree(source, fresh("farm-copy"))
    first, before, last = (farm / str(DAYS[index]) for index in (20, -2, -1))
    reading = "import sys, pathlib, geopandas; [geopandas.read_file(each, layer='cells') for each in pathlib.Path(sys.argv[1]).glob('*/survey.gpkg')]"
    seconds = {
        "Reading every survey's cells, with geopandas": timed(
            sys.executable, "-c", reading, farm
        ).seconds,
        "`season`": command("season", farm).seconds,
        "`season`, inside a running Python": in_python(farm),
        f"`prescribe`, over {DRESSINGS} dressings": command(
            "prescribe", last, *RULE, "--date", DAYS[-1]
        ).seconds,
        "`applied`": command("applied", last).seconds,
        "`compare`": command("compare", before, last, "-o", farm / "change").seconds,
    }
    covers = json.loads((first / "summary.json").read_text())["fields"]
    walk = [(name, each["means"]["dm_total_kg_ha"] + 300) for name, each in covers.items()]
    walk = pd.DataFrame(walk, columns=["paddock", "dm_total_kg_ha"])
    walk["dm_total_kg_ha"] += np.random.default_rng(0).normal(0, 150, len(walk))
    geopipe.calibrate(first, walk, cutting_height_cm=0)
    seconds["`season`, with nine visits to calibrate again"] = command("season", farm).seconds
    usual = next(iter(seconds.values()))
    table(
        ("Step", "Seconds", "Against the first"),
        [(*row, row[1] / usual) for row in seconds.items()],
    )


if __name__ == "__main__":
    main()
