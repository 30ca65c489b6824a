"""`geopipe season`."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

import geopandas as gpd

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import open_output
from geopipe.core.notes import note
from geopipe.core.tables import write_csv
from geopipe.export.gis.survey_files import read_layer, read_survey
from geopipe.export.report.season_pdf import write_season_report
from geopipe.farming.home import Farm
from geopipe.farming.readings import Visit, read_visit
from geopipe.farming.season import Season, make_season
from geopipe.options.farming import SeasonOptions
from geopipe.pipeline.farm.surveys import cuts_among, summaries_in
from geopipe.pipeline.letterhead import letterhead
from geopipe.survey.calibration.correction import apply_calibration
from geopipe.survey.calibration.refit import with_earlier
from geopipe.survey.fit import Fit
from geopipe.survey.summary import Summary

TABLE, FARM_TABLE, REPORT = "season.csv", "season_farm.csv", "season.pdf"


def _cells_under(folder: Path, crs: str, ground: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    return read_layer(folder, "cells", bounds=tuple(ground.to_crs(crs).total_bounds))


def _stored_visit(farm: Farm, folder: Path, summary: Summary, day: date) -> Visit:
    fields, crs = read_layer(folder, "fields", ["field"]), farm.paddocks.crs
    has_photos = summary.photos and summary.photos.with_position
    photos = read_layer(folder, "photos", list(summary.means)).to_crs(crs) if has_photos else None
    return Visit(
        day, summary, fields.to_crs(crs), photos, partial(_cells_under, folder, fields.crs)
    )


def _recalibrated_visit(farm: Farm, folder: Path, fits: dict[str, Fit], day: date) -> Visit:
    """For one that was mapped before an earlier visit was calibrated."""
    survey, crs = apply_calibration(read_survey(folder), fits), farm.paddocks.crs
    photos = None if survey.photos is None else survey.photos.dropna(subset="geometry").to_crs(crs)
    assert survey.fields is not None
    return Visit(
        day, survey.summary, survey.fields.to_crs(crs), photos, lambda _: survey.main_layer
    )


def _visits(farm: Farm, until: date) -> Iterator[Visit]:
    summaries = summaries_in(farm)
    for folder, summary in summaries.items():
        day, name = summary.visit.day, farm.name_of(folder)
        if summary.comparison or (day and day > until):
            continue
        if day is None:
            note(f"{name} was left out, since its imagery gives no day. Map it again with `date`.")
        elif not summary.fields:
            note(
                f"{name} was left out, since its photos have no places. Map it again with `positions`."
            )
        else:
            fits = with_earlier(summary.calibration, cuts_among(farm, summaries, summary))
            if fits == summary.calibration:
                yield _stored_visit(farm, folder, summary, day)
            else:
                yield _recalibrated_visit(farm, folder, fits, day)


def sum_up_season(options: SeasonOptions) -> Season:
    farm = Farm.at(options.folder)
    with open_output(farm.folder, "farm") as output:
        _ = farm.ledger, farm.grazings  # a damaged line is named before anything else
        visits = sorted(_visits(farm, options.date or date.max), key=lambda visit: visit.day)
        readings = [read_visit(visit, farm.paddocks) for visit in visits]
        if not (readings := [each for each in readings if len(each.means)]):
            raise GeopipeError(
                f"{farm.folder} holds no survey with a day and a map. Map each visit into a folder inside it, with `date` if its imagery has none."
            )
        season = make_season(farm, readings)
        write_csv(season.table, output.staging / TABLE)
        if season.walks:
            write_csv(season.farm_table, output.staging / FARM_TABLE)
        write_season_report(output.staging / REPORT, season, letterhead(farm, None, options))
        output.publish([FARM_TABLE])
    return season
