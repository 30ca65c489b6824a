"""Eight-bit inference derived at load time from float weights and stored activation ranges."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from geopipe.core.types import Array
from geopipe.inference.model import Ranges
from geopipe.inference.quiet_openvino import ops, ov
from geopipe.inference.rewriting import weights_of

# Seven bits: without VNNI, sums of eight-bit products saturate and give wrong answers.
_WEIGHT_LIMIT = 63
_CLIPPED_PERCENT = 0.002


def _convolutions(graph: ov.Model) -> Iterator[Any]:
    """Depthwise layers stay float: they are cheap, and suffer most from rounding."""
    return (node for node in graph.get_ordered_ops() if node.get_type_name() == "Convolution")


def _name(output: Any) -> str:
    return str(min(output.get_names(), default=""))


def measure_ranges(graph: ov.Model, batches: Iterable[Array]) -> Ranges:
    """The span of each convolution's input over sample inputs."""
    tensors = {_name(node.input_value(0)): node.input_value(0) for node in _convolutions(graph)}
    tensors.pop("", None)
    probe = ov.Model(list(tensors.values()), graph.get_parameters())
    compiled = ov.Core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    spans = [
        [
            np.percentile(values, [_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT])
            for values in compiled(batch).values()
        ]
        for batch in batches
    ]
    lows, highs = np.percentile(spans, 10, axis=0)[:, 0], np.percentile(spans, 90, axis=0)[:, 1]
    return {
        name: (min(float(low), 0), float(high))
        for name, low, high in zip(tensors, lows, highs, strict=True)
    }


def _fake_quantise(values: Any, low: Any, high: Any, levels: int) -> Any:
    bounds = [ops.constant(np.asarray(bound, np.float32)) for bound in (low, high)]
    return ops.fake_quantize(values, *bounds, *bounds, levels).output(0)


def _to_bytes(values: Any, low: float, high: float) -> Any:
    step = max(high - low, 1e-6) / 255
    low = round(low / step) * step  # zero must be exact, for padding
    return _fake_quantise(values, low, low + 255 * step, 256)


def quantise(graph: ov.Model, ranges: Ranges) -> None:
    """Change `graph` in place."""
    inputs = {}
    for node in _convolutions(graph):
        name, weights = _name(node.input_value(0)), weights_of(node)
        if name not in ranges or weights is None:
            continue
        if name not in inputs:
            inputs[name] = _to_bytes(node.input_value(0), *ranges[name])
        node.input(0).replace_source_output(inputs[name])
        step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(1e-12) / _WEIGHT_LIMIT
        whole = ops.convert(ops.constant(np.round(weights / step).astype(np.int8)), "f32")
        node.input(1).replace_source_output(ops.multiply(whole, ops.constant(step)).output(0))
    graph.validate_nodes_and_infer_types()
