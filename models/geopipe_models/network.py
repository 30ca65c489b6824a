"""The networks. Each takes RGB in 0-1, and normalises it itself."""

from collections.abc import Mapping
from typing import Any

import segmentation_models_pytorch as smp
import timm
import torch
from torch import nn

from geopipe.inference.card import IMAGENET_MEAN, IMAGENET_STD, Architecture

_NEW_OUTPUT_LOGIT = -3.0


class _Normalising(nn.Module):
    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(1, 3, 1, 1))

    def normalised(self, rgb: torch.Tensor) -> torch.Tensor:
        return (rgb - self.mean) / self.std


class Embedder(_Normalising):
    """A frozen timm encoder. With `size_px` None, a transformer takes pictures of any size."""

    def __init__(
        self,
        encoder: str,
        size_px: tuple[int, int] | None,
        pretrained: bool,
        layers: int | None = None,
    ) -> None:
        super().__init__()
        sizing: dict[str, Any] = {"img_size": size_px} if size_px else {"dynamic_img_size": True}
        made: Any = timm.create_model(
            encoder, pretrained, num_classes=0, **sizing if "vit_" in encoder else {}
        )
        if layers:
            del made.blocks[layers:]
        self.encoder = made
        self.eval()

    def forward(self, rgb: torch.Tensor) -> torch.Tensor:
        embedding: torch.Tensor = self.encoder(self.normalised(rgb))
        return embedding

    def patches(self, rgb: torch.Tensor) -> torch.Tensor:
        """(picture, row, column, feature)."""
        tokens: torch.Tensor = self.encoder.forward_intermediates(
            self.normalised(rgb), 1, norm=True, intermediates_only=True
        )[0]
        return tokens.permute(0, 2, 3, 1)


class PatchReader(nn.Module):
    """Class logits for each patch of a window, from a frozen transformer and a small head."""

    def __init__(self, embedder: Embedder, head: nn.Module) -> None:
        super().__init__()
        self.embedder, self.head = embedder, head

    def forward(self, rgb: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.embedder.patches(rgb))
        return logits.permute(0, 3, 1, 2)


def _published_weights(encoder: str) -> str | bool:
    return encoder.startswith("tu-") or "imagenet"


class DenseNetwork(_Normalising):
    """A U-Net without its last, finest stages, which cost much and add little to a share."""

    def __init__(self, architecture: Architecture, outputs: int, pretrained: bool) -> None:
        super().__init__()
        widths = list(architecture.decoder_channels)
        unused = architecture.depth - len(widths)
        self.unet = smp.Unet(
            architecture.encoder,
            encoder_depth=architecture.depth,
            encoder_weights=_published_weights(architecture.encoder) if pretrained else None,
            decoder_channels=widths + widths[-1:] * unused,
            classes=outputs,
            **{"strict_img_size": False} if "swin" in architecture.encoder else {},
        )
        self.unet.decoder.blocks = self.unet.decoder.blocks[: len(widths)]
        for stage, count in enumerate(architecture.blocks, start=1):
            del getattr(self.unet.encoder.model, f"layer{stage}")[count:]

    def forward(self, rgb: torch.Tensor) -> torch.Tensor:
        features = self.unet.encoder(self.normalised(rgb))
        logits: torch.Tensor = self.unet.segmentation_head(self.unet.decoder(features))
        return logits.float()

    @torch.no_grad()
    def sharpen(self, factor: float) -> None:
        for parameter in self.unet.segmentation_head.parameters():
            parameter.mul_(factor)

    def take_weights(self, weights: Mapping[str, torch.Tensor]) -> None:
        """Load trained weights. An output that they lack starts out as very unlikely."""
        own = self.state_dict()
        for name, value in own.items():
            given = weights.get(name, value)  # stages that the output never reaches are not stored
            if given.shape != value.shape:
                value.fill_(_NEW_OUTPUT_LOGIT if value.ndim == 1 else 0)
                value[: len(given)] = given
            else:
                value.copy_(given)
