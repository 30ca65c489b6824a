import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geopipe.measures.stand.crowding import PLANTS_PER_DENSITY, counted_by_density
from geopipe.measures.stand.peaks import find_peaks
from geopipe_models.scores import match


def heat_of(centres, heights):
    rows, columns = np.mgrid[:60, :80]
    bumps = [
        height * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 4)
        for (row, column), height in zip(centres, heights, strict=True)
    ]
    return np.max(bumps, axis=0).astype(np.float32)


def peaks_of(heat, radius_px):
    return find_peaks(heat, lambda places: np.full(len(places), radius_px), 0.3)


@given(st.floats(3, 56), st.floats(3, 76))
def test_a_peak_is_placed_within_its_pixel(row, column):
    peaks, shifts, _ = peaks_of(heat_of([(row, column)], [0.9]), 2)
    assert (peaks + shifts).tolist() == [pytest.approx([row, column], abs=0.06)]


def test_a_lower_peak_within_the_radius_is_the_same_plant():
    heat = heat_of([(0, 0), (30, 30), (30, 36), (59, 79), (10, 60)], [0.8, 0.9, 0.7, 0.8, 0.2])
    assert peaks_of(heat, 3)[0].tolist() == [[0, 0], [30, 30], [30, 36], [59, 79]]
    assert peaks_of(heat, 6.5)[0].tolist() == [[0, 0], [30, 30], [59, 79]]


@given(st.integers(0, 1000))
def test_peaks_are_the_maxima_of_a_dilation(seed):
    heat = np.random.default_rng(seed).random((40, 50), np.float32)
    smooth = cv2.GaussianBlur(heat, (0, 0), 0.14 * 3)
    disc = (np.hypot(*np.mgrid[-3:4, -3:4]) <= 3).astype(np.uint8)
    assert peaks_of(heat, 3)[0].tolist() == np.argwhere(smooth == cv2.dilate(smooth, disc)).tolist()


def test_a_cold_map_has_no_peaks():
    assert len(peaks_of(np.zeros((8, 8), np.float32), 3)[0]) == 0


@given(st.integers(1, 4), st.floats(0, 3.14))
def test_plants_under_one_peak_are_spread_along_their_line(count, angle):
    centres = 30 + 2.0 * (np.arange(count) - (count - 1) / 2)[:, None] * (
        np.sin(angle),
        np.cos(angle),
    )
    bumps = [heat_of([centre], [1]) for centre in centres]
    density = sum(bump / bump.sum() for bump in bumps) / PLANTS_PER_DENSITY
    peaks = peaks_of(heat_of([(30, 30)], [0.9]), 2)
    found = counted_by_density(density, peaks, np.array([9]), 0.3, (0.5, 1.5))
    assert len(found.places) == len(match(found.places + found.shifts, centres, 0.3)) == count
    faint = counted_by_density(0.25 * density / count, peaks, np.array([9]), 0.3, (0.5, 1.5))
    assert len(faint.heights) == 1 and 0.1 < faint.heights[0] < 0.3


def test_a_peak_in_the_padding_beyond_a_photo_is_not_its_own():
    peaks = peaks_of(heat_of([(5, 5), (5, 79), (59, 5)], [0.9] * 3), 2)
    assert peaks.in_core((slice(0, 117), slice(0, 158)), stride=2).tolist() == [True, False, False]
