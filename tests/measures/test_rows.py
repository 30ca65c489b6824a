import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from geopipe.measures.stand.crops import load_crop
from geopipe.measures.stand.in_photos import count_photo
from geopipe.measures.stand.row_analysis import analyse_rows, rows_and_gaps
from geopipe.measures.stand.row_finding import BROADCAST, FOUND, UNRESOLVED
from geopipe_sim.sowing import Drill, sow

CROP = load_crop("soybean")


def sown(seed, size_m=(5, 5), **drill):
    points_m = (
        sow(np.random.default_rng(seed), Drill(**drill), (1000 * size_m[0], 1000 * size_m[1]))
        / 1000
    )
    return points_m[((points_m > 0) & (points_m < size_m)).all(axis=1)]


def analyse(points_m):
    return analyse_rows(points_m - 2.5, np.ones(len(points_m)), CROP)


@given(
    st.integers(0, 999),
    st.floats(150, 760),
    st.floats(0, 3.14),
    st.sampled_from([0, 1 / 40_000, -1 / 20_000, 1 / 12_000]),
)
def test_straight_and_curved_rows_are_found_and_their_plants_kept(
    seed, spacing_mm, angle, curvature
):
    found = analyse(
        sown(
            seed,
            row_spacing_mm=spacing_mm,
            plant_spacing_mm=100,
            angle=angle,
            curvature_per_mm=curvature,
        )
    )
    assert found.status == FOUND
    assert found.rows.spacing_m == pytest.approx(spacing_mm / 1000, rel=0.03)
    assert found.is_crop.mean() > 0.99


def test_plants_between_rows_are_weeds_but_a_guess_row_is_not():
    crop = sown(0, row_spacing_mm=500, plant_spacing_mm=80, angle=0)
    row_m = crop[np.abs(crop[:, 1] - 2.5).argmin(), 1]
    crop[crop[:, 1] > row_m + 1.25, 1] -= 0.2  # the next pass of the drill overlaps
    weeds = np.column_stack(
        [np.linspace(0.3, 4.7, 12), row_m + np.resize([0.25, -0.25, -0.75, -1.25], 12)]
    )
    found = analyse(np.vstack([crop, weeds]))
    assert found.is_crop[: len(crop)].mean() > 0.99 and not found.is_crop[len(crop) :].any()


@given(
    st.integers(0, 999),
    st.sampled_from([(8, UNRESOLVED), (40, UNRESOLVED), (150, BROADCAST), (1500, BROADCAST)]),
)
def test_scattered_plants_have_no_rows_and_none_is_suppressed(seed, case):
    found = analyse(np.random.default_rng(seed).uniform(0, 5, (case[0], 2)))
    assert found.status == case[1] and found.is_crop.all()


def test_a_gap_and_a_missed_row_are_measured():
    x, y = np.mgrid[0.05:5:0.1, 0.25:5:0.5].reshape(2, -1)
    is_missing = np.isclose(y, 3.25) | (np.isclose(y, 1.25) & (x > 1) & (x < 1.8))
    _, gaps = rows_and_gaps(
        analyse(np.column_stack([x, y])[~is_missing]), shapely.box(-2.5, -2.5, 2.5, 2.5), 0.4
    )
    assert sorted(shapely.length(gaps)) == pytest.approx([0.9, 5], abs=0.01)


@pytest.mark.parametrize("first_row_m", [0.1, 0.3, 0.5, 0.7])
def test_density_does_not_depend_on_how_many_rows_the_frame_holds(first_row_m):
    points_m = np.mgrid[0.075:4:0.15, first_row_m:1.9:0.76].reshape(2, -1).T
    sums = count_photo(
        points_m, np.ones(len(points_m)), (4, 1.9), shapely.box(0, 0, 4, 1.9), CROP
    ).sums
    assert sums["counted_plants"] / sums["counted_m2"] == pytest.approx(1 / 0.15 / 0.76, rel=0.03)
