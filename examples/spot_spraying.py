"""Green weeds on stubble become an on/off map for a sprayer. The field is simulated."""

import numpy as np
import rasterio

import geopipe

rng = np.random.default_rng(0)
rgb = (np.reshape((165, 140, 100), (3, 1, 1)) * rng.uniform(0.7, 1.1, (1500, 2500))).astype("uint8")
for patch in rng.uniform(0, rgb.shape[1:], (12, 2)):
    for row, column in rng.normal(patch, 40, (15, 2)).clip(0).astype(int):
        rgb[:, row : row + 2, column : column + 2] = np.reshape((70, 135, 50), (3, 1, 1))
place = rasterio.transform.from_origin(553_000, 5_817_000, 0.04, 0.04)
with rasterio.open(
    "stubble.tif", "w", "GTiff", 2500, 1500, 3, "EPSG:32629", place, "uint8"
) as file:
    file.write(rgb)

geopipe.map("stubble.tif", "survey", measure="vegetation")
spray = {"base_rate": 150, "unit": "L/ha", "product": "Herbicide mix"}
zones = geopipe.prescribe("survey", rule="spot", target="green", accuracy=0.05, width=0.5, **spray)
print(zones.groupby("product_rate")["area_ha"].sum())
print(geopipe.report("survey"))
