"""A clover reader on a frozen transformer.

On close photos it learns from simulated swards alone: its features tell sites apart, and with
weighed photos it learned those. At the air's pixel size, real photos help it.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from geopipe.core.classes import Sward
from geopipe.core.types import Array
from geopipe.inference.card import SecondReader
from geopipe.measures.clover.windows import enlarged, spread_windows
from geopipe_models import augment
from geopipe_models.lessons.lesson import Draw
from geopipe_models.loop import best_device, short_floats
from geopipe_models.network import Embedder, PatchReader
from geopipe_models.pseudo_labels import with_clover_share
from geopipe_models.recipe import ReaderTraining, Recipe
from geopipe_models.workspace import Workspace, digest
from geopipe_sim.sward import Picture

_HIDDEN = 256
_PATCHES_PER_STEP = 512
_BATCH = 10
Windows = Callable[[int], Iterable[tuple[Array, Array]]]
"""Given the side of a patch in pixels, gives windows, each with its patches' shares."""
_LEAST_DOUBT = 0.02  # so that hidden clover can be credited to a patch that shows none


def _example(
    rng: np.random.Generator, sward: Picture, window_px: int, patch_px: int
) -> tuple[Array, Array]:
    """A window, and its patches' shares. Clover's is of all leaf area, hidden leaves included."""
    view = augment.random_view(rng, sward.rgb.shape, window_px, 1)
    rgb = augment.warp_rgb(sward.rgb, view, window_px)
    covers = np.eye(len(Sward), dtype=np.float32)[sward.mask]
    shares = cv2.blur(covers, (patch_px, patch_px)).clip(0) + 1e-6
    if 0 < sward.clover_leaf_share < 1:
        shares = with_clover_share(shares, sward.clover_leaf_share, _LEAST_DOUBT)
    centres = slice(patch_px // 2, None, patch_px)
    return rgb, augment.warp_labels(shares, view, window_px)[centres, centres]


def _head(features: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(features, hidden), nn.GELU(), nn.Linear(hidden, len(Sward)))


def simulated_windows(
    swards: Sequence[Picture], reader: SecondReader, seed: int, patch_px: int
) -> Iterator[tuple[Array, Array]]:
    rng = np.random.default_rng(seed)
    return (_example(rng, sward, reader.input_px, patch_px) for sward in swards)


def drawn_windows(
    draws: Sequence[Draw], reader: SecondReader, seed: int, patch_px: int
) -> Iterator[tuple[Array, Array]]:
    """Without end. Unlabelled pixels belong to no class."""
    side = reader.input_px // patch_px
    for step in itertools.count():
        rng = np.random.default_rng([seed, step, 3])
        for pictures, masks in (draw(rng) for draw in draws):
            covers = (masks[:, None].cpu() == torch.arange(len(Sward)).view(-1, 1, 1)).float()
            shares = functional.adaptive_avg_pool2d(covers, side).permute(0, 2, 3, 1).numpy()
            rgbs = (pictures.permute(0, 2, 3, 1) * 255).round().byte().cpu().numpy()
            yield from zip((enlarged(rgb, reader.input_px) for rgb in rgbs), shares, strict=True)


def _patches(
    embedder: Embedder, windows: Windows, count: int, space: Workspace
) -> tuple[torch.Tensor, torch.Tensor]:
    """The features and the shares of every patch of the first `count` windows."""
    remaining = itertools.islice(windows(embedder.encoder.patch_embed.patch_size[0]), count)
    features, shares = [], []
    while batch := list(itertools.islice(remaining, _BATCH)):
        pictures, own = zip(*batch, strict=True)
        with torch.no_grad(), short_floats():
            features.append(
                embedder.patches(augment.as_batch(list(pictures))).half().cpu().flatten(0, 2)
            )
        shares.append(torch.from_numpy(np.stack(own)).flatten(0, 2))
        space.progress("Embedding", min(_BATCH * len(shares), count), count)
    return torch.cat(features), torch.cat(shares)


def _fitted_head(
    inputs: torch.Tensor, targets: torch.Tensor, steps: int
) -> dict[str, torch.Tensor]:
    head = _head(inputs.shape[1], _HIDDEN)
    sd, mean = torch.std_mean(inputs[::7].float(), dim=0)
    optimiser = torch.optim.AdamW(head.parameters(), 4e-3, weight_decay=0.2)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        chosen = torch.randint(len(inputs), (_PATCHES_PER_STEP,))
        optimiser.zero_grad()
        functional.cross_entropy(head((inputs[chosen] - mean) / sd), targets[chosen]).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        decay.step()
    weight, bias = head[0].parameters()
    with torch.no_grad():  # the first layer takes over the standardising
        weight.div_(sd)
        bias.sub_(weight @ mean)
    return head.state_dict()


def _side_by_side(heads: list[dict[str, torch.Tensor]]) -> dict[str, Array]:
    """One wide head that gives the mean of their logits."""
    each = {name: [head[name].numpy() for head in heads] for name in heads[0]}
    return {
        "0.weight": np.vstack(each["0.weight"]),
        "0.bias": np.hstack(each["0.bias"]),
        "2.weight": np.hstack(each["2.weight"]) / len(heads),
        "2.bias": np.mean(each["2.bias"], axis=0),
    }


def train_reader(
    settings: SecondReader,
    training: ReaderTraining,
    windows: Windows,
    windows_key: str,
    recipe: Recipe,
    space: Workspace,
) -> PatchReader:
    """`windows_key` is a digest of all that decides the windows."""
    torch.manual_seed(recipe.seed)
    embedder = Embedder(
        settings.encoder, (settings.input_px,) * 2, recipe.pretrained, settings.layers
    ).to(best_device())

    def fitted() -> dict[str, Array]:
        patches = _patches(embedder, windows, training.pictures, space)
        return _side_by_side(
            [_fitted_head(*patches, training.steps) for _ in range(training.heads)]
        )

    shape = settings.model_dump(include={"encoder", "layers", "window_px", "enlarged_px"})
    key = digest(shape, training, recipe.pretrained, recipe.seed, windows_key)
    weights = space.remember("readers", key, fitted)
    head = _head(embedder.encoder.num_features, _HIDDEN * training.heads)
    head.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    with torch.no_grad():
        for parameter in head[-1].parameters():
            parameter.mul_(recipe.sharpening)
    return PatchReader(embedder, head).eval()


def reader_shares(reader: PatchReader, rgb: Array) -> Array:
    """(row, column, class) over a whole picture."""
    window_px = reader.embedder.encoder.patch_embed.img_size[0]
    rows, columns = rgb.shape[:2]
    rgb = np.pad(
        rgb, [(0, max(window_px - rows, 0)), (0, max(window_px - columns, 0)), (0, 0)], "symmetric"
    )
    total = np.zeros((*rgb.shape[:2], len(Sward)), np.float32)
    for window in spread_windows(rgb.shape, window_px, most=None):
        with torch.no_grad(), short_floats():
            logits = reader.to(best_device())(augment.as_batch([rgb[window]]))
        shares = logits[0].float().softmax(dim=0).permute(1, 2, 0).contiguous().cpu().numpy()
        total[window] += cv2.resize(shares, (window_px, window_px))
    return np.asarray(total / total.sum(axis=-1, keepdims=True))[:rows, :columns]
