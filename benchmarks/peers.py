"""geopipe beside GeoDeep, geoai and TorchGeo: whole processes, one file, one network.

pip install ".[train]" -r benchmarks/peers.txt
python benchmarks/peers.py [SIDE_PX...]
"""

import json
import os
import sys
import time

import onnx
import rasterio
import timm
import torch

from geopipe.inference.loading import load_model
from geopipe_models.export import to_onnx
from harness import HERE, WORK, command, fresh, repeated, table, timed
from run_peer import OVERLAP, TILE, torch_network

SIDES_PX = (8128, 16_192)
GEOAI_BYTES_PER_PX = 145


def write_float_model(path):
    """The shipped clover network in float32, with the metadata that GeoDeep and `--model` read."""
    model = to_onnx(torch_network(), (TILE, TILE), None)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    card = load_model("clover").card
    metadata = {
        "model_type": "Segmentor",
        "resolution": 100 * card.gsd_m,
        "tiles_overlap": 100 * OVERLAP / TILE,
        "seg_thresh": -1e9,
        "seg_small_segment": 0,
        "class_names": dict(enumerate(card.classes)),
    }
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.save(model, path)


def classes(path, side_px):
    with rasterio.open(path) as mask:
        return mask.read(1, out_shape=(side_px // 2, side_px // 2))[
            OVERLAP:-OVERLAP, OVERLAP:-OVERLAP
        ]


def vgg16_mpx_s():
    """FCN-8s's trunk alone, so an upper bound on its speed."""
    trunk = (
        timm.create_model("vgg16", features_only=True).eval().to(memory_format=torch.channels_last)
    )
    tile = torch.rand(1, 3, TILE, TILE)
    with torch.inference_mode():
        trunk(tile)
        started = time.perf_counter()
        for _ in range(4):
            trunk(tile)
    return 4 * TILE**2 / 1e6 / (time.perf_counter() - started)


def main(side_px):
    ortho = repeated(f"clover-{side_px}", "clover", side_px)
    write_float_model(WORK / "float.onnx")
    ours = {
        "geopipe, shipped model": ("--measure", "clover"),
        "geopipe, shipped model, with --masks": ("--measure", "clover", "--masks"),
        "geopipe, float ONNX through --model": ("--model", WORK / "float.onnx"),
        "geopipe, float ONNX, with --masks": ("--model", WORK / "float.onnx", "--masks"),
    }
    runs, masks = {}, {}
    for number, (name, options) in enumerate(ours.items()):
        runs[name] = command("map", ortho, "-o", fresh(f"ours-{number}"), *options)
        masks[name] = next((WORK / f"ours-{number}").glob("masks/*.tif"), None)
    for name in ("geodeep", "geoai", "torchgeo"):
        needed_bytes = GEOAI_BYTES_PER_PX * side_px**2 * (name == "geoai")
        if needed_bytes > os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"):
            print(f"{name} did not run: it would need about {needed_bytes / 1e9:.0f} GB.")
            continue
        try:
            runs[name] = timed(
                sys.executable,
                HERE / "run_peer.py",
                name,
                ortho,
                WORK / "float",
                WORK / f"{name}.tif",
            )
            masks[name] = WORK / f"{name}.tif"
        except RuntimeError as error:
            print(f"{name} did not run: {error}")
    command(
        "map",
        ortho,
        "-o",
        fresh("exact"),
        "--measure",
        "clover",
        "--masks",
        "--precision",
        "float32",
    )
    exact = classes(WORK / "exact" / "masks" / "clover_classes.tif", side_px)
    mpx, shipped_s = side_px**2 / 1e6, runs["geopipe, shipped model"].seconds
    rows = [
        (
            name,
            run.seconds,
            mpx / run.seconds,
            run.seconds / shipped_s,
            round(run.peak_mb),
            f"{(classes(masks[name], side_px) == exact).mean():.1%}" if masks[name] else "",
        )
        for name, run in runs.items()
    ]
    table(
        (
            f"{mpx:.0f} Mpx",
            "Seconds",
            "Mpx/s",
            "Time over the first",
            "Peak MB",
            "Agrees with float32",
        ),
        rows,
    )
    trunk = vgg16_mpx_s()
    print(
        f"FCN-8s's VGG-16 trunk alone: {trunk:.3g} Mpx/s; the whole geopipe command is {mpx / shipped_s / trunk:.0f}x that."
    )


if __name__ == "__main__":
    for side in sys.argv[1:] or SIDES_PX:
        main(int(side))
