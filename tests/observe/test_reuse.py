"""Nothing is inferred twice."""

import sqlite3
from collections import Counter
from contextlib import closing

import pandas as pd
import pytest

import geopipe
from builders import write_ortho, write_photo
from geopipe.measures.clover.measure import Clover
from geopipe.measures.vegetation import Vegetation


@pytest.fixture
def calls(monkeypatch):
    counted = Counter()

    def count(kind, observe):
        monkeypatch.setattr(
            kind, "observe", lambda *given: counted.update([kind.name]) or observe(*given)
        )

    for kind in (Clover, Vegetation):
        count(kind, kind.observe)
    return counted


@pytest.fixture(params=["photo", "mosaic"])
def imagery(request, tmp_path, swards):
    if request.param == "photo":
        return write_photo(tmp_path / "a.jpg", swards[1].rgb), {"gsd_mm": 1}
    return write_ortho(tmp_path / "a.tif", swards[1].rgb, 0.001), {}


def test_another_measure_or_masks_infer_nothing_again(tmp_path, out, imagery, calls):
    path, options = imagery
    geopipe.map(path, out, measure="clover", **options)
    assert calls.pop("clover") and not calls
    geopipe.map(path, out, measure="vegetation", **options)
    assert calls.pop("vegetation") and not calls
    both = geopipe.map(path, out, measure="clover,vegetation", masks=True, **options)
    assert not calls and [*out.glob("masks/*.tif"), *out.glob("overlays/*.classes.jpg")]
    pd.testing.assert_frame_equal(
        both, geopipe.map(path, tmp_path / "anew", measure="clover,vegetation", **options)
    )


def test_what_a_changed_file_outdates_is_dropped(out, imagery, calls):
    path, options = imagery
    for _ in range(2):
        path.write_bytes(path.read_bytes())
        geopipe.map(path, out, measure="vegetation", **options)
        assert calls.pop("vegetation")
    with closing(sqlite3.connect(out / ".geopipe" / "observations.sqlite")) as database:
        assert database.execute("SELECT count(DISTINCT key) FROM arrays").fetchone() == (1,)
