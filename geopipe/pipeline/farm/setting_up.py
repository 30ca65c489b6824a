"""`geopipe farm`."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from geopipe.core.errors import GeopipeError, OutputFolderError
from geopipe.core.files import read_text
from geopipe.core.folder import open_output
from geopipe.core.notes import note
from geopipe.export.gis.exclusion_files import read_exclusions, stage_exclusions
from geopipe.export.gis.geopackage import write_layer
from geopipe.export.gis.survey_files import SUMMARY
from geopipe.export.machine.formats import parse_formats
from geopipe.farming.grazings import GRAZINGS, NEW_GRAZINGS
from geopipe.farming.home import FIELDS, SETTINGS, Farm, read_paddocks
from geopipe.farming.ledger import LEDGER, NEW_LEDGER
from geopipe.farming.settings import FarmRules, updated
from geopipe.options.farming import FarmOptions, FarmSettings
from geopipe.options.prescribing import ExclusionOptions
from geopipe.prescription.attributes import recognise
from geopipe.prescription.exclusions import exclusion_table, with_given
from geopipe.survey.evidence.home import EXCLUSIONS


def _settings_text(options: FarmOptions) -> str:
    path = options.folder / SETTINGS
    given = {key: value for key, value in options.given().items() if key in FarmSettings.declared}
    text = read_text(path) if path.exists() else None
    return updated(text, str(path), given, options.preset, options.unset)


def _new_paddocks(options: FarmOptions) -> gpd.GeoDataFrame | None:
    """None where the folder's own stay."""
    own, given = options.folder / FIELDS, options.boundary
    if given is None and not own.exists():
        raise GeopipeError("A new farm needs its paddocks. Give them with `boundary`.")
    if given is None or (isinstance(given, Path) and given.resolve() == own.resolve()):
        return None
    paddocks = read_paddocks(given)
    stated = set(recognise(paddocks.columns).values())
    if own.exists():  # a limit that was typed into it must outlast a redrawn boundary
        earlier = Farm(options.folder).paddocks.set_index("field")
        kept = [name for name, means in recognise(earlier.columns).items() if means not in stated]
        if kept:
            note(
                f"Paddocks that keep their names also keep their {', '.join(kept)}. Check the others."
            )
        paddocks = paddocks.join(pd.DataFrame(earlier[kept]), on="field")
    return paddocks


def _new_exclusions(
    options: FarmOptions, paddocks: gpd.GeoDataFrame, least_buffer_m: float
) -> gpd.GeoDataFrame | None:
    """None where nothing is added."""
    given = ExclusionOptions.among(options)
    if any(metres < least_buffer_m for metres in given.buffer):
        note(f"The preset's buffer of {least_buffer_m:g} m is wider, and holds.")
    if given.watercourses and least_buffer_m and not given.buffer:
        given = given.but(buffer=least_buffer_m)
    stored = (
        exclusion_table("", 0, [], paddocks.crs)
        if given.clear_exclusions
        else read_exclusions(options.folder, None, paddocks.crs)
    )
    every = with_given(stored, given, paddocks)
    return every if len(every) > len(stored) else None


def set_up_farm(options: FarmOptions) -> Farm:
    folder = options.folder
    if (folder / SUMMARY).exists():
        raise OutputFolderError(
            f"{folder} is a survey. Name the folder that is to hold all of the farm's surveys."
        )
    text = _settings_text(options)
    rules = FarmRules.parse(text, "")
    parse_formats(rules.settings.export)
    paddocks = _new_paddocks(options)
    exclusions = _new_exclusions(
        options, Farm(folder).paddocks if paddocks is None else paddocks, rules.buffer_m
    )
    with open_output(folder, "farm") as output:
        if all((folder / name).exists() for name in (SETTINGS, FIELDS, LEDGER)):
            _ = Farm(folder).history  # of the paddocks as they were
        elif (folder / SETTINGS).exists() and not (folder / LEDGER).exists():
            note(f"{LEDGER} was missing. The new one is empty, so no earlier dressing counts.")
        (output.staging / SETTINGS).write_text(text, encoding="utf-8")
        for name, headings in ((LEDGER, NEW_LEDGER), (GRAZINGS, NEW_GRAZINGS)):
            if not (folder / name).exists():
                (output.staging / name).write_text(headings, encoding="utf-8")
        if paddocks is not None:
            write_layer(output.staging / FIELDS, "fields", paddocks)
        if exclusions is not None:
            stage_exclusions(output.staging, exclusions)
        output.publish([EXCLUSIONS] * options.clear_exclusions, taken=[SETTINGS, EXCLUSIONS])
    farm = Farm(folder)
    _ = farm.history
    return farm
