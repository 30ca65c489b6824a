import os

import numpy as np
import pytest
from hypothesis import settings

import geopipe
from geopipe_sim.sward import SwardSpec, draw_sward

if "PYTEST_XDIST_WORKER" in os.environ:  # torch's threads spin while they wait for a busy core
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def farm(tmp_path):
    return tmp_path / "farm"


@pytest.fixture(scope="session")
def swards():
    """Simulated 1 mm pictures, from no clover to mostly clover."""
    return [
        draw_sward(
            np.random.default_rng(3),
            SwardSpec((320, 704), clover_share=share, weed_share=0, plants_m2=1800),
        )
        for share in (0.0, 0.3, 0.8)
    ]


@pytest.fixture(scope="session")
def stand_field(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand") / "field"
    options = {
        "crop": "soybean",
        "row_spacing": 0.38,
        "plants_m2": 25,
        "weeds_m2": 0.5,
        "curved": False,
    }
    geopipe.simulate("stand-field", folder, size_m=(6.144, 4.096), seed=2, **options)
    return folder
