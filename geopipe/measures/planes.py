"""From a network's output to planes, and from sums to ratios."""

import functools
from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd

from geopipe.core.classes import UNLABELLED
from geopipe.core.types import Array
from geopipe.measures.findings import Core


def at_stride(core: Core, stride: int) -> Core:
    rows, columns = (slice(span.start // stride, -(-span.stop // stride)) for span in core)
    return rows, columns


def where_seen(valid: Array, planes: Sequence[Array]) -> list[Array]:
    """The share of each of their pixels that was seen, then each plane weighted by it."""
    if valid.all():
        return [np.ones((1, 1), np.float32), *planes]
    seen: Array = valid.astype(np.float32)
    if planes:
        seen = cv2.resize(seen, planes[0].shape[::-1], interpolation=cv2.INTER_AREA)
    return [seen, *(plane * seen for plane in planes)]


def winners(scores: Array) -> list[Array]:
    """Where each class has the best score. Many times faster than argmax across the first axis."""
    best = functools.reduce(cv2.max, scores)
    wins, is_won = [], np.zeros(best.shape, bool)
    for score in scores:
        wins.append((score == best) > is_won)
        is_won |= wins[-1]
    return wins


def class_mask(wins: Sequence[Array], seen: Array) -> Array:
    classes = sum(np.uint8(index) * is_winner for index, is_winner in enumerate(wins))
    return np.where(seen > 0.5, classes, np.uint8(UNLABELLED))


def ratio(top: pd.Series[float], bottom: pd.Series[float]) -> pd.Series[float]:
    """Null, never zero, where nothing was seen."""
    return top / bottom.where(bottom > 0)
