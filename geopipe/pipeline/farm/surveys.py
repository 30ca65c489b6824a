"""The surveys in a farm, and what each takes from the others."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from geopipe.core.errors import UnreadableFileError
from geopipe.core.manifest import SUPERSEDED
from geopipe.core.notes import note
from geopipe.export.gis.survey_files import SUMMARY, SURVEY, read_summary
from geopipe.farming.home import SETTINGS, Farm
from geopipe.survey.calibration.earlier import EarlierCuts
from geopipe.survey.calibration.refit import brought_up_to_date
from geopipe.survey.summary import Summary
from geopipe.survey.survey import Survey


def _folders(farm: Farm) -> Iterator[Path]:
    seen: set[Path] = set()
    for folder, inner, files in farm.folder.walk(follow_symlinks=True):
        if (real := folder.resolve()) in seen or (seen and SETTINGS in files):
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(name for name in inner if name != SUPERSEDED and name[0] != ".")
        if SURVEY in files and SUMMARY in files:
            yield folder


def summaries_in(farm: Farm, besides: Path | None = None) -> dict[Path, Summary]:
    """At any depth, but not those of another farm within it."""
    found = {}
    for folder in _folders(farm):
        try:
            if besides is None or folder.resolve() != besides.resolve():
                found[folder] = read_summary(folder)
        except UnreadableFileError as error:
            note(f"{farm.name_of(folder)} was left out. {error}")
    return found


def cuts_among(farm: Farm, summaries: Mapping[Path, Summary], summary: Summary) -> EarlierCuts:
    others = [each for each in summaries.values() if each is not summary]
    return EarlierCuts(summary, others, farm.rules.settings.cutting_height_cm)


def earlier_cuts(folder: Path, summary: Summary) -> EarlierCuts:
    """For the survey in `folder`. Outside a farm there are none."""
    farm = Farm.around(folder)
    return cuts_among(farm, summaries_in(farm, folder), summary) if farm else EarlierCuts(summary)


def with_farms_cuts(folder: Path, survey: Survey) -> Survey:
    """The same object, unless an earlier visit's cuts have changed since it was written."""
    if not Farm.around(folder):
        return survey
    return brought_up_to_date(survey, earlier_cuts(folder, survey.summary))
