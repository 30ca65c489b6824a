"""One set of weights for the CPU, the GPU and fine-tuning: fp16 ONNX under torch's own names."""

import json
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

from geopipe.core.types import Array
from geopipe.inference.card import Card
from geopipe.inference.cpu import read_graph
from geopipe.inference.int8 import measure_ranges
from geopipe.inference.model import CARD_FILE, RANGES_FILE, SECOND_FILE, WEIGHTS_FILE
from geopipe.inference.rewriting import fold_doublings

_PREFIX = "network."
_HALF = ".fp16"
_STEP = ".step"
_LARGE_MATRIX = 100_000


class _Finished(nn.Module):
    def __init__(self, network: nn.Module, task: str) -> None:
        super().__init__()
        self.network = network
        self.finish = {"clover": nn.Softmax(dim=1), "biomass": nn.Identity()}.get(
            task, nn.Sigmoid()
        )

    def forward(self, rgb: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.finish(self.network(rgb))
        return output


def to_onnx(
    network: nn.Module, size_px: tuple[int, int], multiple_px: int | None
) -> onnx.ModelProto:
    """Any batch size, and with `multiple_px`, any picture whose sides are multiples of it."""
    free = {0: torch.export.Dim("batch", min=2, max=64)}
    if multiple_px:
        free |= {
            axis: multiple_px * torch.export.Dim(name, min=2, max=1024)
            for axis, name in ((2, "rows"), (3, "columns"))
        }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Optimising would fold batch norm away, and with it the names that fine-tuning loads.
        program = torch.onnx.export(
            network.cpu().eval().to(memory_format=torch.contiguous_format),
            (torch.zeros(2, 3, *size_px),),
            input_names=["rgb"],
            output_names=["output"],
            dynamic_shapes=(free,),
            optimize=False,
            verbose=False,
            opset_version=18,
        )
    assert program is not None
    from onnxscript import optimizer

    optimizer.inline(program.model)
    optimizer.remove_unused_nodes(program.model)
    model: onnx.ModelProto = program.model_proto
    # The exporter notes source paths on everything.
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
    del model.graph.value_info[:]
    return model


def _halve(model: onnx.ModelProto) -> None:
    """Vectors stay float32: they are tiny, and a variance can underflow in half precision."""
    for tensor in model.graph.initializer:
        if (
            tensor.data_type == onnx.TensorProto.FLOAT
            and len(tensor.dims) > 1
            and np.prod(tensor.dims) > 16
            and not tensor.name.endswith(_STEP)
        ):
            name = tensor.name
            tensor.CopyFrom(
                numpy_helper.from_array(
                    numpy_helper.to_array(tensor).astype(np.float16), name + _HALF
                )
            )
            model.graph.node.insert(
                0, onnx.helper.make_node("Cast", [name + _HALF], [name], to=onnx.TensorProto.FLOAT)
            )


def _quarter(model: onnx.ModelProto) -> None:
    """Large matrices become bytes, with a scale for each row. A frozen transformer hardly notices."""
    for tensor in list(model.graph.initializer):
        if len(tensor.dims) == 2 and np.prod(tensor.dims) > _LARGE_MATRIX:
            name, values = tensor.name, numpy_helper.to_array(tensor)
            step = np.abs(values).max(axis=1, keepdims=True).clip(1e-12) / 127
            whole = np.round(values / step).astype(np.int8)
            tensor.CopyFrom(numpy_helper.from_array(whole, f"{name}.int8"))
            model.graph.initializer.append(numpy_helper.from_array(step, name + _STEP))
            for node in (
                onnx.helper.make_node("Mul", [f"{name}.whole", name + _STEP], [name]),
                onnx.helper.make_node(
                    "Cast", [f"{name}.int8"], [f"{name}.whole"], to=onnx.TensorProto.FLOAT
                ),
            ):
                model.graph.node.insert(0, node)


def write_second_reader(reader: nn.Module, window_px: int, folder: Path) -> None:
    model = to_onnx(_Finished(reader, "clover"), (window_px, window_px), None)
    _quarter(model)
    onnx.save(model, folder / SECOND_FILE)


def write_weights(network: nn.Module, card: Card, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    multiple_px = None if card.fixed_size_px else card.size_multiple_px
    model = to_onnx(_Finished(network, card.task), card.fixed_size_px or (256, 256), multiple_px)
    if card.task == "biomass":
        _quarter(model)
    _halve(model)
    onnx.save(model, folder / WEIGHTS_FILE)


def write_ranges(folder: Path, card: Card, pictures: Sequence[Array]) -> None:
    """`pictures` are of one size, and like those that the model will see."""
    if card.fixed_size_px:
        rows, columns = card.fixed_size_px
        pictures = [
            np.pad(each, [(0, rows), (0, columns), (0, 0)], "symmetric")[:rows, :columns]
            for each in pictures
        ]
    graph = read_graph(folder / WEIGHTS_FILE)
    graph.reshape([1, 3, *pictures[0].shape[:2]])
    fold_doublings(graph)
    ranges = measure_ranges(
        graph, (picture.transpose(2, 0, 1)[None] / np.float32(255) for picture in pictures)
    )
    (folder / RANGES_FILE).write_text(json.dumps(ranges, indent=0), encoding="utf-8")


def write_card(card: Card, folder: Path) -> None:
    (folder / CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """The tensors of an exported model, by their names in the torch network."""
    return {
        tensor.name.removeprefix(_PREFIX).removesuffix(_HALF): torch.tensor(
            numpy_helper.to_array(tensor)
        ).float()
        for tensor in onnx.load(path).graph.initializer
        if tensor.name.startswith(_PREFIX)
    }
