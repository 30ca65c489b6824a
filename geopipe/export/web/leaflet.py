"""The web map's page. Apart from its data, since folium is slow to import."""

from importlib.resources import files

import folium
from folium.template import Template

_DATA_MARK = "@@data@@"


class _Script(folium.MacroElement):
    _template = Template(
        "{% macro header(this, kwargs) %}<style>{{ this.css }}</style>{% endmacro %}"
        "{% macro script(this, kwargs) %}{{ this.js }}\nshowSurvey({{ this._parent.get_name() }}, "
        f"JSON.parse(new TextDecoder().decode(bytesOf('{_DATA_MARK}'))));"
        "{% endmacro %}"
    )

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        assets = files(__package__)
        self.css, self.js = (
            (assets / f"webmap.{kind}").read_text(encoding="utf-8") for kind in ("css", "js")
        )


def page_showing(json_base64: str) -> str:
    page = folium.Map(
        tiles=None,
        control_scale=True,
        max_zoom=28,
        zoom_snap=0.25,
        prefer_canvas=True,
        font_size="13px",
    )
    page.default_js = [link for link in page.default_js if link[0] == "leaflet"]
    page.default_css = [link for link in page.default_css if link[0] == "leaflet_css"]
    page.get_root().title = "Field map"  # type: ignore[attr-defined]
    _Script().add_to(page)
    # Put in last: folium compiles its own output as a template, which is slow for megabytes.
    return page.get_root().render().replace(_DATA_MARK, json_base64)
