"""`geopipe prescribe` and `geopipe export`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial

import geopandas as gpd

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import OutputFolder
from geopipe.core.notes import note
from geopipe.core.records import write_json
from geopipe.export.evidence import Pictures
from geopipe.export.gis.exclusion_files import read_exclusions, rescue_exclusions, stage_exclusions
from geopipe.export.gis.geopackage import write_layer
from geopipe.export.gis.survey_files import (
    PRESCRIPTION_FILES,
    SHOWN_ZONES,
    SUMMARY,
    read_zones,
    write_zones,
)
from geopipe.export.machine.formats import most_polygons, parse_formats, write_machine_files
from geopipe.export.words.units import Units
from geopipe.farming.home import Farm
from geopipe.options.prescribing import (
    SPOT,
    ExportSettings,
    PrescribeOptions,
    RateSettings,
    ReexportOptions,
    usual_export,
)
from geopipe.pipeline.farm.dressings import (
    ask_about_others,
    ask_before_replacing,
    on_farm,
    refuse_changing_recorded,
    refuse_closed,
    refuse_tighter_limits,
    with_ledger,
)
from geopipe.pipeline.farm.paddocks import current_fields
from geopipe.pipeline.farm.surveys import with_farms_cuts
from geopipe.pipeline.spotting import as_for_spots, spot_map
from geopipe.pipeline.survey_folder import opened_survey, stage_recalibrated, stage_webmap
from geopipe.prescription.constraints import Constraints
from geopipe.prescription.edits import adopt_edits, zones_digest
from geopipe.prescription.exclusions import exclusion_table, with_given
from geopipe.prescription.layout import mapped_fields
from geopipe.prescription.prescribe import within_polygon_limit
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.products import is_nitrogen
from geopipe.prescription.record import PrescriptionRecord
from geopipe.prescription.redrawing import with_redrawn
from geopipe.prescription.zone_preview import Preview, preview_zones
from geopipe.survey.evidence.home import EXCLUSIONS
from geopipe.survey.survey import Survey


def _publish(
    output: OutputFolder,
    survey: Survey,
    prescription: Prescription,
    settings: ExportSettings,
    replacing: Sequence[str] = (),
) -> Prescription:
    if prescription.record.product.n_percent and (farm := Farm.around(output.path)):
        refuse_changing_recorded(farm, output.path, prescription.record)
    record = prescription.record.but(
        export=settings.stored(), zones_sha256=zones_digest(prescription.zones)
    )
    prescription = replace(prescription, record=record)
    write_zones(output.staging, prescription.zones)
    write_machine_files(output.staging / "rx", prescription, survey.fields, settings)
    write_json(output.staging / SUMMARY, survey.summary.but(prescription=record))
    stage_webmap(output, survey, Pictures(output.path), prescription)
    output.publish(replacing=(*PRESCRIPTION_FILES, *replacing))
    return prescription


def _in_farm(options: PrescribeOptions) -> tuple[PrescribeOptions, Farm | None]:
    farm = Farm.around(options.folder)
    if options.unit and "product" not in options.given():
        raise GeopipeError("With `unit`, name the `product` too.")
    if options.unit and farm and is_nitrogen(options.product):
        raise GeopipeError(
            f"{options.product} is nitrogen, which the farm's limits must see. Leave out `unit`, and give its rates in kg N/ha."
        )
    return (farm.rules.under(options) if farm else options), farm


def _own_exclusions(
    output: OutputFolder, survey: Survey, options: PrescribeOptions
) -> gpd.GeoDataFrame:
    """With those that were given, which are staged."""
    fields = mapped_fields(survey)
    stored = (
        exclusion_table("", 0, [], fields.crs)
        if options.clear_exclusions
        else read_exclusions(output.path, PrescriptionRecord.of(survey.summary), fields.crs)
    )
    exclusions = with_given(stored, options, fields)
    if len(exclusions) > len(stored) or not (output.path / EXCLUSIONS).exists():
        stage_exclusions(output.staging, exclusions)
    return exclusions


def show_zones(options: PrescribeOptions) -> Preview:
    """Any earlier prescription stays as it is."""
    from geopipe.export.report.maps import write_zone_picture

    farm = Farm.around(options.folder)
    options = farm.rules.under(options) if farm else options
    with opened_survey(options.folder) as (output, survey):
        survey = replace(with_farms_cuts(output.path, survey), fields=current_fields(survey, farm))
        bounds = Constraints(_own_exclusions(output, survey, options))
        bounds = on_farm(bounds, farm, date.today()) if farm else bounds
        preview = preview_zones(survey, RateSettings.among(options), bounds.exclusions)
        write_layer(output.staging / f"{SHOWN_ZONES}.gpkg", SHOWN_ZONES, preview.zones)
        write_zone_picture(
            output.staging / f"{SHOWN_ZONES}.png",
            preview,
            survey.fields,
            Units(options.units == "us"),
        )
        output.publish([EXCLUSIONS] * options.clear_exclusions)
    return preview


def prescribe_survey(options: PrescribeOptions) -> Prescription:
    folder, day = options.folder, options.date or date.today()
    is_spot = (options.rule or "").casefold() == SPOT
    options, farm = _in_farm(as_for_spots(options) if is_spot else options)
    if farm and not options.unit:
        refuse_closed(farm, day)
    exporting = options.over(usual_export())
    most = most_polygons(parse_formats(exporting.export))
    with opened_survey(folder) as (output, stored_survey):
        fields = current_fields(stored_survey, farm)
        bounds = Constraints(_own_exclusions(output, stored_survey, options))
        replacing = [EXCLUSIONS] * options.clear_exclusions
        if farm:
            bounds = on_farm(bounds, farm, day)
            ask_before_replacing(folder, day=date.max if options.unit else day)
        if farm and not options.unit:
            bounds = with_ledger(bounds, farm, folder, day)
            ask_about_others(farm, folder, fields, day)
        if (survey := with_farms_cuts(folder, stored_survey)) is not stored_survey:
            note("The farm's earlier cuts have changed, so this survey was calibrated again.")
            replacing += stage_recalibrated(output, survey)
        survey = replace(survey, fields=fields)
        zone = partial(spot_map, folder) if is_spot else within_polygon_limit
        prescription = zone(survey, RateSettings.among(options), bounds, most)
        return _publish(output, survey, prescription, exporting, replacing)


def export_again(options: ReexportOptions) -> Prescription:
    farm = Farm.around(options.folder)
    with opened_survey(options.folder) as (output, survey):
        if (record := PrescriptionRecord.of(survey.summary)) is None:
            raise GeopipeError(
                f"{options.folder} holds no prescription. Run `geopipe prescribe` first."
            )
        if record.farm and not farm:
            raise GeopipeError(
                f"{options.folder} was prescribed within a farm's limits, and is no longer in it. Move it back, or prescribe again."
            )
        survey = replace(survey, fields=(fields := current_fields(survey, farm)))
        bounds = Constraints(read_exclusions(output.path, record, fields.crs))
        bounds = on_farm(bounds, farm, record.day) if farm else bounds
        if farm and record.product.n_percent:
            refuse_closed(farm, record.day)
            refuse_tighter_limits(farm, record)
            bounds = with_ledger(bounds, farm, options.folder, record.day, record)
        rescue_exclusions(output.path, output.staging, record)
        zones = read_zones(output.path)
        zones = with_redrawn(zones, options.redraw, record.dosing) if options.redraw else zones
        prescription = adopt_edits(zones, fields, bounds, record)
        return _publish(output, survey, prescription, options.over(record.exported_with))
