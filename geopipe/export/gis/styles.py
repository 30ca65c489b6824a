"""QGIS styles: legends, colours and field aliases with units."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pandas as pd

from geopipe.export.colours import SPARED, Marks, colour_at, value_range, zone_colours
from geopipe.export.words.units import Units
from geopipe.measures.registry import derived_layer, estimate_columns, quantity
from geopipe.prescription.prescription import doses, rate_labels
from geopipe.prescription.reasons import BUFFER, EXCLUDED

_CLASSES = 6
_SYMBOLS = {"Point": "marker", "LineString": "line", "MultiPolygon": "fill"}
_OUTLINE = "#404040"
_HATCHES = {BUFFER: "diagonal_x", EXCLUDED: "b_diagonal"}
_LABELS = {
    "fields": "field",
    "plots": "plot",
    "management_zones": "zone",
    "zones": "round(product_rate, if(product_rate < 10, 2, 0)) || ' ' || product_unit",
}


def _options(parent: Element, values: Mapping[str, str]) -> None:
    options = SubElement(parent, "Option", type="Map")
    for name, value in values.items():
        SubElement(options, "Option", name=name, value=value, type="QString")


def _symbol(
    symbols: Element,
    name: str,
    kind: str,
    colour: str,
    outline: str | None = None,
    style: str = "solid",
) -> None:
    """`kind` is fill, line, marker, or footprint: a fill with a dot that shows at any scale."""
    symbol = SubElement(symbols, "symbol", name=name, type="fill" if kind == "footprint" else kind)
    stroke = {"outline_color": outline or colour, "outline_width": "0.2" if outline else "0"}
    if kind == "line":
        _options(
            SubElement(symbol, "layer", {"class": "SimpleLine"}),
            {"line_color": colour, "line_width": "0.4"},
        )
    elif kind == "marker":
        _options(
            SubElement(symbol, "layer", {"class": "SimpleMarker"}),
            {"color": colour, "size": "1.8", **stroke},
        )
    else:
        fill = {"color": colour, "style": style if colour else "no"}
        _options(SubElement(symbol, "layer", {"class": "SimpleFill"}), fill | stroke)
    if kind == "footprint":
        _symbol(
            SubElement(symbol, "layer", {"class": "CentroidFill"}),
            f"@{name}@1",
            "marker",
            colour,
            "#ffffff",
        )


def _graduated(
    root: Element,
    column: str,
    kind: str,
    classes: Sequence[tuple[float, float, str, str]],
    outline: str | None = None,
) -> None:
    """Each class is its lower and upper value, its label and its colour."""
    renderer = SubElement(
        root, "renderer-v2", type="graduatedSymbol", attr=column, graduatedMethod="GraduatedColor"
    )
    ranges, symbols = SubElement(renderer, "ranges"), SubElement(renderer, "symbols")
    for index, (lower, upper, label, colour) in enumerate(classes):
        SubElement(
            ranges,
            "range",
            lower=f"{lower:.6f}",
            upper=f"{upper:.6f}",
            label=label,
            symbol=str(index),
            render="true",
        )
        _symbol(symbols, str(index), kind, colour, outline)


def _value_classes(
    column: str, values: pd.Series[float], marks: Sequence[float] = ()
) -> list[tuple[float, float, str, str]]:
    """Between the marks, or else in even steps."""
    shown = quantity(column)
    low, high = value_range(values.to_numpy(float), shown)
    edges = list(marks) or [low + (high - low) * step / _CLASSES for step in range(1, _CLASSES)]
    words = [Units(is_us=False).brief(column, edge) for edge in edges]
    labels = [
        f"under {words[0]}",
        *map(" to ".join, itertools.pairwise(words)),
        f"over {words[-1]}",
    ]
    unit = Units(is_us=False).of(column)[1].removeprefix("%").strip()
    # The outer classes are open, since QGIS does not draw a value that is in none.
    limits = [-1e12, *edges, 1e12]
    return [
        (limits[i], limits[i + 1], f"{label} {unit}".strip(), colour_at(shown, i / len(edges)))
        for i, label in enumerate(labels)
    ]


def _rules(root: Element, rules: Iterable[tuple[str, str, str, str]]) -> None:
    """Each is a filter, its label, its colour and its fill."""
    renderer = SubElement(root, "renderer-v2", type="RuleRenderer")
    listed, symbols = SubElement(renderer, "rules", key="all"), SubElement(renderer, "symbols")
    for index, (condition, label, colour, fill) in enumerate(rules):
        SubElement(listed, "rule", key=str(index), filter=condition, label=label, symbol=str(index))
        _symbol(symbols, str(index), "fill", colour, _OUTLINE if fill == "solid" else colour, fill)


def _zone_rules(zones: pd.DataFrame) -> list[tuple[str, str, str, str]]:
    column, spared = doses(zones).name, f"coalesce(reason, '') IN ('{BUFFER}', '{EXCLUDED}')"
    return [
        *(
            (f"{column} > {lower} AND {column} <= {upper} AND NOT {spared}", label, colour, "solid")
            for lower, upper, label, colour in _rate_classes(zones)
        ),
        *(
            (f"reason = '{reason}'", *look, _HATCHES[reason])
            for reason, look in SPARED.items()
            if reason in set(zones["reason"])
        ),
    ]


def _labels(root: Element, expression: str) -> None:
    root.set("labelsEnabled", "1")
    settings = SubElement(SubElement(root, "labeling", type="simple"), "settings")
    style = SubElement(settings, "text-style", fieldName=expression, isExpression="1", fontSize="9")
    SubElement(
        style, "text-buffer", bufferDraw="1", bufferSize="0.8", bufferColor="255,255,255,255"
    )
    SubElement(settings, "placement", placement="4")  # level, and within the polygon
    SubElement(settings, "rendering", minFeatureSize="6")


def _rate_classes(zones: pd.DataFrame) -> list[tuple[float, float, str, str]]:
    """One for each rate, and wide enough that a rate edited later is still drawn."""
    labels, colours = rate_labels(zones), zone_colours(doses(zones))
    limits = [-1.0, *((low + high) / 2 for low, high in itertools.pairwise(labels)), 1e12]
    return [
        (limits[i], limits[i + 1], label, colours[dose])
        for i, (dose, label) in enumerate(labels.items())
    ]


def _zone_classes(zones: pd.DataFrame) -> list[tuple[float, float, str, str]]:
    means, colours = zones.groupby("zone")["mean"].first(), zone_colours(zones["zone"])
    return [
        (zone - 0.5, zone + 0.5, f"Zone {zone}, mean {means[zone]:.4g}", colour)
        for zone, colour in colours.items()
    ]


def _label_renderer(root: Element, colours: Mapping[str, str]) -> None:
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr="label")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for label, colour in colours.items():
        SubElement(
            categories,
            "category",
            value=label,
            label=label.capitalize(),
            symbol=label,
            render="true",
        )
        _symbol(symbols, label, "marker", colour)


def _describe_fields(root: Element, columns: Iterable[str], hidden: Sequence[str]) -> None:
    aliases, widgets = SubElement(root, "aliases"), SubElement(root, "fieldConfiguration")
    for index, column in enumerate(columns):
        SubElement(aliases, "alias", field=column, index=str(index), name=quantity(column).title)
        if column in hidden:
            SubElement(SubElement(widgets, "field", name=column), "editWidget", type="Hidden")


def layer_style(
    name: str, frame: pd.DataFrame, hidden: Sequence[str] = (), marks: Marks | None = None
) -> str:
    root = Element("qgis", version="3.22", styleCategories="Symbology|Labeling|Fields|Forms")
    estimates, derived = estimate_columns(frame.columns), derived_layer(name)
    if name in _LABELS:
        _labels(root, _LABELS[name])
    if name == "zones":
        _rules(root, _zone_rules(frame))
    elif name == "exclusions":
        _rules(
            root,
            [
                ("buffer_m > 0", *SPARED[BUFFER], _HATCHES[BUFFER]),
                ("ELSE", *SPARED[EXCLUDED], _HATCHES[EXCLUDED]),
            ],
        )
    elif name == "management_zones":
        _graduated(root, "zone", "fill", _zone_classes(frame), _OUTLINE)
    elif name == "applied":
        _graduated(root, "n_kg_ha", "fill", _value_classes("n_kg_ha", frame["n_kg_ha"]), _OUTLINE)
    elif derived and derived.by_label:
        _label_renderer(root, derived.by_label)
    elif estimates and name != "fields":
        kind = "footprint" if name == "photos" else "fill"
        _graduated(
            root,
            estimates[0],
            kind,
            _value_classes(estimates[0], frame[estimates[0]], (marks or {}).get(estimates[0], ())),
        )
    else:
        symbols = SubElement(SubElement(root, "renderer-v2", type="singleSymbol"), "symbols")
        if derived:
            _symbol(symbols, "0", _SYMBOLS[derived.geometry], derived.colour)
        else:
            _symbol(symbols, "0", "fill", "", _OUTLINE)
    _describe_fields(root, frame.columns.drop("geometry", errors="ignore"), hidden)
    return tostring(root, encoding="unicode")


def raster_style(column: str, values: pd.Series[float], marks: Sequence[float] = ()) -> str:
    shown = quantity(column)
    low, high = value_range(values.to_numpy(float), shown, marks)
    root = Element("qgis", version="3.22")
    limits = {"classificationMin": str(low), "classificationMax": str(high)}
    renderer = SubElement(
        SubElement(root, "pipe"),
        "rasterrenderer",
        limits,
        type="singlebandpseudocolor",
        band="1",
        opacity="1",
    )
    shader = SubElement(
        SubElement(renderer, "rastershader"),
        "colorrampshader",
        colorRampType="INTERPOLATED",
        minimumValue=str(low),
        maximumValue=str(high),
    )
    for value in (low, *marks, high) if marks else np.linspace(low, high, _CLASSES).tolist():
        share = (value - low) / (high - low)
        SubElement(
            shader,
            "item",
            value=str(value),
            color=colour_at(shown, share),
            alpha="255",
            label=Units(is_us=False).amount(column, value),
        )
    SubElement(shader, "rampLegendSettings", useContinuousLegend="0")
    return tostring(root, encoding="unicode")
