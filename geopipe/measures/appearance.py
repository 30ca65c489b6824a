"""How the ground looks in an orthomosaic too coarse for a model: covariates for interpolation."""

from dataclasses import dataclass

import cv2
import numpy as np

from geopipe.imagery.pixels import Pixels
from geopipe.measures.findings import Core, Reading
from geopipe.measures.vegetation import Vegetation


@dataclass(frozen=True)
class Appearance(Vegetation):
    name = "appearance"

    @property
    def _colour_columns(self) -> tuple[str, ...]:
        return super()._colour_columns + ("brightness", "blueness", "texture") * self.has_colour

    def observe(self, pixels: Pixels, core: Core) -> Reading:
        planes = super().observe(pixels, core).planes
        if self.has_colour:
            _, green, blue = (
                band.astype(np.float32) + 1 for band in cv2.split(pixels.colour[core])
            )
            extra = [green, blue / green, np.abs(cv2.Laplacian(green, -1)) / green]
            after = 1 + len(super()._colour_columns)
            planes[after:after] = [plane * planes[0] for plane in extra]
        return Reading(planes)
