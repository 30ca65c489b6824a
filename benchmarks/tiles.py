"""The app's tiles on a mosaic of 4 gigapixels: python benchmarks/tiles.py [SIDE_PX]."""

import resource
import sys
import time
import warnings

import morecantile
import numpy as np

from geopipe.core.progress import no_progress
from geopipe.export.web.tiles import MERCATOR, Tiles
from geopipe.imagery.mosaic import Mosaic
from geopipe.imagery.ortho import describe_ortho
from harness import JPEG, fresh, repeated, table

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    side_px = int(sys.argv[1]) if sys.argv[1:] else 63_488
    path = repeated(f"view-{side_px}", "stand", side_px, JPEG)
    started = time.perf_counter()
    tiles = Tiles.prepare(
        Mosaic.of([describe_ortho(str(path))], MERCATOR), fresh("views"), no_progress
    )
    print(
        f"Prepared in {time.perf_counter() - started:.0f} s, into {tiles.reduced.stat().st_size / 1e6:.0f} MB."
    )
    rng, grid, rows = np.random.default_rng(0), morecantile.tms.get("WebMercatorQuad"), []
    for zoom in range(16, 27):
        times_ms = []
        for latitude, longitude in rng.uniform(*tiles.corners, (30, 2)):
            x, y, _ = grid.tile(longitude, latitude, zoom)
            started = time.perf_counter()
            tiles.tile(zoom, x, y)
            times_ms.append(1000 * (time.perf_counter() - started))
        rows.append((zoom, np.median(times_ms), max(times_ms)))
    table(("Zoom", "Median ms", "Slowest ms"), rows)
    print(f"Peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB.")
