import io

import morecantile
import pytest
from PIL import Image

from builders import BROWN, GREEN, half_green, to_degrees, write_ortho
from geopipe.core.progress import no_progress
from geopipe.export.web.tiles import MERCATOR, Tiles
from geopipe.imagery.mosaic import Mosaic
from geopipe.imagery.ortho import describe_ortho


def colour_at(tiles, zoom, east_m, south_m):
    grid = morecantile.tms.get("WebMercatorQuad")
    dot = grid.tile(*to_degrees(east_m, south_m), zoom + 8)
    picture = Image.open(io.BytesIO(tiles.tile(zoom, dot.x // 256, dot.y // 256)))
    return picture.convert("RGBA").getpixel((dot.x % 256, dot.y % 256))


@pytest.mark.filterwarnings("ignore")
def test_tiles_are_in_place_at_every_zoom_and_sharp_close_up(tmp_path):
    rgb = half_green(1500, 3000)
    rgb[700, 700], rgb[:300, :600] = (255, 0, 0), 0
    mosaic = Mosaic.of([describe_ortho(str(write_ortho(tmp_path / "a.tif", rgb)))], MERCATOR)
    tiles = Tiles.prepare(mosaic, tmp_path / "views", no_progress)
    for zoom in (16, 18, 20, 22):
        for east_m, colour in ((65, GREEN), (85, BROWN)):
            assert colour_at(tiles, zoom, east_m, 40) == pytest.approx((*colour, 255), abs=12)
    assert colour_at(tiles, 18, 20, 7)[3] == colour_at(tiles, 20, 29, 14)[3] == 0
    assert colour_at(tiles, 24, 35.025, 35.025)[0] > 200
    assert tiles.tile(16, 0, 0) is tiles.tile(22, 0, 0) is None
    written = tiles.reduced.stat().st_mtime_ns
    assert (
        Tiles.prepare(mosaic, tmp_path / "views", no_progress).reduced.stat().st_mtime_ns == written
    )
