"""The summary's `withheld` as sentences, for the terminal and the report."""

from collections.abc import Callable, Mapping
from typing import Any

from geopipe.core.units import M2_PER_HA


def withheld_lines(summary: Mapping[str, Any], area: Callable[[float], str]) -> list[str]:
    """`area` words a number of hectares."""
    lines = []
    for name, found in summary.get("withheld", {}).items():
        for reason in dict.fromkeys([*found["photos"], *found["area_m2"]]):
            amounts = []
            if count := found["photos"].get(reason):
                amounts.append(f"{count} of {found['of_photos']} photos")
            if area_m2 := found["area_m2"].get(reason):
                amounts.append(area(area_m2 / M2_PER_HA))
            lines.append(f"No {name} estimate for {' and '.join(amounts)}: {reason}.")
    return lines
