"""The web map's page. Apart from its data, since folium is slow to import."""

from importlib.resources import files

import folium
from folium.template import Template

_DATA_MARK, _LEAFLET_MARK = "@@data@@", "@@leaflet@@"


class _Script(folium.MacroElement):
    _template = Template(
        f"{{% macro header(this, kwargs) %}}{_LEAFLET_MARK}<style>{{{{ this.css }}}}</style>{{% endmacro %}}"
        "{% macro script(this, kwargs) %}{{ this.js }}\nshowSurvey({{ this._parent.get_name() }}, "
        f"JSON.parse(new TextDecoder().decode(bytesOf('{_DATA_MARK}'))));"
        "{% endmacro %}"
    )

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        assets = files(__package__)
        self.css, self.js = (
            "\n".join(
                (assets / f"{name}.{kind}").read_text(encoding="utf-8")
                for name in ("drawing", "webmap")
            )
            for kind in ("css", "js")
        )


def _leaflet() -> str:
    """Inside the page, so that it opens with no network."""
    css, js = (
        (files("xstatic.pkg.leaflet") / "data" / f"leaflet.{kind}").read_text(encoding="utf-8")
        for kind in ("css", "js")
    )
    return f"<style>{css}</style><script>{js.split('//# sourceMappingURL')[0]}</script>"


def page_showing(json_base64: str) -> str:
    page = folium.Map(tiles=None, control_scale=True, max_zoom=28, zoom_snap=0.25, font_size="13px")
    page.default_js, page.default_css, page.glyphicons_css = [], [], ""
    _Script().add_to(page)
    # Put in last: folium compiles its own output as a template, which is slow for megabytes.
    return (
        page.get_root().render().replace(_LEAFLET_MARK, _leaflet()).replace(_DATA_MARK, json_base64)
    )
