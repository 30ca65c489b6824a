"""The tables that a farmer keeps up by hand."""

from pathlib import Path

from geopipe.core.errors import GeopipeError
from geopipe.core.tables import Aliases, Table, read_table


def read_log(path: Path, columns: Aliases) -> Table:
    """A spreadsheet offers to save in its own format, which would leave the new rows out."""
    for other in map(path.with_suffix, (".xlsx", ".xls", ".ods", ".numbers")):
        if other.exists() and other.stat().st_mtime >= path.stat().st_mtime:
            raise GeopipeError(
                f"{other} is newer than {path.name}, which is the one that counts. Save its rows into {path.name}, or move it away."
            )
    return read_table(path, columns, is_log=True)
