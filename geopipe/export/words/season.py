"""The words and tables of a season, for a farmer."""

import math

import pandas as pd

from geopipe.core.names import as_counted
from geopipe.core.notes import for_farmer
from geopipe.core.shares import Z_90
from geopipe.export.words.units import Units
from geopipe.farming.growth import NOISE
from geopipe.farming.oversowing import LOW_PERCENT
from geopipe.farming.season import Season
from geopipe.farming.wedge import Walk
from geopipe.measures.declarations import CLOVER_SHARE, FEED_MASS
from geopipe.measures.registry import estimate_columns, kinds, quantity

_MOST_NAMED = 12
_ROUNDING_KG_HA = 0.05


def _named(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(sorted(names, key=as_counted)[:_MOST_NAMED]) + more


def _range(value: float, sd: float, units: Units, least: float = 0) -> str:
    low, high = (units.number(FEED_MASS, max(value + sign * Z_90 * sd, least)) for sign in (-1, 1))
    return f"{low} to {high}"


def _stock_lines(walk: Walk, units: Units) -> list[str]:
    figures, demand, unit = walk.figures, walk.demand, units.of(FEED_MASS)[1]
    if math.isnan(demand.kg_ha_day):
        return ["The number of stock was not given, so there is no demand line, and no days ahead."]
    days, within = figures["days_ahead"], Z_90 * figures["days_ahead_sd"]
    per_unit, per_unit_within = (
        units.mass(factor * figures[f"cover_kg_per_livestock_unit{ending}"])
        for factor, ending in ((1, ""), (Z_90, "_sd"))
    )
    return [
        f"The stock eat {units.number(FEED_MASS, demand.kg_ha_day)} {unit} a day. There are {days:.0f} days of grass ahead "
        f"({max(days - within, 0):.0f} to {days + within:.0f}), and {per_unit} of cover for each livestock unit, give or take {per_unit_within}.",
        f"The demand line runs from {units.number(FEED_MASS, demand.pre_grazing_kg_ha)} before grazing to {units.number(FEED_MASS, demand.residual_kg_ha)} after it, "
        f"for a round of {demand.rotation_days:g} days.",
    ]


def grass_lines(walk: Walk, units: Units) -> list[str]:
    figures, unit = walk.figures, units.of(FEED_MASS)[1]
    height_cm, lines = figures["cutting_height_cm"], []
    if len(walk.wedge):
        cover = figures["average_cover_kg_ha"], figures["average_cover_kg_ha_sd"]
        lines.append(
            f"Average farm cover: {units.number(FEED_MASS, cover[0])} {unit} ({_range(*cover, units)}), "
            f"{f'above {height_cm:g} cm' if height_cm else 'to the ground'}, on {units.area(figures['area_ha'])}."
        )
        lines += _stock_lines(walk, units)
    if not math.isnan(growth := figures["growth_kg_ha_day"]):
        spread = _range(growth, figures["growth_kg_ha_day_sd"], units, -math.inf)
        lines.append(
            f"Growth since the last visit: {units.number(FEED_MASS, growth)} {unit} a day ({spread}), on the paddocks that were left to grow."
        )
    for names, why in (
        (walk.closed, "Closed, and left out"),
        (walk.unseen, "Not measured this time, and left out"),
    ):
        lines += [f"{why}: {_named(names)}."] * bool(names)
    return lines


def decision(season: Season, units: Units) -> list[str]:
    """Where the stock go next, and whether there is grass enough."""
    if not season.walks or (walk := season.walks[-1]).wedge.empty:
        return nitrogen_lines(season, units)
    wedge, area_ha = walk.wedge, walk.figures["area_ha"]
    lines = [
        f"Graze {wedge['field'].iloc[0]} next: it has the most grass, {units.amount(FEED_MASS, wedge['value'].iloc[0])}."
    ]
    spare_kg = ((wedge["value"] - wedge["target_kg_ha"]) * wedge["area_ha"]).sum(skipna=False)
    if math.isnan(spare_kg):
        return lines
    if abs(spare_kg) <= Z_90 * walk.figures["average_cover_kg_ha_sd"] * area_ha:
        return [*lines, "The farm is neither clearly short of grass nor clearly over."]
    amount = units.mass(float(f"{abs(spare_kg):.2g}"))
    if spare_kg > 0:
        return [
            *lines,
            f"There is about {amount} of dry matter to spare. Consider closing a paddock for silage.",
        ]
    return [
        *lines,
        f"The farm is about {amount} of dry matter short. Consider slowing the round, or feeding.",
    ]


def photo_lines(season: Season, units: Units) -> list[str]:
    """What would narrow growth."""
    rows, unit = season.latest.dropna(subset="growth_low"), units.of(FEED_MASS)[1]
    if rows.empty:
        return []
    within = units.number(FEED_MASS, Z_90 * rows["growth_kg_ha_day_sd"].median())
    line = f"A paddock's growth is known to within about {within} {unit} a day."
    if len(short := rows.dropna(subset="photos_needed")):
        now, needed, then = short[["photos", "photos_needed", "growth_within_then"]].median()
        return [
            f"{line} With {needed:.0f} photos of a paddock at each visit, in place of {now:.0f}, that would be {units.number(FEED_MASS, then)}."
        ]
    is_noise = bool((rows["growth_note"] == NOISE).any())
    return [
        line
        + " More photos would not narrow it; more cuts, or more days between visits, would."
        * is_noise
    ]


def _growth_cell(row: pd.Series, units: Units) -> str:
    if pd.isna(row["growth_low"]):
        return "-" if pd.isna(row["growth_note"]) else str(row["growth_note"])
    spread = f"{units.number(FEED_MASS, row['growth_low'])} to {units.number(FEED_MASS, row['growth_high'])}"
    value = row["growth_kg_ha_day"]
    return f"{'unsure' if pd.isna(value) else units.number(FEED_MASS, value)} ({spread})"


def paddock_table(season: Season, units: Units) -> list[list[str]]:
    """Each one's latest figures, in the order of the wedge."""
    rows = season.latest
    mapped = [
        name
        for name in estimate_columns(rows.columns.drop("growth_kg_ha_day"))
        if rows[name].notna().any()
    ]
    leads = [FEED_MASS, CLOVER_SHARE, *(name for kind in kinds().values() for name in kind.leads)]
    columns = list(dict.fromkeys(name for name in (*leads, *mapped[:1]) if name in mapped))[:2]
    has_grass = FEED_MASS in columns
    labels = {FEED_MASS: "Cover", CLOVER_SHARE: "Clover"}
    headings = (
        f"{labels.get(name) or quantity(name).label}, {units.of(name)[1].split(' of ')[0]}"
        for name in columns
    )
    table = [["Paddock", "Seen", *headings, *["Growth a day"] * has_grass]]
    for _, row in (rows.sort_values(FEED_MASS, ascending=False) if has_grass else rows).iterrows():
        values = [
            units.number(name, row[name])
            + f" ± {units.number(name, Z_90 * row[f'{name}_sd'])}"
            * bool(row[f"{name}_sd"] > 10.0 ** -quantity(name).decimals / 3)
            for name in columns
        ]
        table.append(
            [
                row["field"],
                f"{row['date']:%d %b %y}",
                *values,
                *[_growth_cell(row, units)] * has_grass,
            ]
        )
    return table if rows["date"].nunique() > 1 else [row[:1] + row[2:] for row in table]


def clover_line(season: Season) -> list[str]:
    if season.oversowing is None:
        return []
    low = f"under {season.rules.settings.low_clover or LOW_PERCENT:g}%"
    if season.oversowing.empty:
        return [f"No paddock's clover is {low} or clearly falling."]
    return [
        f"Candidates for oversowing, with clover {low} or clearly falling: {_named(list(season.oversowing['field']))}."
    ]


def clover_table(candidates: pd.DataFrame, units: Units) -> list[list[str]]:
    return [["Paddock", "Clover now, %", "Earlier, %", "Why"]] + [
        [
            row["field"],
            f"{units.number(CLOVER_SHARE, row['value'])} ± {units.number(CLOVER_SHARE, Z_90 * row['sd'])}",
            f"{units.number(CLOVER_SHARE, row['was'])} on {row['since']:%d %b %y}"
            if row["since"] < row["day"]
            else "-",
            row["oversow"],
        ]
        for row in candidates.to_dict("records")
    ]


def nitrogen_lines(season: Season, units: Units) -> list[str]:
    nitrogen, caps = season.nitrogen, season.nitrogen["cap_kg_ha"]
    mean = nitrogen["mean_kg_ha"] @ nitrogen["area_ha"] / nitrogen["area_ha"].sum()
    line = f"Nitrogen recorded in the year from {season.year_from}: {units.n_rate(mean)} over the farm."
    if caps.isna().all():
        return [f"{line} No yearly cap was given, so none was checked."]
    is_one = caps.nunique(dropna=False) == 1
    cap = (
        f"the yearly cap of {units.n_rate(caps.iloc[0])}" if is_one else "its paddock's yearly cap"
    )
    if over := list(nitrogen.index[nitrogen["most_kg_ha"] > caps + _ROUNDING_KG_HA]):
        return [f"{line} Some ground in {_named(over)} is OVER {cap}."]
    return [f"{line} No ground is over {cap}."]


def nitrogen_table(season: Season, units: Units) -> list[list[str]]:
    table = [["Paddock", "Area", "On average", "On its fullest ground", "Room left there"]]
    for name, area_ha, mean, most, cap in season.nitrogen.itertuples():
        rates = (round(max(each, 0), 1) for each in (mean, most, cap - most))
        table.append(
            [
                name,
                units.area(area_ha),
                *("-" if math.isnan(each) else units.n_rate(each) for each in rates),
            ]
        )
    return table


def sureness_lines(season: Season) -> list[str]:
    lines = ["Nine times in ten, the true figure lies within the range that is given beside it."]
    if season.walks:
        lines.append(
            "Growth is the gain in cover since a paddock's last visit. It is left out where the paddock was grazed or cut, "
            "or its cover clearly fell. A light grazing that was not written down makes growth read low."
        )
    if season.is_provisional:
        lines.append(
            "The last visit was not checked against its own cuts, so the whole farm may read high or low. "
            "Most of that error is assumed to carry over from one visit to the next, and so to cancel out of changes."
        )
    return [*lines, *filter(None, map(for_farmer, season.remarks))]
