"""Rewrites of a network's upsampling that leave its output as it was."""

from typing import Any

import numpy as np

from geopipe.core.types import Array
from geopipe.inference.quiet_openvino import ops, ov

# On a doubled picture, a kernel's three taps fall on two source pixels, in one of two ways.
_TAPS_ON_PIXELS = np.array([[[1, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 1]]], np.float32)


def weights_of(convolution: Any) -> Array | None:
    """None where the graph computes them."""
    source = convolution.input_value(1).get_node()
    if source.get_type_name() == "Convert":  # stored as fp16 behind a cast
        source = source.input_value(0).get_node()
    is_stored = source.get_type_name() == "Constant"
    return np.asarray(source.get_data(dtype=np.float32, copy=True)) if is_stored else None


def _resize_factors(node: Any) -> list[float] | None:
    """Along each axis. None unless it is a resize to a known shape."""
    if node.get_type_name() != "Interpolate" or node.output(0).partial_shape.is_dynamic:
        return None
    return list(np.divide(node.output(0).shape, node.input_value(0).shape))


def resize_by_factors(graph: ov.Model) -> None:
    """Exporters write the sizes of one tile into each resize. Factors let it take any picture.

    `graph` must have its tile's shape.
    """
    for node in graph.get_ordered_ops():
        factors = _resize_factors(node)
        if not factors or factors[:-2] != [1, 1] or any(factor % 1 for factor in factors):
            continue
        settings = node.get_attributes()
        if settings["coordinate_transformation_mode"] == "align_corners":
            continue
        resized = ops.interpolate(
            node.input_value(0),
            ops.constant(np.array(factors[2:], np.float32)),
            settings["mode"],
            "scales",
            coordinate_transformation_mode=settings["coordinate_transformation_mode"],
            nearest_mode=settings["nearest_mode"],
            cube_coeff=settings["cube_coeff"],
            axes=ops.constant(np.array([2, 3])),
        )
        node.output(0).replace(resized.output(0))


def _is_doubling(node: Any) -> bool:
    """Whether it repeats each pixel twice, down and across."""
    if _resize_factors(node) != [1, 1, 2, 2]:
        return False
    settings = node.get_attributes()
    placing = settings["coordinate_transformation_mode"], settings["nearest_mode"]
    return settings["mode"] == "nearest" and placing in {
        ("asymmetric", "floor"),
        ("half_pixel", "round_prefer_floor"),
    }


def _convolve(values: Any, weights: Array) -> Any:
    stored = ops.convert(ops.constant(np.ascontiguousarray(weights)), values.get_element_type())
    return ops.convolution(values, stored, *[[1, 1]] * 4)


def _convolve_as_if_doubled(values: Any, weights: Array) -> Any:
    folded = np.einsum("iay,jbx,ocyx->ijocab", _TAPS_ON_PIXELS, _TAPS_ON_PIXELS, weights)
    phases = _convolve(values, folded.reshape(-1, *folded.shape[3:]))
    spread = ops.depth_to_space(phases, "blocks_first", 2)
    return ops.slice(spread, *(np.array(each) for each in ([1, 1], [-1, -1], [1, 1], [2, 3])))


def fold_doublings(graph: ov.Model) -> None:
    """Convolve a U-Net's deep branch before it is doubled, which takes 4/9 of the arithmetic.

    `graph` must have a fixed shape.
    """
    for node in graph.get_ordered_ops():
        if node.get_type_name() != "Convolution" or (weights := weights_of(node)) is None:
            continue
        settings, whole = node.get_attributes(), node.input_value(0)
        is_plain = weights.shape[2:] == (3, 3) and all(
            list(settings[key]) == [1, 1]
            for key in ("strides", "dilations", "pads_begin", "pads_end")
        )
        join = whole.get_node()
        is_join = join.get_type_name() == "Concat" and join.get_attributes()["axis"] in (1, -3)
        first, *skips = join.input_values() if is_join else [whole]
        if not is_plain or len(skips) > 1 or not _is_doubling(first.get_node()):
            continue
        deep = first.get_node().input_value(0)
        result = _convolve_as_if_doubled(deep, weights[:, : deep.shape[1]])
        for skip in skips:
            result = ops.add(_convolve(skip, weights[:, deep.shape[1] :]), result)
        node.output(0).replace(result.output(0))
