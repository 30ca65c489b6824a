import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from builders import (
    DATA,
    NORTH,
    WEST,
    box,
    half_green,
    real_data,
    refusal,
    write_areas,
    write_ortho,
    write_photo,
)
from geopipe_models.layouts.detect import read_examples
from geopipe_models.layouts.weighed import read_weighed_table
from geopipe_models.scores import CSIRO_WEIGHTS, count_scores, mask_scores, match, weighed_scores

GSD = (2, 2)
CENTRES = [(30, 20), (350, 100)]
BOXES = [(x - 5, y - 5, x + 5, y + 5) for x, y in CENTRES]


@pytest.fixture
def folder(tmp_path):
    write_photo(tmp_path / "set" / "images" / "a.jpg", half_green())
    return tmp_path / "set"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def assert_points(folder, crops, **options):
    (example,) = read_examples(folder, "stand", GSD, **options)
    assert example.points.xy_px == pytest.approx(np.array(CENTRES))
    assert example.points.is_crop.tolist() == crops


def test_points_csv(folder):
    write(folder / "points.csv", "Image;X;Y;Label\na.jpg;30,0;20;Crop\na.jpg;350;100;Weed\n")
    assert_points(folder, [True, False])


def test_yolo(folder):
    write(folder / "data.yaml", "names: [weed, canola]")
    write(
        folder / "labels" / "a.txt",
        "".join(
            f"{kind} {x / 400} {y / 200} 0.02 0.05\n"
            for kind, (x, y) in zip((1, 0), CENTRES, strict=True)
        ),
    )
    assert_points(folder, [True, False])


def test_coco(folder):
    marks = [
        {"image_id": 7, "category_id": kind, "bbox": [*corners[:2], 10, 10]}
        for kind, corners in zip((1, 2), BOXES, strict=True)
    ]
    categories = [{"id": 1, "name": "maize"}, {"id": 2, "name": "weeds"}]
    write(
        folder / "instances.json",
        {
            "images": [{"id": 7, "file_name": "a.jpg"}],
            "annotations": marks,
            "categories": categories,
        },
    )
    assert_points(folder, [True, False])


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_points_clicked_on_a_plain_photo(folder):
    gpd.GeoDataFrame(
        {"label": ["crop", "weed"]}, geometry=[shapely.Point(x, -y) for x, y in CENTRES]
    ).to_file(folder / "clicks.gpkg")
    assert_points(folder, [True, False])


@pytest.mark.parametrize(
    ("key", "order"),
    [("boxes", (1, 0, 3, 2)), ("boxes", (0, 1, 2, 3)), ("annotations", (0, 1, 2, 3))],
)
def test_usask_in_each_box_order_and_only_in_its_regions(folder, key, order):
    *boxes, region = (
        [corners[index] for index in order]
        for corners in (*BOXES, (380, 150, 390, 160), (0, 0, 370, 200))
    )
    write(
        folder / "annotations" / "annotations.json",
        {"a": {key: boxes, "training_regions": [region], "test_regions": []}},
    )
    write(
        folder / "metadata" / "metadata.json",
        {"camera_height": 2, "camera_info": {"make": "Hasselblad", "model": "L1D-20c"}},
    )
    assert_points(folder, [True, True])
    assert read_examples(folder, "stand", None)[0].pixel_m[0] == pytest.approx(
        2 * 13.2 / 10.3 / 400
    )


def test_usask_boxes_that_fit_both_ways_need_their_order(folder):
    write(
        folder / "annotations" / "annotations.json",
        {"a": {"boxes": [[10, 20, 30, 40]], "test_regions": [[0, 0, 100, 100]]}},
    )
    assert "`box_order`" in refusal(read_examples, folder, "stand", GSD)
    assert read_examples(folder, "stand", GSD, "yx")[0].points.xy_px.tolist() == [[30, 20]]


def test_labels_drawn_over_an_orthomosaic(tmp_path):
    write_ortho(tmp_path / "a.tif", half_green(), 0.002)
    write_areas(
        tmp_path / "a.geojson",
        [box(0.1, 0.1, 0.3, 0.3), box(0.5, 0.1, 0.6, 0.3)],
        crs=4326,
        Class=["Clover", "soil"],
    )
    (example,) = read_examples(tmp_path, "clover", None)
    greens, mask = example.read()[..., 1], example.read_mask()
    assert ((mask == 2).sum(), (mask == 0).sum()) == (10_000, 5000)
    assert set(greens[mask == 2]) == {140} and set(greens[mask == 0]) == {100}
    write_areas(tmp_path / "a.geojson", [shapely.Point(WEST + 0.39, NORTH - 0.2)], crs=4326)
    (example,) = read_examples(tmp_path, "stand", None)
    x, y = example.points.xy_px[0].astype(int)
    assert example.read()[y, [x, x + 8], 1].tolist() == [140, 100]


def test_grassclover_masks(tmp_path):
    write_photo(tmp_path / "synthetic_images" / "Images" / "a.jpg", half_green(1, 15))
    (tmp_path / "synthetic_images" / "ImageLabels").mkdir()
    Image.fromarray(np.arange(15, dtype="uint8")[None]).save(
        tmp_path / "synthetic_images" / "ImageLabels" / "a.png"
    )
    assert read_examples(tmp_path, "clover", GSD)[0].read_mask().tolist() == [
        [0, 2, 1, 3, 2, 2, 3, 3, 3, 2, 2, 2, 2, 2, 2]
    ]


@real_data
def test_the_public_tables():
    examples = read_examples(DATA / "pasture", "biomass", (0.35, 0.3))
    first = next(example for example in examples if example.name == "ID1028611175.jpg")
    assert (first.weighed["dm_total_kg_ha"], first.readings) == (
        pytest.approx(55.2079 * 47.62, rel=1e-3),
        {"ndvi": 0.66, "height_cm": 5},
    )
    assert (
        len(examples),
        len({example.group for example in examples}),
        sum(example.is_lucerne for example in examples),
    ) == (94, 16, 10)
    path = DATA / "formats" / "grassclover_biomass_table.csv"
    assert read_weighed_table(path)[1]["clover_fraction"].tolist() == pytest.approx(
        pd.read_csv(path, sep=";")["dry_clover_fraction"].tolist(), nan_ok=True
    )


def test_pairs_beyond_the_radius_are_dropped_before_matching():
    true = np.array([(0, 0), (0.04, 0)])
    assert sorted(match(np.array([(0.019, 0), (-0.024, 0)]), true, 0.025)) == [0, 1]
    assert match(np.array([(0.01, 0), (-9, 0)]), true, 0.025).tolist() == [0]


def test_scores_by_their_definitions():
    counts = count_scores(
        pd.DataFrame(
            {
                "plants": [8, 24],
                "plants_true": [10, 20],
                "matched": [8, 18],
                "area_m2": 2,
                "weeds_true": 0,
            }
        )
    )
    assert [
        counts[name] for name in ("f1", "accuracy", "r2", "mape", "count_error", "density_mae_m2")
    ] == pytest.approx([52 / 62, 26 / 36, 0.6, 0.2, 0.2, 1.5])
    masks = mask_scores(np.array([[6, 2], [0, 2]]))
    assert [
        masks[name] for name in ("pixel_accuracy", "mean_iou", "frequency_weighted_iou")
    ] == pytest.approx([0.8, 0.625, 0.7])
    table = pd.DataFrame(
        {
            "group": ["a", "b"],
            **{name + end: [0.0, 2] for name in CSIRO_WEIGHTS for end in ("", "_sd", "_true")},
        }
    )
    assert weighed_scores(table.assign(dm_total_kg_ha=1.0))["weighted_r2"] == pytest.approx(0.5)
