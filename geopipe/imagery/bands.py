"""Which band is which, and how their values become colour."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.tables import plain_name
from geopipe.core.types import Array

COLOURS = ("red", "green", "blue")
READY_INDICES = ("ndvi", "ndre", "index")
"""What a band may hold in place of a colour. The last is any other index."""
ELEVATIONS = ("surface_m", "ground_m")
_SPELLINGS = {
    "rededge": ("re", "reg"),
    "red": ("r",),
    "green": ("g", "gre"),
    "blue": ("b",),
    "nir": ("nearinfrared", "nearir"),
    "ndvi": (),
    "ndre": (),
    "index": (),
    "alpha": ("a", "mask"),
    "other": ("skip", "none", "thermal", "lwir", "pan", "panchro", "panchromatic"),
}
_ROLES = {spelling: role for role, others in _SPELLINGS.items() for spelling in (role, *others)}
_BAND_IN_FILE_NAME = re.compile(
    r"(.*?)[ _.-]?(?<![a-z])(red[ _-]?edge|red|green|blue|nir)", re.IGNORECASE
)
_WAVELENGTHS_NM = {
    "blue": (445, 515),
    "green": (535, 590),
    "red": (630, 690),
    "rededge": (700, 755),
    "nir": (770, 960),
}
_GAMMA = 2.2


def parse_bands(names: Sequence[str]) -> tuple[str, ...]:
    roles = tuple(_ROLES.get(plain_name(name), "") for name in names)
    if "" in roles:
        raise GeopipeError(
            f"'{names[roles.index('')]}' is not a band. Use {', '.join(_SPELLINGS)}."
        )
    if repeated := [role for role in roles if role != "other" and roles.count(role) > 1]:
        raise GeopipeError(
            f"`bands` names {repeated[0]} twice. Name each band once, or call it 'other'."
        )
    return roles


def band_in_name(path: str) -> tuple[str, str] | None:
    """(mosaic, band) of a one-band file such as `field_reflectance_red edge.tif`."""
    match = _BAND_IN_FILE_NAME.fullmatch(PurePath(path).stem)
    return (
        (str(PurePath(path).parent / f"{match[1]}*"), _ROLES[plain_name(match[2])])
        if match
        else None
    )


def index_in_name(path: str) -> str:
    """The role of a lone band in a file such as `field_index_ndvi.tif`."""
    words = set(re.findall("[a-z]+", PurePath(path).stem.casefold())) & set(READY_INDICES)
    return next((name for name in READY_INDICES if name in words), "other")


def described_role(description: str | None, tags: Mapping[str, str], flag: str) -> str:
    """A band's role by its name or its wavelength, as in `Band 4 (NIR 842 nm)`; else `other`."""
    tags = {plain_name(key): value for key, value in tags.items()}
    texts = [description or "", tags.get("bandname", ""), tags.get("name", "")]
    for text in texts:
        letters = re.sub(r"band|reflectance|channel|\d+\s*(nm)?", "", text.casefold())
        if role := _ROLES.get(plain_name(letters)):
            return role
    stated = (
        tags.get(key, "") for key in ("wavelength", "centralwavelength", "centralwavelengthum")
    )
    for text in (*stated, *texts):
        if match := re.search(r"(?<![\d.])(0\.\d+|\d{3}(\.\d+)?)(?!\d)", text):
            nm = float(match[1]) * (1000 if float(match[1]) < 1 else 1)
            return next(
                (role for role, (low, high) in _WAVELENGTHS_NM.items() if low <= nm < high), "other"
            )
    return flag if flag in ("nir", "rededge") else "other"


def _ends_in_alpha(flags: Sequence[str], sample: Array) -> bool:
    """Alpha is nearly two-valued, at zero and full scale. Its flag may be missing, or on NIR."""
    last = sample[..., -1]
    full = last.max()
    two_valued = np.mean((last == 0) | (last == full))
    if flags[-1] == "alpha":
        return bool(two_valued > 0.3)
    return bool(len(flags) not in (1, 3) and full in (0, 1, 255, 65535) and two_valued > 0.9)


def band_roles(
    described: Sequence[str],
    flags: Sequence[str],
    sample: Array,
    given: tuple[str, ...] | None,
) -> tuple[str, ...]:
    """Each band's role, or `unknown` where neither the user nor the file says."""
    if given and len(given) == len(flags):
        return given
    alpha = ("alpha",) * _ends_in_alpha(flags, sample)
    count = len(flags) - len(alpha)
    if given and len(given) == count:
        return given + alpha
    is_flagged = set(flags[:3]) == set(COLOURS)
    named = list(described[:count])
    if is_flagged and named[:3] == ["other"] * 3 and {"nir", "rededge"} & set(flags):
        named[:3] = flags[:3]
    if (
        "red" in named
        or (len(named) == 1 and named[0] in READY_INDICES)
        or "nir" in named[:3]
        or "rededge" in named[:3]
    ):
        # Of two bands of one colour, as on ten-band cameras, the first is used.
        return (
            *(role if role not in named[:index] else "other" for index, role in enumerate(named)),
            *alpha,
        )
    if count == 3:
        return (tuple(flags[:3]) if is_flagged else COLOURS) + alpha
    # Multispectral files are flagged red, green, blue whatever they hold; 8-bit ones are colour.
    if count == 4 and sample.dtype == np.uint8 and is_flagged:
        return (*flags[:3], "other", *alpha)
    return ("unknown",) * count + alpha


@dataclass(frozen=True)
class Exposure:
    """One tone curve for a whole file: stretching each block apart would leave seams."""

    white: float = 255.0
    linear: bool = False

    @classmethod
    def of(cls, colours: Array, multispectral: bool, bits: int | None = None) -> Exposure:
        """From valid samples of the colour bands and any stated `bits`; a file's type does not give its scale."""
        if colours.dtype == np.uint8 or colours.size == 0:
            return cls()
        middle, bright = np.percentile(colours, [50, 99.9])
        full_scale = 1.0 if bright <= 2 else 255.0 if bright <= 260 else 65535.0
        full_scale = 2.0**bits - 1 if bits else full_scale
        if not multispectral and (bits or full_scale == 255 or bright > full_scale / 2):
            return cls(full_scale)
        return cls(
            white=float(max(middle, 1e-6) / 0.18), linear=True
        )  # mid-grey, as a camera would

    def to_bytes(self, values: Array) -> Array:
        if values.dtype == np.uint8:
            return values
        share = (values / np.float32(self.white)).clip(0, 1)
        return np.asarray((share ** (1 / _GAMMA) if self.linear else share) * 255 + 0.5, np.uint8)
