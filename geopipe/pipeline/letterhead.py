"""Whom a page is for and from: as given, or as prescribed, or as the farm says."""

from pathlib import Path
from typing import Any

from geopipe.export.words.story import Letterhead
from geopipe.export.words.units import Units
from geopipe.farming.home import Farm
from geopipe.options.declaring import Options
from geopipe.options.prescribing import usual_export
from geopipe.prescription.record import PrescriptionRecord

_LOGOS = ("logo.png", "logo.jpg", "logo.jpeg")


def _logo(farm: Farm) -> Path | None:
    return next(
        (path for path in sorted(farm.folder.iterdir()) if path.name.lower() in _LOGOS), None
    )


def letterhead(
    farm: Farm | None, record: PrescriptionRecord | None = None, options: Options | None = None
) -> Letterhead:
    sources = [vars(farm.rules.settings) | {"logo": _logo(farm)}] if farm else []
    if record:
        usual = vars(usual_export())  # whose names only stand in
        names = {
            key: name for key, name in vars(record.exported_with).items() if name != usual[key]
        }
        sources.append(names | {"units": record.dosing.unit_system(record.settings.units)})
    sources += [vars(options)] if options else []
    said: dict[str, Any] = {key: value for each in sources for key, value in each.items() if value}
    texts = {key: said.get(key, "") for key in ("client", "farm", "consultant", "comments")}
    return Letterhead(**texts, logo=said.get("logo"), units=Units(said.get("units") == "us"))
