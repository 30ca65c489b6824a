"""What a farm's commands say."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from geopipe.core.lists import as_tuple
from geopipe.core.units import M2_PER_HA
from geopipe.export.words import season as words
from geopipe.export.words.units import Units
from geopipe.farming.home import SETTINGS, Farm
from geopipe.farming.ledger import LEDGER
from geopipe.farming.season import Season
from geopipe.prescription.exclusions import described

if TYPE_CHECKING:
    from geopipe.pipeline.farm.applying import Applied


def farm(made: Farm) -> None:
    rules, paddocks = made.rules, made.paddocks
    area = Units(rules.settings.units == "us").area(paddocks.area.sum() / M2_PER_HA)
    lines = [f"Paddocks: {len(paddocks)}, on {area}."]
    for name, value in rules.values.items():
        shown = (
            f"{each:g}" if isinstance(each, float) else str(each) for each in as_tuple(value, False)
        )
        lines.append(f"  {name}: {', '.join(shown)}")
    if rules.preset:
        lines.append(f"Limits of {rules.preset}; check that they still hold. {rules.preset.source}")
    if excluded := described(made.exclusions(paddocks.crs)):
        lines.append(f"Nothing is spread on: {', '.join(excluded)}.")
    elif rules.buffer_m:
        lines.append(f"The buffer of {rules.buffer_m:g} m holds once you give --watercourses.")
    if rules.settings.yearly_cap is None:
        lines.append("There is no --yearly-cap, so none will be checked.")
    lines.append(
        f"The settings are in {made.folder / SETTINGS}. Map each visit into a folder beside it."
    )
    click.echo("\n".join(lines))


def applied(result: Applied) -> None:
    rows, ledger = result.rows, result.farm.folder / LEDGER
    if result.outcome == "not spread":
        click.echo("Marked as not spread. You will not be asked about it again.")
        return
    what = f"{len(rows)} paddock{'s' * (len(rows) != 1)} on {rows['date'].iloc[0]}"
    click.echo(
        {
            "recorded": f"Recorded in {ledger}: {what}. To take it out again, use --undo.",
            "recorded before": f"It is in {ledger} already: {what}. Nothing was added.",
            "undone": f"Taken out of {ledger}: {what}.",
        }[result.outcome]
    )


def season(found: Season, folder: Path) -> None:
    units, table = Units(found.rules.settings.units == "us"), found.table
    lines = [f"Days with a visit: {table['date'].nunique()}, the last {table['date'].max()}."]
    for walk in found.walks[-1:]:
        lines += [*words.grass_lines(walk, units), *words.photo_lines(found, units)]
    lines += [*words.clover_line(found), *words.nitrogen_lines(found, units), *found.remarks]
    click.echo("\n".join([*lines, f"See season.pdf and season.csv in {folder}."]))
