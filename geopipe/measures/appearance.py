"""How the ground looks in an orthomosaic too coarse for a model: covariates for interpolation."""

from dataclasses import dataclass

import cv2
import numpy as np

from geopipe.core.types import Array
from geopipe.imagery.pixels import Pixels
from geopipe.measures.vegetation import Vegetation


@dataclass(frozen=True)
class Appearance(Vegetation):
    name = "appearance"
    reads_canopy_apart = False

    @property
    def _grounds(self) -> dict[str, str]:
        own = ("brightness", "blueness", "texture") * self.has_colour
        return super()._grounds | dict.fromkeys(own, "observed_m2")

    def _planes(self, pixels: Pixels) -> dict[str, Array]:
        planes = super()._planes(pixels)
        if self.has_colour:
            _, green, blue = (band.astype(np.float32) + 1 for band in cv2.split(pixels.colour))
            texture = np.abs(cv2.Laplacian(green, -1)) / green
            planes |= {"brightness": green, "blueness": blue / green, "texture": texture}
        return planes
