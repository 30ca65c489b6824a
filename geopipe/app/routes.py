"""What the map fetches. Each is of the visit that is open, and none takes a path."""

import io
from contextlib import suppress
from typing import Annotated, Any

import geopandas as gpd
import numpy as np
from fastapi import FastAPI, Path, Response
from fastapi.responses import JSONResponse
from PIL import Image
from pyproj import CRS

from geopipe.app.desk import Desk
from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, transformer
from geopipe.export.evidence import OVERLAYS, Pictures
from geopipe.export.gis.survey_files import read_layer, read_survey, read_zones
from geopipe.export.web.layers import geojson
from geopipe.export.web.tiles import file_tile
from geopipe.export.web.webmap import map_data
from geopipe.imagery.photo import decode
from geopipe.measures.declarations import PLANTS
from geopipe.measures.registry import derived_layer, kinds
from geopipe.pipeline.letterhead import letterhead
from geopipe.prescription.prescription import Prescription
from geopipe.prescription.record import PrescriptionRecord

_MOST_POINTS = 5000
_Zoom = Annotated[int, Path(ge=0, le=28)]


def _picture(content: bytes | None) -> Response:
    kind = "image/png" if content and content.startswith(b"\x89PNG") else "image/jpeg"
    return Response(content, 200 if content else 204, {"Cache-Control": "no-store"}, kind)


def _results(desk: Desk) -> dict[str, Any]:
    survey = read_survey(desk.folder)
    if survey.cells is None:
        return {}
    record = PrescriptionRecord.of(survey.summary)
    zones = read_zones(desk.folder) if record else None
    prescription = (
        Prescription(zones.assign(reason=zones.get("reason", "")), record)
        if record and zones is not None
        else None
    )
    data = map_data(survey, prescription, Pictures(desk.folder), letterhead(desk.farm, record))
    mapped = [kinds()[name] for name in survey.summary.blocks if name in kinds()]
    return data | {
        "bounds": data["cells"]["bounds"],
        "hasPlants": any(kind.points for kind in mapped),
        "masks": [
            {
                "label": f"What the {kind.name} model saw",
                "url": f"/masks/{kind.name}/{{z}}/{{x}}/{{y}}",
            }
            for kind in mapped
            if (desk.folder / "masks" / f"{kind.name}_classes.tif").exists()
        ],
    }


def _view(desk: Desk, with_results: bool) -> dict[str, Any]:
    data: dict[str, Any] = {
        "leads": [],
        "marked": [],
        "masks": [],
        "photos": [],
        "fields": geojson(gpd.GeoDataFrame(geometry=[], crs=WGS84)),
    }
    corners: list[Any] = []
    if looked := desk.looked:
        names = {str(path): name for name, path in looked.photos.items()}
        placed = [each for each in looked.files if each.path in names and each.latitude is not None]
        data["photos"] = [
            {"place": [each.latitude, each.longitude], "name": names[each.path], "lines": []}
            for each in placed[:: len(placed) // _MOST_POINTS + 1]
        ]
        corners += [each["place"] for each in data["photos"]]
        if tiles := looked.tiles:
            data["imagery"] = {
                "url": f"/tiles/{{z}}/{{x}}/{{y}}?{tiles.reduced.stem}",
                "bounds": tiles.corners,
            }
            corners += tiles.corners
    with suppress(GeopipeError):  # which the step itself names
        if farm := desk.farm:
            paddocks = farm.paddocks
            data["fields"] = geojson(paddocks, name=list(paddocks["field"]))
            data["exclusions"] = geojson(farm.exclusions(paddocks.crs))
            corners = corners or paddocks.to_crs(WGS84).total_bounds.reshape(2, 2)[:, ::-1].tolist()
        if with_results and desk.summary:
            data |= _results(desk)
    return {
        "bounds": [np.min(corners, 0).tolist(), np.max(corners, 0).tolist()] if corners else None
    } | data


def add_routes(routes: FastAPI, desk: Desk) -> None:
    @routes.get("/view")
    def view(results: bool = False) -> Response:
        return JSONResponse(_view(desk, results) if desk.home else {})

    @routes.get("/tiles/{zoom}/{x}/{y}")
    def tile(zoom: _Zoom, x: int, y: int) -> Response:
        tiles = desk.looked and desk.looked.tiles
        return _picture(tiles.tile(zoom, x, y) if tiles else None)

    @routes.get("/masks/{measure}/{zoom}/{x}/{y}")
    def mask(measure: str, zoom: _Zoom, x: int, y: int) -> Response:
        path = (
            desk.folder / "masks" / f"{measure}_classes.tif"
            if desk.home and measure in kinds()
            else None
        )
        return _picture(file_tile(path, zoom, x, y) if path and path.exists() else None)

    @routes.get("/plants")
    def plants(box: str) -> Response:
        summary, layer = desk.summary, derived_layer(PLANTS)
        assert summary is not None and layer is not None
        bounds = transformer(WGS84, CRS(summary.crs)).transform_bounds(
            *np.array(box.split(","), float)
        )
        found = read_layer(desk.folder, PLANTS, ["label"], bounds, most=_MOST_POINTS + 1).to_crs(
            WGS84
        )
        rows = zip(
            found.geometry.y,
            found.geometry.x,
            found["label"].map(layer.by_label).fillna("#fff"),
            strict=True,
        )
        return JSONResponse([] if len(found) > _MOST_POINTS else list(rows))

    @routes.get("/photo")
    def photo(name: str) -> Response:
        if not desk.looked or name not in desk.looked.photos:
            return Response(status_code=404)
        endings = ["classes", *(kind.points.name for kind in kinds().values() if kind.points)]
        for ending in endings:
            if (marked := desk.folder / OVERLAYS / f"{name}.{ending}.jpg").exists():
                return _picture(marked.read_bytes())
        Image.fromarray(decode(desk.looked.photos[name])[..., :3]).save(
            buffer := io.BytesIO(), "jpeg", quality=90
        )
        return _picture(buffer.getvalue())
