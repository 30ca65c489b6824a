import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS

from geopipe.core.geodesy import WGS84, metric_crs, pixel_size_m, transformer
from geopipe.core.grid import Grid
from geopipe.core.overlaps import overlap_sums
from geopipe.inference.blocks import Tiling, plan_blocks
from geopipe.survey.cells import squares_over
from geopipe.survey.estimates.accumulator import Accumulator

lengths = st.floats(0.5, 60)
places = st.floats(-5e5, 5e6)


@given(places, places, lengths, lengths, st.floats(0.001, 5))
def test_a_grid_covers_its_bounds_with_no_spare_row(x, y, width, height, pixel_m):
    west, south, east, north = Grid.covering((x, y, x + width, y + height), pixel_m).bounds
    spare = np.array([x - west, y - south, east - x - width, north - y - height]) / pixel_m
    assert ((spare > -1e-3) & (spare < 1.001)).all()


@given(st.integers(1, 900), st.integers(1, 900), st.sampled_from([128, 256, 384]))
def test_every_pixel_is_in_exactly_one_block(rows, columns, side):
    grid = Grid(100.0, 200.0, 0.01, rows, columns)
    seen = np.zeros(grid.shape, int)
    for block in plan_blocks(grid, Tiling(0.01, (side, side), multiple_px=16), grid.box):
        seen[block.row : block.row + block.rows, block.column : block.column + block.columns] += 1
    assert (seen == 1).all()


@given(st.floats(-179, 179), st.floats(-70, 70), st.sampled_from([4326, 3857, 2223]))
def test_the_survey_crs_has_true_metres_anywhere(longitude, latitude, code):
    crs = metric_crs(CRS.from_epsg(code), longitude, latitude)
    x, y = transformer(WGS84, crs).transform(longitude, latitude)
    assert pixel_size_m(crs, Affine.identity(), x, y) == pytest.approx((1, 1), abs=0.002)


@given(st.lists(st.tuples(lengths, lengths), min_size=3, max_size=8), st.floats(2, 20))
def test_cells_tile_their_field(points, cell_m):
    field = shapely.MultiPoint(points).convex_hull.buffer(1) - shapely.Point(30, 30).buffer(0.4)
    _, squares = squares_over(field, cell_m)
    assert shapely.area(squares).sum() == pytest.approx(field.area, abs=1e-3)
    assert shapely.union_all(squares).symmetric_difference(field).area < 1e-3


@given(places, places, st.floats(0.05, 1), st.floats(0.3, 9))
def test_sums_are_neither_lost_nor_gained_between_lattices(x, y, pixel_m, cell_m):
    grid = Grid(x, y, pixel_m, 17, 23)
    sums = np.random.default_rng(0).random((1, 17, 23)) + 0.1
    totals = Accumulator(np.array([grid.padded(3).box]), cell_m)
    totals.add_squares(0, grid, ("a",), sums)
    assert totals.by_block(("a",))["a"].sum() == pytest.approx(sums.sum(), rel=1e-4)


@given(places, st.floats(3, 30), st.sampled_from([0, 1e-9, 90]) | st.floats(0, 360))
def test_overlaps_are_those_of_general_clipping(east_m, side_m, degrees):
    field = shapely.Point(east_m, 5.8e6).buffer(25) - shapely.Point(east_m + 3, 5.8e6).buffer(6)
    cells = squares_over(field, 5)[1]
    shapes = np.array(
        [
            shapely.affinity.rotate(square, degrees, field.centroid)
            for square in squares_over(field, side_m)[1]
        ]
    )
    shared_m2 = shapely.area(shapely.intersection(shapes[:, None], cells))
    assert overlap_sums(shapes, cells, np.eye(len(cells))) == pytest.approx(shared_m2, abs=1e-4)


@given(st.integers(10, 40), st.sampled_from([0.05, 0.1, 0.3]))
def test_a_sample_is_centred_on_its_cell(blocks_across, share):
    grid = Grid(0.0, 10.0, 10 / blocks_across / 256, 256 * blocks_across, 256 * blocks_across)
    plan = plan_blocks(grid, Tiling(grid.pixel_m, (256, 256)), grid.box, sample=(10, share))
    assert len(plan) == round(share * blocks_across**2)
    assert (plan.table[:, :2] / 256 + 0.5).mean(axis=0) == pytest.approx(
        blocks_across / 2, abs=0.55
    )
