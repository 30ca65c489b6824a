"""Three visits to a small farm: covers, growth, the wedge and a nitrogen ledger.

All is simulated, so that the growth is known. The simulator draws leaves but no mass, so every
photo shows one sward, and the growth is in the height noted beside it. Real swards are noisier.
"""

import shutil
from datetime import date, timedelta
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geopipe

GROWTH_KG_HA_DAY = {"Hill": 35, "Well": 50, "Lane": 65, "River": 80}
DAYS_APART, PHOTOS = 14, 3
rng = np.random.default_rng(0)

outlines = [
    shapely.box(553_000 + 100 * n, 5_817_000, 553_100 + 100 * n, 5_817_100) for n in range(4)
]
paddocks = gpd.GeoDataFrame({"name": list(GROWTH_KG_HA_DAY)}, geometry=outlines, crs=32629)
geopipe.farm(
    "farm",
    boundary=paddocks,
    client="Example client",
    preset="ireland-a",
    yearly_cap=150,
    product="protected-urea",
    cutting_height_cm=4,
    livestock_units=12,
)
geopipe.simulate(
    "sward", "sward", count=1, size_px=(700, 300), clover_share=0.15, weed_share=0, seed=1
)

covers = pd.Series({"Hill": 900, "Well": 700, "Lane": 300, "River": 150})
for number in range(3):
    day = date(2027, 5, 3) + timedelta(DAYS_APART * number)
    if number == 2:
        covers["Well"] = 300
        with Path("farm/grazings.csv").open("a") as grazings:
            grazings.write(f"{day - timedelta(3)},Well,grazed,\n")

    spots = paddocks.sample_points(PHOTOS, rng=rng).explode(ignore_index=True)
    true_kg_ha = covers.repeat(PHOTOS).to_numpy() * rng.lognormal(0, 0.08, len(spots))
    photos = pd.DataFrame(
        {"image": [f"{n}.png" for n in spots.index], "height_cm": 4 + true_kg_ha / 250}
    )
    (folder := Path(f"photos-{day}")).mkdir(exist_ok=True)
    for name in photos["image"]:
        shutil.copyfile("sward/images/sward_00000.png", folder / name)

    survey = f"farm/{day}"
    positions = gpd.GeoDataFrame(photos[["image"]], geometry=spots)
    geopipe.map(
        folder,
        survey,
        measure="biomass",
        gsd_mm=1,
        date=day,
        positions=positions,
        photo_table=photos,
    )
    # Half of the spots are cut: a quarter of a square metre, at 16% dry matter.
    cuts = photos[["image"]].assign(fresh_g=true_kg_ha / 6.4 * rng.lognormal(0, 0.04, len(spots)))
    geopipe.calibrate(survey, cuts[::2], dm_percent=16, quadrat_m2=0.25)
    geopipe.prescribe(survey, rule="feed-deficit", base_rate=30, date=day)
    geopipe.applied(survey)
    covers += DAYS_APART * pd.Series(GROWTH_KG_HA_DAY)

season = geopipe.season("farm")
shown = ["date", "field", "dm_total_kg_ha", "growth_kg_ha_day", "growth_note", "n_applied_kg_ha"]
print(season[shown].round().assign(true_growth=season["field"].map(GROWTH_KG_HA_DAY)).to_string())
geopipe.compare("farm/2027-05-03", "farm/2027-05-17", "farm/change")
print("The wedge is in farm/season.pdf, and the map of change in farm/change/map.html.")
