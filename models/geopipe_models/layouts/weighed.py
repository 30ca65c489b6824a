"""Photos with their weighed masses: the CSIRO and GrassClover layouts, or a user's own table."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.places import IMAGE_COLUMN
from geopipe.core.tables import Table, match_file_names, read_table
from geopipe.imagery.photo_tables import READING_COLUMNS, read_readings
from geopipe.measures.biomass.cuts import MASS_COLUMNS, cutting_height_cm, read_masses
from geopipe.measures.clover.samples import SHARE_COLUMNS, read_share
from geopipe_models.example import Example, photo_example
from geopipe_models.layouts.files import pictures_in

_COLUMNS = (
    IMAGE_COLUMN
    | MASS_COLUMNS
    | SHARE_COLUMNS
    | READING_COLUMNS
    | {
        "image": ("image_path", "image_name", *IMAGE_COLUMN["image"]),
        "target_name": (),
        "target": (),
        "species": (),
        "group": ("trip", "fold"),
        "site": ("state", "farm"),
        "date": ("sampling_date",),
        "visit": (),
    }
)
_TRIP_GAP = pd.Timedelta(days=7)


def _one_row_a_photo(table: Table) -> Table:
    """CSIRO's train.csv has a row for each photo and target."""
    if "target_name" not in table:
        return table
    table.require("target")
    targets = table.cells.drop_duplicates(["image", "target_name"]).pivot(
        index="image", columns="target_name", values="target"
    )
    rows = table.cells.drop_duplicates("image").drop(columns=["target_name", "target"])
    return replace(table, cells=rows.join(targets.fillna(""), on="image"))


def _groups(table: Table) -> pd.Series[str]:
    """A trip is one site's visits within a week of each other."""
    cells = table.cells
    if "group" in table:
        return cells["group"]
    if "date" not in table and "visit" in table:
        table = replace(
            table,
            cells=cells.assign(date=cells["visit"].str.extract(r"(\d{4}-\d\d-\d\d)")[0].fillna("")),
        )
    if "date" not in table:
        return cells.get("site", cells["image"])
    visits = pd.DataFrame({"site": cells.get("site", ""), "date": table.times("date")}).sort_values(
        ["site", "date"]
    )
    starts = (visits["site"] != visits["site"].shift()) | (visits["date"].diff() > _TRIP_GAP)
    names = (
        visits["site"] + " " + visits["date"].dt.strftime("%Y-%m-%d").fillna("undated")
    ).str.strip()
    return names.where(starts).ffill().reindex(cells.index)


def read_weighed_table(path: Path) -> tuple[Table, pd.DataFrame]:
    """The table, and its masses, readings and `group`."""
    table = read_table(path, _COLUMNS)
    table.require("image")
    table = _one_row_a_photo(table)
    masses = read_share(table).combine_first(read_masses(table)).dropna(axis=1, how="all")
    if masses.columns.empty:
        raise GeopipeError(
            f"{path} holds no masses. Add a column such as clover_fraction or dm_total_kg_ha."
        )
    return table, masses.join(read_readings(table)).assign(group=_groups(table))


def read_weighed(path: Path, gsd_mm: tuple[float, float] | None) -> list[Example]:
    table, values = read_weighed_table(path)
    pictures = {str(picture): picture for picture in pictures_in(path.parent)}
    names = match_file_names(table, "image", pictures)
    table.refuse(names.isna(), "image", f"which is not in {path.parent}")
    height_cm = (
        cutting_height_cm(table, None) if any(name.startswith("dm_") for name in values) else None
    )
    is_lucerne = table.cells.get("species", pd.Series("", values.index)).str.contains(
        "lucerne|alfalfa", case=False
    )
    examples = []
    for line, row in values.to_dict("index").items():
        group = row.pop("group")
        known = {str(name): value for name, value in row.items() if pd.notna(value)}
        readings = {name: known.pop(name) for name in READING_COLUMNS if name in known}
        example = photo_example(pictures[names.at[line]], gsd_mm)
        examples.append(
            replace(
                example,
                group=group,
                weighed=known,
                readings=readings,
                cutting_height_cm=height_cm,
                is_lucerne=is_lucerne.at[line],
            )
        )
    return examples
