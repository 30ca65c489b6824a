"""The README's scores, from the real imagery. Those that need each fold trained again are in benchmarks/."""

import re

import pytest

import geopipe
from builders import DATA, ROOT, real_data

pytestmark = real_data


def stated(pattern):
    (found,) = re.findall(pattern, (ROOT / "README.md").read_text(encoding="utf-8"))
    return float(found)


def test_docks():
    scores = geopipe.evaluate("docks", data=DATA / "air" / "docks" / "test", gsd_mm=3.5)
    assert scores["f1"] == pytest.approx(stated(r"10 mm \| F1 ([\d.]+)"), abs=0.015)


@pytest.mark.parametrize(
    ("crop", "gsd_mm", "radius_cm"), [("soybean", 3.9, 2.5), ("maize", 3.3, 5)]
)
def test_stands(crop, gsd_mm, radius_cm):
    images = sorted((DATA / "stands" / crop / "images").iterdir())
    chose_the_threshold = "|".join(path.name for path in images[:: len(images) // 10])
    scores = geopipe.evaluate(
        "stand",
        data=DATA / "stands" / crop,
        skip=chose_the_threshold,
        crop=crop,
        gsd_mm=gsd_mm,
        radius_cm=radius_cm,
    )
    assert scores["f1"] == pytest.approx(stated(rf"([\d.]+) on {crop}"), abs=0.01)


@pytest.mark.parametrize(
    ("name", "degrade_mm", "pattern"),
    [
        ("clover-close", (), r"RMSE ([\d.]+) points"),
        ("clover-air", (5,), r"([\d.]+) points on photos made coarser"),
    ],
)
def test_shipped_clover_does_no_worse_than_its_folds(name, degrade_mm, pattern):
    """It trained on these photos, so this only shows that the weights and the code still fit together."""
    scores = geopipe.evaluate(
        name, data=DATA / "pasture", gsd_mm=(0.35, 0.3), degrade_mm=degrade_mm
    )
    scores = scores["by_gsd_mm"]["5"] if degrade_mm else scores
    assert 100 * scores["clover_fraction"]["rmse"] < stated(pattern)
