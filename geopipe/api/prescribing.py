"""`geopipe prescribe`, `export`, `report` and `rules`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import pandas as pd

from geopipe.api.publishing import PREVIEW, stage_webmap
from geopipe.core.errors import GeopipeError
from geopipe.core.folder import OutputFolder, open_output
from geopipe.core.settings import Names, Settings
from geopipe.core.types import SomePath
from geopipe.export.exclusion_files import (
    EXCLUSIONS,
    read_exclusions,
    rescue_exclusions,
    stage_exclusions,
)
from geopipe.export.isoxml import IsoxmlStyle
from geopipe.export.machine_files import most_polygons, parse_formats, write_machine_files
from geopipe.export.survey_files import (
    PRESCRIPTION_FILES,
    SUMMARY,
    read_summary,
    read_survey,
    read_zones,
    write_json,
    write_zones,
)
from geopipe.prescription.edits import adopt_edits, as_exported, zones_digest
from geopipe.prescription.exclusions import exclusion_table, with_given
from geopipe.prescription.options import PrescribeOptions
from geopipe.prescription.prescribe import mapped_fields, prescribe_zones
from geopipe.prescription.rules import PRESETS, load_rule
from geopipe.prescription.totals import Prescription
from geopipe.survey.boundaries import with_current_attributes
from geopipe.survey.statistics import with_totals
from geopipe.survey.survey import Survey

_COARSENING_TRIES = 8


class ExportOptions(Settings):
    export: Names = ("shapefile", "isoxml")
    isoxml_version: Literal[3, 4] = 3
    isoxml_type: Literal["grid2", "grid1", "polygons"] = "grid2"
    client: str = "Client"
    farm: str = "Farm"


class ReportOptions(Settings):
    units: Literal["metric", "us"] | None = None
    client: str | None = None
    farm: str | None = None
    consultant: str = ""


def _publish(
    output: OutputFolder,
    survey: Survey,
    prescription: Prescription,
    options: ExportOptions,
    clears: bool = False,
) -> gpd.GeoDataFrame:
    written = {
        "export": options.model_dump(mode="json"),
        "zones_sha256": zones_digest(prescription.zones),
    }
    prescription = replace(prescription, record=prescription.record | written)
    style = IsoxmlStyle(options.isoxml_version, options.isoxml_type)
    write_zones(output.staging, prescription.zones)
    write_machine_files(
        output.staging / "rx",
        prescription,
        survey.fields,
        parse_formats(options.export),
        style,
        options.client,
        options.farm,
    )
    write_json(output.staging / SUMMARY, survey.summary | {"prescription": prescription.record})
    stage_webmap(output.staging, survey, output.path, prescription)
    output.publish(replacing=(*PRESCRIPTION_FILES, *[EXCLUSIONS] * clears))
    return prescription.zones


def _within_polygon_limit(
    survey: Survey, options: PrescribeOptions, exclusions: gpd.GeoDataFrame, most: int | None
) -> Prescription:
    prescription = prescribe_zones(survey, options, exclusions)
    for _ in range(_COARSENING_TRIES):
        if most is None or prescription.zones.groupby("field").size().max() <= most:
            break
        options = options.model_copy(
            update={"min_area_m2": 2 * max(options.min_area_m2 or 0, options.width_m**2)}
        )
        prescription = prescribe_zones(survey, options, exclusions)
        prescription.record["warnings"].append(
            f"The smallest zone was raised to {options.min_area_m2:,.0f} m², to keep within the terminal's {most:,} polygons."
        )
    return prescription


def _current_survey(folder: Path) -> Survey:
    survey = read_survey(folder)
    fields = with_current_attributes(mapped_fields(survey), survey.summary.get("boundary"))
    return replace(survey, fields=fields)


def prescribe(folder: SomePath, **options: Any) -> gpd.GeoDataFrame:
    """Turn a survey into zones with rates, and files for the tractor. Returns the zones.

    The options are those of `geopipe prescribe`, with underscores: `rule="clover-grazed"`, `base_rate=27`.
    `exclude` and `watercourses` take one file or a list, and hold until `clear_exclusions=True`.
    """
    exporting = ExportOptions.checked(
        {name: options.pop(name, None) for name in ExportOptions.model_fields}
    )
    given = PrescribeOptions.checked(options)
    most = most_polygons(parse_formats(exporting.export))
    read_summary(Path(folder))
    with open_output(Path(folder)) as output:
        survey = _current_survey(output.path)
        fields = mapped_fields(survey)
        stored = (
            exclusion_table("", 0, [], fields.crs)
            if given.clear_exclusions
            else read_exclusions(output.path, survey.summary, fields.crs)
        )
        exclusions = with_given(stored, given, fields)
        if len(exclusions) > len(stored) or not (output.path / EXCLUSIONS).exists():
            stage_exclusions(output.staging, exclusions)
        prescription = _within_polygon_limit(survey, given, exclusions, most)
        return _publish(output, survey, prescription, exporting, given.clear_exclusions)


def reexport(folder: SomePath, **options: Any) -> gpd.GeoDataFrame:
    """Write the tractor's files again from `prescription.gpkg`, with any edits. Returns the zones."""
    read_summary(Path(folder))
    with open_output(Path(folder)) as output:
        survey = _current_survey(output.path)
        if "prescription" not in survey.summary:
            raise GeopipeError(f"{folder} holds no prescription. Run `geopipe prescribe` first.")
        fields = mapped_fields(survey)
        exclusions = read_exclusions(output.path, survey.summary, fields.crs)
        rescue_exclusions(output.path, output.staging, survey.summary)
        prescription = adopt_edits(
            read_zones(output.path), fields, exclusions, survey.summary["prescription"]
        )
        given = {name: value for name, value in options.items() if value is not None}
        return _publish(
            output,
            survey,
            prescription,
            ExportOptions.checked(prescription.record["export"] | given),
        )


def report(folder: SomePath, **options: Any) -> Path:
    """Write `report.pdf`, and return its path."""
    from geopipe.export.report import Heading, write_report

    given = ReportOptions.checked(options)
    read_summary(Path(folder))
    with open_output(Path(folder)) as output:
        survey = with_totals(read_survey(output.path))
        record = survey.summary.get("prescription", {})
        prescription = as_exported(read_zones(output.path), record) if record else None
        named = {
            name: value
            for name, value in record.get("export", {}).items()
            if value != ExportOptions.model_fields[name].default
        }
        heading = Heading(
            given.client or named.get("client", ""),
            given.farm or named.get("farm", ""),
            given.consultant,
        )
        us_units = (given.units or record.get("options", {}).get("units")) == "us"
        write_report(
            output.staging / "report.pdf",
            survey,
            prescription,
            output.path / PREVIEW,
            heading,
            us_units,
        )
        output.publish(replacing=())
    return Path(folder) / "report.pdf"


def rules() -> pd.DataFrame:
    """The built-in rules, each with the `path` of a file to copy and edit."""
    paths = sorted(PRESETS.glob("*.toml"))
    return pd.DataFrame(
        [
            load_rule(path).model_dump(include={"name", "column", "basis", "source", "months"})
            | {"path": path}
            for path in paths
        ]
    )
