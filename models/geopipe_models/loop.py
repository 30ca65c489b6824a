"""One seeded, resumable training loop for every network."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from geopipe.core.progress import Progress
from geopipe_models.recipe import Stage

StepLoss = Callable[[nn.Module, np.random.Generator], torch.Tensor]
"""Draws a batch from the generator and returns the network's loss on it."""

_CHECKPOINT_EVERY_S = 30.0
_WARM_UP_SHARE = 0.04


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def short_floats() -> torch.autocast:
    """bfloat16 where the hardware has it, which is up to twice as fast."""
    kind = best_device().type
    has_it = torch.cuda.is_bf16_supported if kind == "cuda" else torch.cpu._is_avx512_bf16_supported
    return torch.autocast(kind, torch.bfloat16, enabled=has_it())


def _save(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, step: int) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    tensors["step"] = torch.tensor(step)
    partial = path.with_suffix(".partial")
    save_file({name: value.contiguous() for name, value in tensors.items()}, partial)
    partial.replace(path)


def _restore(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    tensors = load_file(path)
    step = int(tensors.pop("step"))
    saved = optimiser.state_dict()
    parameters = optimiser.param_groups[0]["params"]
    weights = {}
    for key, value in tensors.items():
        owner, name = key.split("/", 1)
        if owner == "network":
            weights[name] = value
        else:
            index, name = name.split("/")
            if value.ndim:  # the fused optimiser needs its state in the parameter's memory layout
                value = torch.empty_like(parameters[int(index)]).copy_(value)
            saved["state"].setdefault(int(index), {})[name] = value
    network.load_state_dict(weights)
    optimiser.load_state_dict(saved)
    return step


def fit(
    network: nn.Module,
    step_loss: StepLoss,
    stage: Stage,
    seed: int,
    checkpoint: Path,
    progress: Progress,
) -> None:
    """Train in place. Batches depend only on the seed and step, so a resumed run ends the same."""
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    network.train()
    if stage.freeze_normalisation:
        for module in network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    first_step = _restore(checkpoint, network, optimiser) if checkpoint.exists() else 0
    saved_at = time.monotonic()
    try:
        for step in range(first_step, stage.steps):
            done = (step + 0.5) / stage.steps
            decay = min(done / _WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
            optimiser.param_groups[0]["lr"] = stage.learning_rate * decay
            optimiser.zero_grad()
            with short_floats():
                loss = step_loss(network, np.random.default_rng([seed, step]))
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimiser.step()
            if time.monotonic() - saved_at > _CHECKPOINT_EVERY_S or step + 1 == stage.steps:
                _save(checkpoint, network, optimiser, step + 1)
                saved_at = time.monotonic()
            progress("Training", step + 1, stage.steps)
    finally:
        network.cpu().eval()
