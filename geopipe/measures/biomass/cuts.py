"""Cut and weighed quadrats and plate-meter readings, as users tabulate them."""

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.tables import Table
from geopipe.inference.card import QUADRAT_M
from geopipe.options.mapping import SampleSettings

_PARTS = ("clover", "grass", "dead", "green", "total")
_CSIRO_GRAMS = ("Dry_Clover_g", "Dry_Green_g", "Dry_Dead_g", "GDM_g", "Dry_Total_g")
MASS_COLUMNS = {
    **{f"dm_{part}_kg_ha": (f"{part}_kg_ha", f"{part}_kg_dm_ha") for part in _PARTS},
    "dm_total_kg_ha": (
        "total_kg_ha",
        "total_kg_dm_ha",
        "dm_kg_ha",
        "kg_dm_ha",
        "dry_matter_kg_ha",
        "total_dry_matter_kg_ha",
        "herbage_mass_kg_dm_ha",
        "cover_kg_ha",
        "cover_kg_dm_ha",
    ),
    **{f"dm_{part}_g": (f"{part}_g",) for part in _PARTS},
    **dict.fromkeys(_CSIRO_GRAMS, ()),
    "quadrat_m2": ("area_m2", "quadrat_area_m2"),
    "cutting_height_cm": ("cut_height_cm", "cutting_height"),
}
FRESH_COLUMNS = {
    **{
        f"fresh_{unit}": tuple(
            f"{name}_{unit}" for name in ("fresh_weight", "wet_weight", "fresh_mass", "fw", "wet")
        )
        for unit in ("g", "kg", "kg_ha")
    },
    "dm_percent": ("dm_pct", "dry_matter_pct", "dm_content_pct", "dm_fraction"),
}
PLATE_COLUMNS = {
    "plate_reading": (
        "plate",
        "plate_height",
        "plate_height_cm",
        "plate_height_mm",
        "plate_cm",
        "plate_mm",
        "plate_meter",
        "clicks",
        "plate_meter_reading",
        "plate_reading_cm",
    ),
}
_CSIRO_M2 = QUADRAT_M[0] * QUADRAT_M[1]
_MOST_KG_HA = 30_000
_USUAL_KG_HA = (30, 10_000)
_CUTTING_HEIGHTS_CM = (0.5, 15)
_DM_PERCENT = (5, 90)


def _refuse_too_heavy(table: Table, masses_kg_ha: pd.Series[float], question: str) -> None:
    if masses_kg_ha.median() > _USUAL_KG_HA[1]:
        raise GeopipeError(
            f"{table.path} gives about {masses_kg_ha.median():,.0f} kg DM/ha, more than a sward grows. {question}"
        )


def _or_given(
    table: Table, values: pd.Series[float] | None, given: float | None, name: str
) -> pd.Series[float]:
    """The table's own column, with the option of that name for its blanks."""
    if values is None and given is None:
        raise GeopipeError(f"{table.path} needs a column named {name}. Add it, or give `{name}`.")
    values = pd.Series(float("nan"), table.cells.index) if values is None else values
    return values if given is None else values.fillna(given)


def _quadrat_m2(table: Table, given_m2: float | None) -> pd.Series[float]:
    own = table.numbers("quadrat_m2", 0.001, 100) if "quadrat_m2" in table else None
    return _or_given(table, own, given_m2, "quadrat_m2")


def _from_fresh(table: Table, column: str, settings: SampleSettings) -> pd.Series[float]:
    fresh_kg_ha = table.numbers(column, 0, grouped=column != "fresh_kg")
    if column != "fresh_kg_ha":
        fresh_kg_ha *= (10 if column == "fresh_g" else 10_000) / _quadrat_m2(
            table, settings.quadrat_m2
        )
    percent = table.numbers("dm_percent", 0, 100) if "dm_percent" in table else None
    if percent is not None:
        percent *= 100 if percent.max() < 1 else 1  # no grass is under 1% dry
        table.refuse(
            percent.notna() & ~percent.between(*_DM_PERCENT),
            "dm_percent",
            "but grass is about 10 to 25% dry matter",
        )
    percent = _or_given(table, percent, settings.dm_percent, "dm_percent")
    table.refuse(fresh_kg_ha.notna() & percent.isna(), column, "with no dm_percent beside it")
    dry_kg_ha = fresh_kg_ha * percent / 100
    table.refuse(
        dry_kg_ha > _MOST_KG_HA, column, f"which is over {_MOST_KG_HA:,} kg DM/ha; check its unit"
    )
    return dry_kg_ha


def read_masses(table: Table, settings: SampleSettings | None = None) -> pd.DataFrame:
    """Masses in kg/ha and `clover_fraction`, with whatever follows from those that are given."""
    values, settings = pd.DataFrame(index=table.cells.index), settings or SampleSettings()
    for part, csiro in zip(_PARTS, _CSIRO_GRAMS, strict=True):
        column = f"dm_{part}_kg_ha"
        if column in table:
            values[column] = table.numbers(column, 0, _MOST_KG_HA, grouped=True)
        elif grams := next((name for name in (f"dm_{part}_g", csiro) if name in table), None):
            given_m2 = settings.quadrat_m2 or (_CSIRO_M2 if grams == csiro else None)
            area_m2 = _quadrat_m2(table, given_m2)
            values[column] = 10 * table.numbers(grams, 0) / area_m2
            table.refuse(
                values[column] > _MOST_KG_HA,
                grams,
                f"which is over {_MOST_KG_HA:,} kg/ha; is it fresh weight?",
            )
    full = values.reindex(columns=[f"dm_{part}_kg_ha" for part in _PARTS]).set_axis(_PARTS, axis=1)
    fresh = next((name for name in FRESH_COLUMNS if "fresh" in name and name in table), None)
    if (
        fresh
        and full["total"].isna().any()
        and (full.isna().all(axis=None) or "dm_percent" in table)
    ):
        full["total"] = full["total"].fillna(_from_fresh(table, fresh, settings))
    full["green"] = (
        full["green"].fillna(full["clover"] + full["grass"]).fillna(full["total"] - full["dead"])
    )
    full["total"] = full["total"].fillna(full["green"] + full["dead"])
    full["grass"] = full["grass"].fillna(full["green"] - full["clover"])
    full["dead"] = full["dead"].fillna(full["total"] - full["green"])
    values = full.add_prefix("dm_").add_suffix("_kg_ha")
    table.refuse(
        (values < -1).any(axis=1), table.cells.columns[0], "where a part weighs more than its total"
    )
    for name in ("dm_total_kg_ha", "dm_green_kg_ha"):
        if 0 < values[name].max() < _USUAL_KG_HA[0]:
            raise GeopipeError(
                f"{table.path} has at most {values[name].max():g} kg DM/ha, far too little. Is it in tonnes, or in kg a quadrat? Give kg/ha, or grams with quadrat_m2."
            )
        _refuse_too_heavy(table, values[name], "Is it fresh weight, or is quadrat_m2 wrong?")
    values["clover_fraction"] = full["clover"] / full["green"].where(full["green"] > 0)
    return values.clip(lower=0).dropna(axis=1, how="all")


def cutting_height_cm(table: Table, given_cm: float | None) -> float:
    """Irish covers are above 4 cm and others to the ground, over a tonne a hectare apart."""
    heights = (
        set(table.numbers("cutting_height_cm", 0).dropna())
        if "cutting_height_cm" in table
        else set()
    )
    heights |= set() if given_cm is None else {given_cm}
    if not heights and any(name in table for name in _CSIRO_GRAMS):
        return 0.0
    if not heights:
        raise GeopipeError(
            f"{table.path} does not say at what height its masses were cut. Add a cutting_height_cm column or give `cutting_height_cm` (0 is to the ground)."
        )
    if len(heights) > 1:
        raise GeopipeError(
            f"{table.path} mixes cutting heights of {' and '.join(f'{cm:g}' for cm in sorted(heights))} cm. Use samples of one height."
        )
    height_cm = float(heights.pop())
    if height_cm and not _CUTTING_HEIGHTS_CM[0] <= height_cm <= _CUTTING_HEIGHTS_CM[1]:
        unit = "metres" if height_cm < 1 else "millimetres"
        raise GeopipeError(
            f"A cutting height of {height_cm:g} cm looks like {unit}. Give it in centimetres."
        )
    return height_cm


def _plated(table: Table, plate_equation: tuple[float, float] | None) -> pd.Series[float]:
    if plate_equation is None:
        raise GeopipeError(
            f"{table.path} has plate-meter readings. Give the meter's equation with `plate_equation`, A and B in kg DM/ha = A x reading + B."
        )
    plated = plate_equation[0] * table.numbers("plate_reading", 0) + plate_equation[1]
    table.refuse(
        plated > _MOST_KG_HA,
        "plate_reading",
        f"which the equation makes over {_MOST_KG_HA:,} kg/ha; check its unit",
    )
    _refuse_too_heavy(table, plated, "Are the readings in mm, and the equation for cm or clicks?")
    if plate_equation[0] * table.numbers("plate_reading", 0).max() < _USUAL_KG_HA[0] * 2:
        raise GeopipeError(
            f"The plate readings in {table.path} hardly move the equation. Are they in metres?"
        )
    return plated


def read_cuts(table: Table, settings: SampleSettings) -> pd.DataFrame:
    values = read_masses(table, settings)
    if "plate_reading" in table:
        plated = _plated(table, settings.plate_equation)
        values["dm_total_kg_ha"] = values.get("dm_total_kg_ha", plated).fillna(plated).clip(lower=0)
    if any(name.startswith("dm_") for name in values):
        values["cutting_height_cm"] = cutting_height_cm(table, settings.cutting_height_cm)
    return values
