"""One HTML file that needs no network: the decision, the imagery, every measure, the photos and the zones."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geopipe.export.colours import SPARED, marks_of, zone_colours
from geopipe.export.evidence import MARKED, Pictures, marked_ground
from geopipe.export.gis.rasters import quiet_helper
from geopipe.export.web.layers import as_base64, cell_layers, geojson, imagery_layer
from geopipe.export.words.story import PROVISIONAL, Letterhead, tell
from geopipe.export.words.survey import confidence, lead_columns
from geopipe.export.words.units import Units
from geopipe.measures.registry import quantity
from geopipe.prescription.prescription import Prescription, doses
from geopipe.prescription.reasons import RULE
from geopipe.survey.survey import Survey

_MOST_PHOTO_POINTS = 5000


def photo_points(
    photos: gpd.GeoDataFrame, thumbnails: Mapping[str, bytes], columns: list[str], units: Units
) -> list[dict[str, Any]]:
    placed = photos.dropna(subset="latitude")
    is_spaced = np.arange(len(placed)) % (len(placed) // _MOST_PHOTO_POINTS + 1) == 0
    return [
        {
            "place": [round(row["latitude"], 7), round(row["longitude"], 7)],
            "name": row["image"],
            "lines": [
                f"{quantity(name).label}: {units.amount(name, row[name])}"
                for name in columns
                if pd.notna(row.get(name))
            ]
            + ([row["note"]] if pd.notna(row["note"]) else []),
            "thumbnail": as_base64(thumbnails.get(row["image"], b"")),
        }
        for row in placed[is_spaced | placed["image"].isin(list(thumbnails))].to_dict("records")
    ]


def zone_layer(prescription: Prescription, units: Units) -> dict[str, Any]:
    zones, record = prescription.zones, prescription.record
    rates = {
        dose: (units.rate(record, dose), colour)
        for dose, colour in zone_colours(doses(zones)).items()
    }
    looks = [
        SPARED.get(reason) or rates[dose]
        for dose, reason in zip(doses(zones), zones["reason"], strict=True)
    ]
    labels, colours = zip(*looks, strict=True)
    reasons = ["" if each == RULE or each in SPARED else each for each in zones["reason"]]
    return {
        "title": f"{record.product.name} rate",
        "legend": [each for each in (*rates.values(), *SPARED.values()) if each[0] in set(labels)],
        "shapes": geojson(
            zones, label=labels, colour=colours, reason=reasons, fid=zones.index.tolist()
        ),
    }


def map_data(
    survey: Survey,
    prescription: Prescription | None,
    pictures: Pictures,
    head: Letterhead,
) -> dict[str, Any]:
    """All but the imagery."""
    assert survey.cells is not None and survey.fields is not None
    shown, units = survey.shown_layer(bool(prescription)), head.units
    story, leads = tell(survey, prescription, head), lead_columns(survey, prescription)
    cell_m = survey.summary.settings.cell_m if shown is survey.cells else None
    return {
        "title": story.title,
        "facts": story.facts,
        "decision": story.decision,
        "warning": PROVISIONAL * story.is_provisional,
        "findings": story.findings,
        "sureness": confidence(survey, prescription, units),
        "leads": leads,
        "cells": cell_layers(
            shown,
            cell_m,
            marks_of(survey, prescription.record if prescription else None),
            units,
        ),
        "fields": geojson(survey.fields, name=list(survey.fields["field"])),
        "plots": geojson(survey.plots) if survey.is_trial else None,
        "marked": [
            {"label": layer.label, "colour": layer.colour, "shapes": geojson(ground)}
            for layer, ground in marked_ground(survey)
        ],
        "photos": []
        if survey.photos is None
        else photo_points(survey.photos, pictures.thumbnails, leads, units),
        "pictures": {"caption": MARKED, "jpegs": list(map(as_base64, pictures.marked))},
        "zones": zone_layer(prescription, units) if prescription else None,
    }


def write_webmap(
    path: Path,
    survey: Survey,
    prescription: Prescription | None,
    pictures: Pictures,
    head: Letterhead,
) -> None:
    with quiet_helper() as helper:
        imagery = helper.submit(imagery_layer, preview) if (preview := pictures.preview) else None
        from geopipe.export.web.leaflet import page_showing

        data = map_data(survey, prescription, pictures, head)
        data["imagery"] = imagery.result() if imagery else None
    # Base64, because names may hold quotes or tags.
    text = as_base64(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())
    path.write_text(page_showing(text), encoding="utf-8")
