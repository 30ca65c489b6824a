"""Three flights over a nitrogen trial become heights, covers and treatment means. The trial is simulated."""

import numpy as np
import pandas as pd
import rasterio.features
from pyproj import Transformer

import geopipe

rng = np.random.default_rng(0)
south_m, east_m = np.indices((400, 480)) / 20
terrain_m = 90 + 0.02 * east_m + 0.1 * np.sin(south_m / 8)
place = rasterio.transform.from_origin(553_000, 5_817_000, 0.05, 0.05)

corners = [place @ (20 * x, 20 * y) for x, y in ((2, 2), (22, 2), (22, 18), (2, 18))]
degrees = Transformer.from_crs(32629, 4326).itransform(corners)
plots = geopipe.plots(
    "plots.gpkg", corners=np.ravel(list(degrees)).tolist(), rows=3, columns=4, alley=1.5
)
rates = np.concatenate([rng.permutation([0, 60, 120, 180]) for _ in range(3)])
pd.DataFrame({"plot": plots["plot"], "kg N/ha": rates}).to_csv("treatments.csv", index=False)
growth = zip(plots.to_crs(32629).geometry, 0.6 + rates / 450 + rng.normal(0, 0.04, 12), strict=True)
vigour = rasterio.features.rasterize(growth, east_m.shape, transform=place, dtype="float32")


def write(path, bands):
    with rasterio.open(path, "w", "GTiff", 480, 400, len(bands), 32629, place, bands.dtype) as file:
        file.write(bands)
    return path


# Without RTK, each flight's elevations are off by metres.
bare = write("april-dsm.tif", terrain_m[None] + 1.7)
for name, day, stage in (("may", "2027-05-20", 0.4), ("june", "2027-06-20", 0.9)):
    is_leaf = np.abs(east_m % 0.75 - 0.375) < 0.375 * stage * vigour
    rgb = np.where(
        is_leaf, np.reshape((60, 130, 45), (3, 1, 1)), np.reshape((135, 110, 85), (3, 1, 1))
    )
    geopipe.map(
        write(f"{name}.tif", (rgb * rng.uniform(0.9, 1.1, rgb.shape)).astype("uint8")),
        name,
        measure="vegetation,height",
        dsm=write(f"{name}-dsm.tif", terrain_m[None] + 0.7 * stage * vigour * is_leaf - 3 * stage),
        ground=bare,
        plots="plots.gpkg",
        date=day,
        index_maps=True,
    )

means = geopipe.trial(["may", "june"], "trial", treatments="treatments.csv")
print(means[means["quantity"].isin(["height_p90_m", "canopy_cover"])].round(3))
