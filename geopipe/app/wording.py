"""Options and messages as the app spells them."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from typing import Any

from geopipe.core.errors import respelled
from geopipe.core.lists import as_tuple
from geopipe.measures.registry import kinds, quantity
from geopipe.options.declaring import Options

_LABELS = {
    "inputs": "Imagery",
    "gsd_mm": "Pixel size",
    "dsm": "Surface model",
    "dem": "Terrain model",
    "column": "What to follow",
    "cell": "Cell size",
    "measure": "What to map",
    "boundary": "Paddock file",
    "samples": "Table of cuts",
    "export": "Terminal",
    "preset": "Country's limits",
    "closed": "Closed period",
    "n_percent": "N in the product",
    "n_applied": "N so far this year",
    "redraw": "The zone",
    "not_spread": "It was not spread",
    "undo": "Take it out of the ledger",
}
_UNITS = {
    "KG_N_PER_HA": "kg N/ha",
    "METRES": "m",
    "X[,Y]": "mm",
    "CM": "cm",
    "M2": "m²",
    "PERCENT": "%",
    "SECONDS": "s",
    "DAYS": "days",
    "KG_PER_L": "kg/L",
    "KG_DM": "kg DM",
    "KG_DM_PER_HA": "kg DM/ha",
    "PLANTS_PER_M2": "plants/m²",
    "SEEDS_PER_M2": "seeds/m²",
}
_STEPS = {
    "map": "Map",
    "farm": "Paddocks",
    "review": "Check",
    "calibrate": "Cuts",
    "applied": "Record as spread",
}


def label(option: str) -> str:
    words = re.sub(r"_(cm|m2?)$", "", option).replace("_", " ").capitalize()
    return _LABELS.get(option) or re.sub(r"(?i)\b(crs|dm)\b", lambda found: found[0].upper(), words)


def measure(name: str) -> str:
    return quantity(leads[-1]).label if (leads := kinds()[name].leads) else name


def unit(declared_unit: str) -> str:
    return _UNITS.get(declared_unit, "")


def plain(text: str) -> str:
    text = re.sub(r"^`\w+`: (\w)", lambda found: found[1].upper(), text).replace(
        "Input should be", "It must be"
    )
    text = re.sub(r"If it was or will be, run .*", "Say so under “Rates” in that visit.", text)
    text = re.sub(r"a valid (number|integer).*", "a number, with a point for any decimals.", text)
    text = re.sub(r"`geopipe (\w+)[^`]*`", lambda found: f"“{_STEPS.get(found[1], 'Rates')}”", text)
    return respelled(
        text, lambda name, value: f"“{label(name)}”" + f" set to {value}" * bool(value)
    ).replace("`", "")


def command(verb: str, options: type[Options], values: Mapping[str, Any]) -> str:
    """That would do the same in this computer's terminal."""
    words = ["geopipe", verb]
    for name, declared in options.declared.items():
        flag = "-o" if name == "output" else f"--{name.replace('_', '-')}"
        for value in as_tuple(values.get(name, ()), splits=False):
            if declared.is_positional and name != "output":
                words.append(str(value))
            else:
                words += [flag] if value is True else [flag, str(value)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
