"""The README's scores, from the real imagery. Those of clover and biomass need each fold trained again."""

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
