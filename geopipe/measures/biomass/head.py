"""Dry matter from a quadrat's embedding, and from its NDVI and height where they are known."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from geopipe.core.errors import UnreadableFileError
from geopipe.core.types import Array

PARTS = ("clover", "grass", "dead")
READING_SETS = ((), ("ndvi",), ("height_cm",), ("ndvi", "height_cm"))
"""The head has one set of weights for each."""

_CURVATURE_WEIGHT = 0.8
_READING_WEIGHT = 0.65
_HEIGHT_RANGE_CM = (1.0, 70.0)  # as in training; the terms below do not extrapolate well


def reading_terms(readings: Mapping[str, Array]) -> list[Array]:
    """Terms of about zero mean and unit spread. NDVI saturates, and tall swards are airy."""
    terms = []
    if "ndvi" in readings:
        ndvi = np.clip(readings["ndvi"], 0, 0.95)
        terms += [(ndvi - 0.65) / 0.15, (ndvi**3 - 0.32) / 0.18]
    if "height_cm" in readings:
        height_cm = np.clip(readings["height_cm"], *_HEIGHT_RANGE_CM)
        terms += [(np.log(height_cm) - 1.55) / 0.85, (np.log(height_cm) ** 2 - 3.1) / 3.5]
        if "ndvi" in readings:
            terms += [(height_cm / (height_cm + 8) * ndvi - 0.27) / 0.16]
    return terms


def root_targets(parts_kg_ha: Array) -> Array:
    """What is regressed: square roots of the three parts, of all green, and of the total."""
    green, total = parts_kg_ha[:, :2].sum(axis=1), parts_kg_ha.sum(axis=1)
    return np.asarray(np.sqrt(np.column_stack([parts_kg_ha, green, total])))


def parts_from_roots(roots: Array) -> Array:
    """The total is predicted best, so the parts are shares of it: never negative, always adding up."""
    clover, grass, dead, green, total = (np.maximum(roots, 0.3) ** 2).T
    total = (2 * total + green + dead) / 3
    green = total * green / (green + dead)
    clover = green * clover / (clover + grass)
    return np.column_stack([clover, green - clover, total - green])


@dataclass(frozen=True)
class MassHead:
    """Ridge regression on the embedding, and on products of its main components."""

    centre: Array
    scale: Array
    components: Array
    familiar_distance: Array
    """Embeddings further than this from the training photos get no estimate."""
    weights: Array
    """(reading set, feature, target). Shorter feature vectors use the first rows."""

    def standard(self, embeddings: Array) -> Array:
        return np.asarray((embeddings - self.centre) / self.scale)

    def features(self, embeddings: Array, readings: Mapping[str, Array]) -> Array:
        standard = self.standard(embeddings)
        main = standard @ self.components.T
        products = (main[:, :, None] * main[:, None, :]).reshape(len(main), -1)
        terms = [_READING_WEIGHT * term for term in reading_terms(readings)]
        # A large constant, so that the ridge hardly shrinks the mean.
        return np.column_stack(
            [np.full(len(main), 30.0), standard, _CURVATURE_WEIGHT * products, *terms]
        )

    def distance(self, embeddings: Array) -> Array:
        """How much of each embedding lies outside the directions in which pasture varies."""
        standard = self.standard(embeddings)
        return np.asarray(
            np.linalg.norm(standard - standard @ self.components.T @ self.components, axis=1)
        )

    def roots(self, embeddings: Array, readings: Mapping[str, Array]) -> Array:
        features = self.features(embeddings, readings)
        known = tuple(name for name in READING_SETS[-1] if name in readings)
        return np.asarray(features @ self.weights[READING_SETS.index(known), : features.shape[1]])

    def save(self, path: Path) -> None:
        arrays = {name: np.asarray(value, np.float32) for name, value in vars(self).items()}
        np.savez(path, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> MassHead:
        try:
            with np.load(path, allow_pickle=False) as arrays:
                return cls(
                    **{field.name: arrays[field.name].astype(float) for field in fields(cls)}
                )
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise UnreadableFileError(
                f"{path} is missing or damaged. Copy the whole model folder."
            ) from error
