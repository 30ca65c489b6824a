"""ISO 11783-10 task data: one task for each paddock."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import geopandas as gpd
import numpy as np
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import spans_antimeridian
from geopipe.core.geometry import polygon_parts
from geopipe.core.units import M2_PER_HA, RATE_UNITS
from geopipe.core.version import __version__
from geopipe.export.machine.names import labels, xml_text
from geopipe.export.machine.rate_grid import in_degrees, rate_grid
from geopipe.options.prescribing import ExportSettings
from geopipe.prescription.amounts import fallback_dose
from geopipe.prescription.prescription import Prescription, doses

_NAME_LENGTH = 32
_OUTSIDE, _DEFAULT, _POSITION_LOST, _FIRST_FREE, _LAST_CODE = 0, 1, 2, 3, 254
# The DDI, and its stored units in one kg, L or seed a hectare.
_QUANTITIES = {"mass": ("0006", 100), "volume": ("0001", 10_000), "count": ("000B", 0.1)}


def _add_polygons(
    parent: Element, polygons: Iterable[shapely.Polygon], kind: str, version: int
) -> None:
    """Version 3 allows one `PLN` in a field or zone, so that one holds all the rings."""
    element = None
    for polygon in polygons:
        if element is None or version > 3:
            element = SubElement(parent, "PLN", A=kind)
        for index, ring in enumerate(shapely.get_rings(polygon)):
            line = SubElement(element, "LSG", A="2" if index else "1")
            for longitude, latitude in ring.coords:
                SubElement(line, "PNT", A="2", C=f"{latitude:.9f}", D=f"{longitude:.9f}")


class _Task:
    def __init__(self, element: Element, prescription: Prescription, version: int) -> None:
        self.element, self._version = element, version
        self._terms, self._dosing = prescription.record, prescription.record.dosing
        self._ddi, self._per_unit = _QUANTITIES[self._dosing.kind]

    def stored(self, dose: float) -> int:
        """Product, not nitrogen, in the standard's units."""
        return round(float(self._dosing.metric_rate(dose)) * self._per_unit)

    def add_zone(
        self, code: int, name: str, dose: float, polygons: tuple[shapely.Polygon, ...] = ()
    ) -> None:
        if code > _LAST_CODE:
            raise GeopipeError(
                'This field has more rates than ISOXML has zones. Use `isoxml_type="grid2"`.'
            )
        zone = SubElement(self.element, "TZN", A=str(code), B=name)
        _add_polygons(zone, polygons, "2", self._version)
        SubElement(zone, "PDV", A=self._ddi, B=str(self.stored(dose)), C="PDT1", E="VPN1")

    def add_polygons(self, zones: gpd.GeoDataFrame) -> None:
        """One polygon a zone, as other software writes them, while the codes last."""
        parts = in_degrees(zones).explode(ignore_index=True)
        keys = parts.index
        if len(parts) > _LAST_CODE - _FIRST_FREE:
            # An island in a hole goes apart from the ring round it, or one list of rings would be ambiguous.
            shells = shapely.polygons(parts.exterior.to_numpy())
            inner, outer = shapely.STRtree(shells).query(shells, predicate="within")
            is_alike = doses(parts).to_numpy()[inner] == doses(parts).to_numpy()[outer]
            keys = [doses(parts), np.bincount(inner[is_alike], minlength=len(parts))]
        for code, (_, group) in enumerate(parts.groupby(keys), start=_FIRST_FREE):
            rate = doses(group).iloc[0]
            self.add_zone(code, self._dosing.label(rate), rate, tuple(group.geometry))

    def add_grid(self, zones: gpd.GeoDataFrame, path: Path, is_type_2: bool) -> None:
        which, transform = rate_grid(zones, self._terms)
        rates, rate_of = np.unique(doses(zones), return_inverse=True)
        if is_type_2:
            self.add_zone(_FIRST_FREE, "Grid", 0)
            values = np.array([*(self.stored(rate) for rate in rates[rate_of]), 0], "<i4")
        else:
            for code, rate in enumerate(rates, start=_FIRST_FREE):
                self.add_zone(code, self._dosing.label(rate), rate)
            values = np.array([*(rate_of + _FIRST_FREE), _OUTSIDE], np.uint8)
        size = path.write_bytes(values[which[::-1]].tobytes())  # rows run from south to north
        west, south = transform @ (0, len(which))
        corner = {"A": south, "B": west, "C": -transform.e, "D": transform.a}
        counts = {
            "E": which.shape[1],
            "F": which.shape[0],
            "G": path.stem,
            "H": size,
            "I": 2 if is_type_2 else 1,
        }
        attributes = {key: f"{value:.9f}" for key, value in corner.items()} | {
            key: str(value) for key, value in counts.items()
        }
        SubElement(self.element, "GRD", attributes | ({"J": str(_FIRST_FREE)} if is_type_2 else {}))


def write_isoxml(
    folder: Path,
    prescription: Prescription,
    fields: gpd.GeoDataFrame,
    settings: ExportSettings,
) -> None:
    folder = folder / "TASKDATA"
    folder.mkdir(parents=True)
    product, unit = prescription.record.product, prescription.record.unit
    version = settings.isoxml_version or 3
    root = Element(
        "ISO11783_TaskData",
        VersionMajor=str(version),
        VersionMinor="3",
        ManagementSoftwareManufacturer="geopipe",
        ManagementSoftwareVersion=__version__,
        DataTransferOrigin="1",
    )
    SubElement(root, "CTR", A="CTR1", B=xml_text(settings.client or "", _NAME_LENGTH))
    SubElement(root, "FRM", A="FRM1", B=xml_text(settings.farm or "", _NAME_LENGTH), I="CTR1")
    SubElement(root, "PDT", A="PDT1", B=xml_text(product.name, _NAME_LENGTH))
    scale = 1 / _QUANTITIES[prescription.record.dosing.kind][1] / RATE_UNITS[unit]
    decimals = 1 if product.n_percent else 0 if scale >= 1 else 2
    SubElement(
        root,
        "VPN",
        A="VPN1",
        B="0",
        C=f"{scale:.9f}".rstrip("0").rstrip("."),
        D=str(decimals),
        E=unit,
    )
    outlines = dict(zip(fields["field"], in_degrees(fields).geometry, strict=True))
    tasks = prescription.tasks()
    shown = labels([name for name, _ in tasks], _NAME_LENGTH)
    for number, ((name, zones), label) in enumerate(zip(tasks, shown, strict=True), start=1):
        area_ha = prescription.record.paddocks[name].area_ha
        field = SubElement(
            root,
            "PFD",
            A=f"PFD{number}",
            C=label,
            D=str(round(area_ha * M2_PER_HA)),
            E="CTR1",
            F="FRM1",
        )
        _add_polygons(field, polygon_parts(outlines[name]), "1", version)
        task = _Task(
            SubElement(
                root,
                "TSK",
                A=f"TSK{number}",
                B=label,
                C="CTR1",
                D="FRM1",
                E=f"PFD{number}",
                G="1",
                H=str(_DEFAULT),
                I=str(_POSITION_LOST),
                J=str(_OUTSIDE),
            ),
            prescription,
            version,
        )
        task.add_zone(_OUTSIDE, "Outside the field", 0)
        task.add_zone(_DEFAULT, "Default", fallback_dose(zones, prescription.record))
        task.add_zone(_POSITION_LOST, "Position lost", fallback_dose(zones, prescription.record))
        if settings.isoxml_type == "polygons" or spans_antimeridian(
            outlines[name].bounds
        ):  # no grid crosses the antimeridian
            task.add_polygons(zones)
        else:
            task.add_grid(zones, folder / f"GRD{number:05d}.bin", settings.isoxml_type == "grid2")
    indent(root)
    ElementTree(root).write(folder / "TASKDATA.XML", encoding="UTF-8", xml_declaration=True)
