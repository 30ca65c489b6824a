"""An ordinary orthomosaic becomes three zones, and then a lime prescription. The field is simulated."""

import numpy as np
import rasterio

import geopipe

rows, columns = np.indices((1200, 2000)) / 10
vigour = 0.5 + 0.3 * np.sin(columns / 35) * np.cos(rows / 45)
is_leaf = np.random.default_rng(0).random(vigour.shape) < vigour
rgb = np.where(is_leaf, np.reshape((60, 130, 45), (3, 1, 1)), np.reshape((135, 110, 85), (3, 1, 1)))
place = rasterio.transform.from_origin(553_000, 5_817_000, 0.1, 0.1)
with rasterio.open("field.tif", "w", "GTiff", 2000, 1200, 3, "EPSG:32629", place, "uint8") as file:
    file.write(rgb.astype("uint8"))

geopipe.map("field.tif", "survey", measure="vegetation")
shown = geopipe.prescribe("survey", rule="zones", column="exg")
print(shown.groupby("zone").agg({"mean": "first", "area_ha": "sum"}))

# Imagery cannot show pH: sample each zone's soil, and take the rates from the laboratory.
zones = geopipe.prescribe(
    "survey", rule="zones", column="exg", rates=[5, 2.5, 0], unit="t/ha", product="Lime", price=32
)
print(zones.groupby("product_rate")["area_ha"].sum())
print(geopipe.report("survey"))
