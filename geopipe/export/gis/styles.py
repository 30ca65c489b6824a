"""QGIS styles: legends, colours and field aliases with units."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import pandas as pd

from geopipe.export.colours import colour_at, value_range, zone_colours
from geopipe.measures.registry import derived_layer, estimate_columns, quantity
from geopipe.prescription.prescription import doses, rate_labels

_CLASSES = 6
_SYMBOLS = {"Point": "marker", "LineString": "line", "MultiPolygon": "fill"}
_OUTLINE = "#404040"


def _options(parent: Element, values: Mapping[str, str]) -> None:
    options = SubElement(parent, "Option", type="Map")
    for name, value in values.items():
        SubElement(options, "Option", name=name, value=value, type="QString")


def _symbol(
    symbols: Element, name: str, kind: str, colour: str, outline: str | None = None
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
        fill = {"color": colour, "style": "solid" if colour else "no"}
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


def _value_classes(column: str, values: pd.Series[float]) -> list[tuple[float, float, str, str]]:
    shown = quantity(column)
    low, high = value_range(values.to_numpy(float), shown)
    edges = [low + (high - low) * step / _CLASSES for step in range(_CLASSES + 1)]
    # The outer classes are open, since QGIS does not draw a value that is in none.
    limits = [-1e12, *edges[1:-1], 1e12]
    return [
        (
            limits[i],
            limits[i + 1],
            f"{shown.format(edges[i])} to {shown.format(edges[i + 1])} {shown.unit}",
            colour_at(shown, i / (_CLASSES - 1)),
        )
        for i in range(_CLASSES)
    ]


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


def layer_style(name: str, frame: pd.DataFrame, hidden: Sequence[str] = ()) -> str:
    root = Element("qgis", version="3.22", styleCategories="Symbology|Fields|Forms")
    estimates, derived = estimate_columns(frame.columns), derived_layer(name)
    if name == "zones":
        _graduated(root, str(doses(frame).name), "fill", _rate_classes(frame), _OUTLINE)
    elif name == "management_zones":
        _graduated(root, "zone", "fill", _zone_classes(frame), _OUTLINE)
    elif name == "applied":
        _graduated(root, "n_kg_ha", "fill", _value_classes("n_kg_ha", frame["n_kg_ha"]), _OUTLINE)
    elif derived and derived.by_label:
        _label_renderer(root, derived.by_label)
    elif estimates and name != "fields":
        kind = "footprint" if name == "photos" else "fill"
        _graduated(root, estimates[0], kind, _value_classes(estimates[0], frame[estimates[0]]))
    else:
        symbols = SubElement(SubElement(root, "renderer-v2", type="singleSymbol"), "symbols")
        if derived:
            _symbol(symbols, "0", _SYMBOLS[derived.geometry], derived.colour)
        elif name == "exclusions":
            _symbol(symbols, "0", "fill", "#d55e00")
        else:
            _symbol(symbols, "0", "fill", "", _OUTLINE)
    _describe_fields(root, frame.columns.drop("geometry", errors="ignore"), hidden)
    return tostring(root, encoding="unicode")


def raster_style(column: str, values: pd.Series[float]) -> str:
    shown = quantity(column)
    low, high = value_range(values.to_numpy(float), shown)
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
    for step in range(_CLASSES):
        share = step / (_CLASSES - 1)
        value = low + share * (high - low)
        SubElement(
            shader,
            "item",
            value=str(value),
            color=colour_at(shown, share),
            alpha="255",
            label=f"{shown.format(value)} {shown.unit}",
        )
    SubElement(shader, "rampLegendSettings", useContinuousLegend="0")
    return tostring(root, encoding="unicode")
