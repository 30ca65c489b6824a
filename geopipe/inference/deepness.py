"""A card for a user's own segmentation model, from its Deepness or GeoDeep metadata."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from geopipe.core.errors import UnreadableFileError
from geopipe.core.tables import plain_name
from geopipe.inference.card import Card
from geopipe.inference.cpu import read_graph
from geopipe.inference.model import BLOCK_PX, Model
from geopipe.inference.rewriting import resize_by_factors

_KEYS = (
    "model_type",
    "resolution",
    "class_names",
    "names",
    "tiles_size",
    "tiles_overlap",
    "seg_thresh",
    "standardization_mean",
    "standardization_std",
)
_COARSEST_FACTOR = 2.0
_SIZE_MULTIPLE_PX = 32
_BLOCK_BYTES = 120e6  # so that four blocks at once keep a run under 1.5 GB
_BLOCK_STEP_PX = 128
# With any of these a pixel's answer depends on the whole tile, so the tile must keep its size.
_NOT_LOCAL = {"MatMul", "ReduceMean", "ReduceMax", "MVN", "GroupNormalization", "AdaptiveAvgPool"}


def _metadata(graph: Any) -> dict[str, Any]:
    """Values are JSON, except that some writers give Python's own spelling, or leave words unquoted."""
    values = {}
    for key in _KEYS:
        if graph.has_rt_info(["framework", key]):
            text = graph.get_rt_info(["framework", key]).astype(str)
            try:
                values[key] = yaml.safe_load(text)  # which takes all three
            except yaml.YAMLError:
                values[key] = text
    return values


def _output_side(graph: Any, side_px: int) -> int | None:
    trial = graph.clone()
    try:
        trial.reshape([1, 3, side_px, side_px])
        return int(trial.output(0).shape[3])
    except RuntimeError:
        return None


def _held_bytes_per_px(graph: Any) -> float:
    """The most that its layers' float32 results take at any one time, for each pixel of its tile."""
    nodes = graph.get_ordered_ops()
    turns = {node.get_name(): turn for turn, node in enumerate(nodes)}
    held = np.zeros(len(nodes))
    for turn, node in enumerate(nodes):
        for output in node.outputs():
            shape = output.partial_shape
            if shape.is_static and len(shape) == 4 and shape[0] == 1:
                readers = (each.get_node().get_name() for each in output.get_target_inputs())
                last = max((turns.get(name, turn) for name in readers), default=turn)
                held[turn : last + 1] += 4 * math.prod(output.shape)
    return float(held.max() / math.prod(list(graph.input(0).shape)[2:]))


def deepness_model(path: Path, sha256: str, on_cpu: bool) -> Model:
    """Only the CPU's engine can free a model of the sizes that were written into it."""
    graph = read_graph(path)
    meta = _metadata(graph)
    takes, gives = graph.input(0).partial_shape, graph.output(0).partial_shape
    if (
        str(meta.get("model_type", "segmentor")).lower() != "segmentor"
        or len(takes) != 4
        or len(gives) != 4
        or str(takes[1]) not in ("3", "?")
    ):
        raise UnreadableFileError(
            f"{path} is not a segmentation model on RGB pictures, the only kind that `model` runs."
        )
    try:
        gsd_m = float(meta["resolution"]) / 100
        rows_px, columns_px = (
            side.get_length() if side.is_static else int(meta.get("tiles_size", 512))
            for side in (takes[2], takes[3])
        )
        tile = rows_px, columns_px
        graph.reshape([1, 3, *tile])
        if on_cpu:
            resize_by_factors(graph)
        _, channels, _, output_px = graph.output(0).shape
        given = meta.get("class_names", meta.get("names", {}))
        if isinstance(given, list) and given and isinstance(given[0], dict | list):
            given = given[0]  # there is one for each output, and the first is used
        names = (
            dict(enumerate(given))
            if isinstance(given, list)
            else {int(key): name for key, name in given.items()}
        )
        overlap_px = float(meta.get("tiles_overlap", 5)) / 100 * min(tile) / 2
    except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise UnreadableFileError(
            f"{path} lacks valid Deepness metadata. It needs at least 'resolution', in cm a pixel."
        ) from error
    if channels == 1:  # one channel is the probability of the last class named
        names = {
            0: names[0] if len(names) > 1 else "background",
            1: names[max(names)] if names else "object",
        }
    classes = [_column_stem(names.get(index, ""), index) for index in range(max(channels, 2))]
    larger_px = tile[1] + 3 * _SIZE_MULTIPLE_PX  # odd, so that a coarser grain shows
    larger_output_px = _output_side(graph, larger_px)
    # A smaller output is either the whole tile at a stride, or its middle at full size.
    is_strided = tile[1] % output_px == 0 and larger_output_px != output_px + larger_px - tile[1]
    crop_px = 0 if is_strided else (tile[1] - output_px) // 2
    is_local = not any(node.get_type_name() in _NOT_LOCAL for node in graph.get_ops())
    margin_px = 16 * math.ceil(max(overlap_px, crop_px) / 16)
    fitting_px = math.sqrt(_BLOCK_BYTES / _held_bytes_per_px(graph)) - 2 * margin_px
    block_px = min(int(fitting_px) // _BLOCK_STEP_PX * _BLOCK_STEP_PX, BLOCK_PX)
    can_grow = (
        block_px > 0
        and block_px + 2 * margin_px > max(tile)
        and is_local
        and larger_output_px not in (None, output_px)
        and tile[1] % _SIZE_MULTIPLE_PX == 0
    )
    card = Card.checked(
        {
            "name": path.stem,
            "task": "cover",
            "classes": [
                name if classes.count(name) == 1 else f"{name}_{index}"
                for index, name in enumerate(classes)
            ],
            "gsd_m": gsd_m,
            "gsd_range_m": (0, _COARSEST_FACTOR * gsd_m),
            "margin_px": margin_px,
            "output_crop_px": crop_px,
            "size_multiple_px": _SIZE_MULTIPLE_PX,
            "fixed_size_px": None if can_grow else tile,
            "mean": meta.get("standardization_mean", (0, 0, 0)),
            "std": meta.get("standardization_std", (1, 1, 1)),
            "normalises_itself": False,
            "thresholds": {"object": meta.get("seg_thresh", 0.5)}
            if channels == 1 or "seg_thresh" in meta
            else {},
        },
        str(path),
    )
    return Model(card, path, sha256, tile, block_px)


def _column_stem(name: object, index: int) -> str:
    words = [plain_name(word) for word in str(name).replace("_", " ").replace("-", " ").split()]
    return "_".join(filter(None, words)) or f"class{index}"
