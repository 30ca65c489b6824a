"""Segmentation models with Deepness metadata. These call the greenest, or else the reddest, band."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16

import geopipe
from builders import half_green, refusal, write_ortho
from geopipe.inference.cpu import read_graph
from geopipe.inference.cuda import BatchingEngine
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.loading import load_model
from geopipe.inference.rewriting import fold_doublings


def write_model(path, kernel=1, stride=1, channels=2, is_global=False, **metadata):
    weights = np.zeros((2, 3, kernel, kernel), np.float32)
    weights[:, :, kernel // 2, kernel // 2] = [(9, -9, 0), (-9, 9, 0)]
    nodes = [helper.make_node("Conv", ["rgb", "w"], ["scores"], strides=[stride] * 2)]
    if is_global:
        nodes += [
            helper.make_node("GlobalAveragePool", ["scores"], ["mean"]),
            helper.make_node("Max", ["scores", "mean"], ["mixed"]),
        ]
    nodes.append(helper.make_node("Sigmoid", ["mixed" if is_global else "scores"], ["out"]))
    return save(path, nodes, {"w": weights[-channels:]}, **metadata)


def write_unet(path, has_skip=True, **resizing):
    """Random weights, and the size of its own tile written into its resize, as exporters do."""
    rng = np.random.default_rng(0)
    same = {"pads": [1] * 4}
    nodes = [
        helper.make_node("Conv", ["rgb", "down"], ["deep"], strides=[2, 2], **same),
        helper.make_node("Resize", ["deep", "", "", "size"], ["wide"], **resizing),
        *[helper.make_node("Concat", ["wide", "rgb"], ["joined"], axis=1)] * has_skip,
        helper.make_node("Conv", ["joined" if has_skip else "wide", "up", "b"], ["out"], **same),
    ]
    shapes = {"down": (4, 3, 3, 3), "up": (2, 4 + 3 * has_skip, 3, 3), "b": 2}
    weights = {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    return save(path, nodes, weights | {"size": np.array([1, 4, 128, 128])})


def save(path, nodes, weights, **metadata):
    tensors = [
        helper.make_tensor_value_info(name, 1, shape)
        for name, shape in (("rgb", [1, 3, 128, 128]), ("out", None))
    ]
    graph = helper.make_graph(
        nodes,
        "g",
        tensors[:1],
        tensors[1:],
        [numpy_helper.from_array(values, name) for name, values in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    given = {
        "model_type": "Segmentor",
        "resolution": 10,
        "tiles_overlap": 12.5,
        "class_names": {"0": "Bare soil", "1": "Crop"},
    } | metadata
    helper.set_model_props(
        model, {key: json.dumps(value) for key, value in given.items() if value is not None}
    )
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    "kind",
    [{}, {"kernel": 41}, {"stride": 4}, {"channels": 1}],
    ids=["plain", "cropped output", "strided output", "one channel"],
)
def test_each_class_gets_its_cover_in_the_right_place(tmp_path, out, kind):
    ortho = write_ortho(tmp_path / "a.tif", half_green(400, 800))
    cells = geopipe.map(
        ortho, out, model=write_model(tmp_path / "m.onnx", **kind), block_px=256
    ).sort_values("crop_cover")
    assert cells["observed_m2"].sum() == pytest.approx(800, rel=0.005)
    assert cells["crop_cover"].tolist() == pytest.approx([0] * 16 + [1] * 16, abs=0.03)
    assert cells["bare_soil_cover"].to_numpy() == pytest.approx(1 - cells["crop_cover"].to_numpy())


def test_only_a_convolutional_model_is_reshaped(tmp_path, out):
    assert load_model(write_model(tmp_path / "a.onnx")).card.fixed_size_px is None
    path = write_model(tmp_path / "b.onnx", is_global=True)
    assert load_model(path).card.fixed_size_px == (128, 128)
    cells = geopipe.map(write_ortho(tmp_path / "a.tif", half_green(400, 800)), out, model=path)
    assert cells["crop_cover"].mean() == pytest.approx(0.5, abs=0.02)


TORCH_NEAREST = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


@pytest.mark.parametrize(
    ("kind", "folds", "grows"),
    [
        (TORCH_NEAREST, True, True),
        (TORCH_NEAREST | {"has_skip": False}, True, True),
        ({}, True, True),
        (TORCH_NEAREST | {"nearest_mode": "ceil"}, False, True),
        ({"mode": "linear"}, False, True),
        ({"mode": "linear", "coordinate_transformation_mode": "align_corners"}, False, False),
    ],
    ids=["torch", "no skip", "ONNX's default", "rounding up", "bilinear", "aligned corners"],
)
def test_a_rewritten_unet_gives_what_its_file_gives(tmp_path, kind, folds, grows):
    path = write_unet(tmp_path / "m.onnx", **kind)
    model, graph = load_model(path), read_graph(path)
    fold_doublings(graph)
    assert any(node.get_type_name() == "DepthToSpace" for node in graph.get_ops()) == folds
    assert (model.card.fixed_size_px is None) == grows
    rgb = np.random.default_rng(1).integers(0, 256, (192, 256, 3), np.uint8)
    as_written = BatchingEngine(load_model(path, on_cpu=False), True, "CPUExecutionProvider")
    expected, engine = as_written(rgb[:128, :128]), load_engine(model, Device(exact=True))
    assert engine(rgb[:128, :128]) == pytest.approx(expected, abs=1e-3)
    if grows:
        assert engine(rgb)[:, :120, :120] == pytest.approx(expected[:, :120, :120], abs=1e-3)


def test_a_half_precision_unet_runs(tmp_path):
    path = write_unet(tmp_path / "full.onnx", **TORCH_NEAREST)
    onnx.save(convert_float_to_float16(onnx.load(path), op_block_list=[]), tmp_path / "half.onnx")
    rgb = np.random.default_rng(1).integers(0, 256, (128, 160, 3), np.uint8)
    full, half = (
        load_engine(load_model(tmp_path / f"{name}.onnx"), Device(exact=True))(rgb)
        for name in ("full", "half")
    )
    assert half == pytest.approx(full, abs=0.1)


def test_a_model_with_a_coarse_grain_keeps_its_tile(tmp_path):
    nodes = [
        helper.make_node("MaxPool", ["rgb"], ["deep"], kernel_shape=[64, 64], strides=[64, 64]),
        helper.make_node("Resize", ["deep", "", "", "size"], ["wide"]),
        helper.make_node("Add", ["wide", "rgb"], ["out"]),
    ]
    path = save(tmp_path / "m.onnx", nodes, {"size": np.array([1, 3, 128, 128])})
    assert load_model(path).card.fixed_size_px == (128, 128)


def test_a_model_that_holds_more_gets_smaller_blocks(tmp_path):
    def model_of(channels):
        nodes = [
            helper.make_node("Conv", ["rgb", "a"], ["wide"]),
            helper.make_node("Conv", ["wide", "b"], ["out"]),
        ]
        weights = {"a": np.ones((channels, 3, 1, 1), "f"), "b": np.ones((2, channels, 1, 1), "f")}
        return load_model(save(tmp_path / f"{channels}.onnx", nodes, weights))

    assert [model_of(channels).block_px for channels in (8, 96)] == [1024, 512]
    assert model_of(2000).card.fixed_size_px == (128, 128)


def test_normalisation_is_applied(tmp_path, out):
    path = write_model(
        tmp_path / "m.onnx", standardization_mean=[0.9, 0, 0], standardization_std=[1, 1, 1]
    )
    assert geopipe.map(write_ortho(tmp_path / "a.tif", half_green()), out, model=path)[
        "crop_cover"
    ].min() == pytest.approx(1)


def test_a_model_that_cannot_be_run_says_why(tmp_path):
    assert "resolution" in refusal(load_model, write_model(tmp_path / "a.onnx", resolution=None))
    assert "segmentation" in refusal(
        load_model, write_model(tmp_path / "b.onnx", model_type="Detector")
    )
    (tmp_path / "c.onnx").write_text("not a model")
    assert "not an ONNX model" in refusal(load_model, tmp_path / "c.onnx")


@pytest.mark.parametrize(
    "metadata",
    [
        {"class_names": [{"0": "Bare soil", "1": "Crop"}], "model_type": "segmentor"},
        {"class_names": None, "names": ["Bare soil", "Crop"]},
        {"class_names": "python"},
    ],
)
def test_each_spelling_of_the_class_names(tmp_path, metadata):
    model = onnx.load(path := write_model(tmp_path / "m.onnx", **metadata))
    for entry in model.metadata_props:
        entry.value = entry.value.replace('"python"', "{0: 'Bare soil', 1: 'Crop'}")
    onnx.save(model, path)
    assert load_model(path).card.classes == ("bare_soil", "crop")


def test_a_threshold_holds_for_several_classes_and_an_output_may_lack_their_axis(tmp_path, out):
    ortho = write_ortho(tmp_path / "a.tif", half_green(400, 800))
    for least, cover in ((0.9, 0.5), (0.99, 0)):  # green scores 0.97
        cells = geopipe.map(ortho, out, model=write_model(tmp_path / "m.onnx", seg_thresh=least))
        assert cells["crop_cover"].mean() == pytest.approx(cover, abs=0.02)
    nodes = [
        helper.make_node("Conv", ["rgb", "w"], ["scores"]),
        helper.make_node("Squeeze", ["scores", "axis"], ["out"]),
    ]
    weights = {"w": np.array([-9, 9, 0], np.float32).reshape(1, 3, 1, 1), "axis": np.array([1])}
    flat = save(tmp_path / "flat.onnx", nodes, weights)
    assert geopipe.map(ortho, out, model=flat)["crop_cover"].mean() == pytest.approx(0.5, abs=0.02)


def test_the_gpus_engine_takes_external_weights_and_a_fixed_batch(tmp_path):
    model, rgb = onnx.load(write_model(tmp_path / "m.onnx", kernel=9)), half_green(128, 128)
    expected = load_engine(load_model(tmp_path / "m.onnx"), Device(exact=True))(rgb)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 4
    onnx.save(
        model, tmp_path / "b.onnx", save_as_external_data=True, location="b.data", size_threshold=0
    )
    four = load_model(tmp_path / "b.onnx", on_cpu=False)
    assert BatchingEngine(four, True, "CPUExecutionProvider")(rgb) == pytest.approx(
        expected, abs=1e-4
    )
