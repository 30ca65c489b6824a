"""The map beside the steps. It fetches what it shows from `routes`."""

import json
from collections.abc import Callable
from typing import Any

import shapely
from nicegui import ui

_NO_TOOLBAR = {
    "draw": dict.fromkeys(
        ("polyline", "polygon", "rectangle", "circle", "marker", "circlemarker"), False
    ),
    "edit": {"remove": False},
}


class Viewer:
    def __init__(self, subject: str, with_results: bool) -> None:
        """It keeps its place for as long as the `subject` is the same."""
        self._on_drawn: Callable[[shapely.Geometry], Any] = lambda _: None
        options = {"maxZoom": 27, "zoomSnap": 0.25, "attributionControl": True}
        self._map = ui.leaflet(
            zoom=2, options=options, draw_control=_NO_TOOLBAR, hide_drawn_items=True
        ).classes("viewer")
        self._map.clear_layers()
        self._map.on("init", lambda: self._call("show", subject, with_results))
        self._map.on(
            "drawn", lambda event: self._on_drawn(shapely.from_geojson(json.dumps(event.args)))
        )

    def _call(self, function: str, *arguments: object) -> None:
        ui.run_javascript(
            f"viewer.{function}(getElement({self._map.id}), ...{json.dumps(arguments)})"
        )

    def draw(self, then: Callable[[shapely.Geometry], Any], is_line: bool = False) -> None:
        """`then` gets the shape, in degrees."""
        self._on_drawn = then
        self._call("draw", is_line)

    def on_spot(self, then: Callable[[dict[str, Any]], Any]) -> None:
        """`then` gets the `latitude` and `longitude` that were clicked, and any `photo` and `zone` there."""
        self._map.on("spot", lambda event: then(event.args))
