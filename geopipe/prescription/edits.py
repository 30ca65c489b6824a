"""Take back zones that were edited in QGIS."""

import hashlib
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.geometry import SLIVER_M2, mended, only_polygons, polygon_parts
from geopipe.core.notes import note
from geopipe.core.units import M2_PER_HA
from geopipe.prescription.amounts import skipped_zones, summarise
from geopipe.prescription.attributes import Attributes, recognise
from geopipe.prescription.constraints import Constraints
from geopipe.prescription.exclusions import described, excluded_zones, grounds
from geopipe.prescription.headroom import Headroom
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.reasons import EDITED, EXCLUDED, SKIPPED
from geopipe.prescription.record import PaddockRecord, PrescriptionRecord

WRITTEN_RATE = "written_n_kg_ha"
"""A hidden copy of each zone's rate, which shows whether the N or the product rate was edited."""

_HAIR_M = 1e-4


def _edited_rates(zones: gpd.GeoDataFrame, record: PrescriptionRecord) -> pd.Series[float]:
    dosing, unit = record.dosing, record.unit
    written, by_n = zones[WRITTEN_RATE].astype(float), zones["n_kg_ha"].astype(float)
    by_product, rounding = dosing.dose(zones["product_rate"].astype(float)), dosing.dose(0.006)
    n_changed = by_n.notna() & ~np.isclose(by_n, written)
    product_changed = by_product.notna() & ~np.isclose(by_product, written, 0, rounding)
    rates: pd.Series[float] = by_n.mask(product_changed & ~n_changed, by_product).fillna(by_product)
    problems = {
        "has n_kg_ha and product_rate edited to different rates": n_changed
        & product_changed
        & ~np.isclose(by_n, by_product, rtol=0.01),
        "has an n_kg_ha, but this product is dosed by its product_rate": by_n.notna()
        & (not dosing.product.n_percent),
        f"needs a rate from 0 to {dosing.label(round(dosing.most))}": ~rates.between(
            0, dosing.most
        ),
        "has another product_unit; change units with `geopipe prescribe`": zones[
            "product_unit"
        ].fillna(unit)
        != unit,
    }
    for problem, is_bad in problems.items():
        if is_bad.any():
            raise GeopipeError(f"Zone {is_bad.idxmax()} (its fid) {problem}. Correct it and save.")
    return rates


def zones_digest(zones: gpd.GeoDataFrame) -> str:
    """Changes with any zone's shape or rate."""
    rows = zip(
        zones.geometry.to_wkb(hex=True),
        zones["n_kg_ha"].astype(float),
        zones["product_rate"].astype(float),
        strict=True,
    )
    return hashlib.sha256(repr(sorted(map(str, rows))).encode()).hexdigest()


def as_exported(zones: gpd.GeoDataFrame, record: PrescriptionRecord) -> Prescription:
    """The prescription that the tractor's files hold. Zones that were edited since are refused."""
    if record.zones_sha256:
        is_same = zones_digest(zones) == record.zones_sha256
    else:  # as 0.2.0 wrote it
        is_same = np.allclose(
            _edited_rates(zones, record), zones[WRITTEN_RATE].astype(float)
        ) and np.allclose(zones.area / M2_PER_HA, zones["area_ha"].astype(float))
    if not is_same:
        raise GeopipeError(
            "The zones were edited after the tractor's files were written. Run `geopipe export` first."
        )
    return Prescription(zones.assign(reason=zones.get("reason", zones["basis"])), record)


def _without_overlaps(zones: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A newer zone takes the ground of an older one."""
    shapes = zones.geometry.to_numpy().copy()
    pairs = zones.sindex.query(zones.geometry, predicate="intersects")
    pairs = pairs[:, pairs[1] > pairs[0]]
    # Nearly all pairs only touch, and cutting is slow where a zone has thousands of holes.
    small, large = np.take_along_axis(pairs, shapely.area(shapes)[pairs].argsort(axis=0), axis=0)
    cores = shapes.copy()
    cores[np.unique(small)] = shapely.buffer(shapes[np.unique(small)], -_HAIR_M, join_style="mitre")
    shapely.prepare(shapes)
    for one, other in pairs[:, shapely.intersects(shapes[large], cores[small])].T:
        if (shapes[one] & shapes[other]).area > SLIVER_M2:
            shapes[one] = only_polygons(shapes[one] - shapes[other])
    return zones.set_geometry(gpd.GeoSeries(shapes, zones.index, crs=zones.crs))


def _check_limits(name: str, rates: list[float], record: PrescriptionRecord) -> None:
    highest, options = record.paddocks[name].highest_rate_kg_ha, record.settings
    if highest is not None and max(rates, default=0) > highest + 1e-6:
        raise GeopipeError(
            f"Field {name} has a zone above its limit of {record.dosing.label(round(highest, 2))}. Lower it, or prescribe again with another limit."
        )
    lowest = max(
        options.min_rate,
        record.dosing.dose(options.spreader_min or 0),
    )
    lowest = lowest if highest is None else min(lowest, highest)
    if any(0 < rate < lowest - 1e-6 for rate in rates):
        raise GeopipeError(
            f"Field {name} has a zone below its minimum of {record.dosing.label(round(lowest, 2))}. Raise it or make it 0, or prescribe again with another minimum."
        )


def _check_attributes(fields: gpd.GeoDataFrame, record: PrescriptionRecord) -> None:
    """The zones were made for the skips, rules and limits that the boundary held then."""
    meanings = recognise(fields.columns, bool(record.product.n_percent))
    for row in fields.to_dict("records"):
        name = row["field"]
        if name not in record.paddocks:
            raise GeopipeError(
                f"Field {name} is not in this prescription. Run `geopipe prescribe` again."
            )
        now = {key: str(value) for key, value in Attributes(name, row, meanings).given.items()}
        then = record.paddocks[name].attributes
        if changed := now.items() ^ (now if then is None else then).items():
            raise GeopipeError(
                f"Field {name} has another {min(changed)[0]} in the boundary than it was prescribed with. Run `geopipe prescribe` again; edited zones are kept in superseded/."
            )


def _field_zones(
    name: str, ground: shapely.Geometry, zones: gpd.GeoDataFrame, record: PrescriptionRecord
) -> list[dict[str, Any]]:
    """`ground` is the field without its exclusions."""
    bare_m2 = (ground - zones.union_all()).area
    if bare_m2 > max(SLIVER_M2, 1e-4 * ground.area):
        raise GeopipeError(
            f"{bare_m2:,.0f} m² of field {name} has no zone, where a terminal may keep its last rate. Draw a zone there, at 0 if need be."
        )
    shapely.prepare(ground)
    rows = [
        row | {"field": name, "geometry": part}
        for row, is_within in zip(
            zones.to_dict("records"),
            shapely.covers(ground, zones.geometry.to_numpy()) & zones.geom_type.eq("Polygon"),
            strict=True,
        )
        for part in ([row["geometry"]] if is_within else polygon_parts(row["geometry"] & ground))
        if part.area > (SLIVER_M2 if row["field"] != name or row["was_spared"] else 1e-6)
    ]
    _check_limits(name, [row["dose"] for row in rows], record)
    return rows


def _within_cap(
    zones: gpd.GeoDataFrame,
    fields: gpd.GeoDataFrame,
    bounds: Constraints,
    record: PrescriptionRecord,
) -> dict[str, PaddockRecord]:
    """The paddocks that a farm's cap bears on, with the room that its ledger now leaves them."""
    found = {}
    for name, ground in zip(fields["field"], fields.geometry, strict=True):
        paddock, own = record.paddocks[name], zones[zones["field"] == name]
        if paddock.cap_kg_ha is None or bounds.dressings is None:
            continue
        headroom = Headroom.of(ground, paddock.cap_kg_ha, bounds.dressings)
        left = headroom.least_on(own.geometry.to_numpy())
        if (is_over := own["dose"].to_numpy() > left + 1e-6).any():
            raise GeopipeError(
                f"Field {name} has a zone of {own['dose'][is_over].iloc[0]:g} kg N/ha on ground that the yearly cap leaves only {left[is_over][0]:g}. Lower it, or prescribe again."
            )
        found[name] = paddock.but(even_highest_kg_ha=headroom.left_kg_ha.min())
    return found


def adopt_edits(
    zones: gpd.GeoDataFrame,
    fields: gpd.GeoDataFrame,
    bounds: Constraints,
    record: PrescriptionRecord,
) -> Prescription:
    """Zones are clipped to their fields. Exclusions and skipped paddocks get nothing, whatever was typed."""
    _check_attributes(fields, record)
    zones = zones[zones.geometry.notna()].to_crs(fields.crs).sort_index()
    rates = _edited_rates(zones, record)
    was_spared = zones["basis"].isin([EXCLUDED, SKIPPED])
    is_edited = ~np.isclose(rates, zones[WRITTEN_RATE].astype(float)) | was_spared
    zones = zones.assign(
        dose=rates,
        was_spared=was_spared,
        field=zones.get("field"),
        **{
            name: zones.get(name, zones["basis"]).mask(is_edited, EDITED).fillna(EDITED)
            for name in ("basis", "reason")
        },
    )
    shapes = zones.force_2d()
    is_odd = ~shapes.is_valid | shapes.geom_type.ne("Polygon")
    shapes[is_odd] = [only_polygons(mended(each)) for each in shapes[is_odd]]
    zones = _without_overlaps(zones.set_geometry(shapes))
    excluded = grounds(bounds.exclusions)
    all_excluded = shapely.union_all(list(excluded.values()))
    rows, overruled_m2 = [], 0.0
    for name, ground in zip(fields["field"], fields.geometry, strict=True):
        own = zones.iloc[np.sort(zones.sindex.query(ground, predicate="intersects"))]
        if record.paddocks[name].rule is None:
            spared = ground
            rows += skipped_zones(name, ground)
        else:
            spared = ground & all_excluded
            rows += excluded_zones(name, ground, excluded)
            rows += _field_zones(name, only_polygons(ground - all_excluded), own, record)
        overruled_m2 += own[own["dose"] > 0].intersection(spared).area.sum()
    if overruled_m2 > SLIVER_M2:
        note(
            f"{overruled_m2:,.1f} m² of the zones lie on excluded or skipped ground, which still gets nothing."
        )
    table = gpd.GeoDataFrame(rows, crs=fields.crs).drop(
        columns=[WRITTEN_RATE, "was_spared"], errors="ignore"
    )
    paddocks = dict(record.paddocks) | _within_cap(table, fields, bounds, record)
    terms = record.but(exclusions=described(bounds.exclusions), paddocks=paddocks, farm=bounds.farm)
    prescription = summarise(table, terms)
    most, unit = record.settings.total_product, prescription.record.amount_unit
    if most and prescription.record.total_product > 1.0001 * most:
        raise GeopipeError(
            f"The edited zones need {prescription.record.total_product:,.0f} {unit}, and the total was fixed at {most:,.0f}. Lower them, or prescribe again with another total."
        )
    return prescription
