"""Clover's share, as users tabulate it."""

import pandas as pd

from geopipe.core.tables import Table

SHARE_COLUMNS = {
    "clover_fraction": ("dry_clover_fraction", "clover_share"),
    "clover_percent": (
        "clover_pct",
        "clover_dm_pct",
        "clover_fraction_pct",
        "clover_green_pct",
        "clover_green_dm_pct",
        "clover_dry_matter_pct",
        "clover_share_pct",
        "clover_content_pct",
        "white_clover_pct",
    ),
}


def read_share(table: Table) -> pd.DataFrame:
    """With a `clover_fraction`, if the table gives one."""
    values = pd.DataFrame(index=table.cells.index)
    if "clover_fraction" in table:
        values["clover_fraction"] = table.numbers("clover_fraction", 0, 1)
    elif "clover_percent" in table:
        percent = table.numbers("clover_percent", 0, 100)
        if percent.max() < 1 and not table.cells["clover_percent"].str.endswith("%").any():
            table.refuse(
                percent > 0,
                "clover_percent",
                "and none reaches 1, so these look like fractions; head them clover_fraction, or write % after each",
            )
        values["clover_fraction"] = percent / 100
    return values
