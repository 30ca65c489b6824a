"""Close photos and an ordinary orthomosaic become one prescription.

Both are simulated here, so that the example runs anywhere.
"""

import numpy as np
import rasterio

import geopipe

geopipe.simulate("cart", "flight", size_m=(160, 100), count=30, size_px=256)

# A stand-in for a high flight, far too coarse to show a leaf, in which clover looks darker.
with rasterio.open("flight/truth.tif") as truth:
    clover = truth.read(1) + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    profile = truth.profile | {"count": 3, "dtype": "uint8"}
with rasterio.open("orthomosaic.tif", "w", **profile) as orthomosaic:
    orthomosaic.write(
        np.stack([95 - 60 * clover, 140 - 40 * clover, 60 + 15 * clover]).astype("uint8")
    )

inputs = ["flight/photos", "orthomosaic.tif"]
geopipe.map(inputs, "survey", measure="clover", gsd_mm=1, boundary="flight/boundary.geojson")
print(geopipe.read_survey("survey").summary["interpolation"]["clover_fraction"])

zones = geopipe.prescribe(
    "survey", rule="clover-grazed", base_rate=27, date="2027-06-15", export="isoxml,deere"
)
print(zones.groupby("n_kg_ha")["area_ha"].sum())
print(geopipe.report("survey", client="Example client"))
