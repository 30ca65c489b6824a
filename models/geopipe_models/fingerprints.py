"""Recognise a picture that a model was trained on, even renamed, resized or compressed again."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe_models.example import Example

_BYTES = 16
_MOST_DIFFERENT_BITS = 14  # of 128; unrelated pictures differ in about half


def _fingerprint(example: Example) -> Array:
    small = cv2.resize(
        example.read()[..., 1].astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA
    )
    return np.packbits(cv2.dct(small)[1:9, 1:17].ravel() > 0)


def _decoded(seen: str) -> Array:
    return np.frombuffer(base64.b64decode(seen), np.uint8).reshape(-1, _BYTES)


def with_pictures(seen: str, examples: Sequence[Example]) -> str:
    """A card's `seen`, with these added."""
    every = np.vstack([_decoded(seen), *map(_fingerprint, examples)])
    return base64.b64encode(np.unique(every, axis=0).tobytes()).decode()


def already_seen(seen: str, examples: Sequence[Example]) -> list[Example]:
    known = _decoded(seen)
    return [
        example
        for example in (examples if len(known) else ())
        if np.bitwise_count(known ^ _fingerprint(example)).sum(axis=1).min() <= _MOST_DIFFERENT_BITS
    ]
