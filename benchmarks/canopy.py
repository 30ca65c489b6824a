"""How well canopy cover matches real masks: python benchmarks/canopy.py."""

import numpy as np
from PIL import Image

from geopipe.measures.canopy import green_plants
from harness import DATA, table

GAINS = (1, 0.4, 1.4)


def found(path, gain):
    return green_plants(
        (gain * np.asarray(Image.open(path).convert("RGB"), float)).clip(0, 255).astype(np.uint8)
    )


def iou(paths, gain):
    both = either = 0
    for path in paths:
        true = np.asarray(Image.open(path.parents[1] / "masks" / f"{path.stem}.png")) > 0
        plants = found(path, gain)
        both, either = both + (true & plants).sum(), either + (true | plants).sum()
    return both / either


def images(folder):
    return sorted(path for path in (DATA / folder).iterdir() if path.suffix in (".jpg", ".png"))


if __name__ == "__main__":
    cart = images("stands/soybean_cart/images")
    masked = {
        "cart frames that did not set the rule": [path for path in cart if path not in cart[::3]],
        "those, less one whose mask calls all its straw a plant": [
            path for path in cart if path not in (*cart[::3], cart[5])
        ],
        "canola rosettes": images("stands/canola_rosettes/images"),
        "rice, weeds unlabelled": images("stands/rice/images"),
    }
    rows = [
        (f"IoU, {name}", *(iou(paths, gain) for gain in GAINS)) for name, paths in masked.items()
    ]
    rows += [
        (
            f"Cover, {folder}",
            *(np.mean([found(path, gain).mean() for path in images(folder)]) for gain in GAINS),
        )
        for folder in ("air/docks/test/images", "soil")
    ]
    table(("Exposure", *GAINS), rows)
