"""A trial's plots across its surveys, with their treatments."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.names import as_counted
from geopipe.core.notes import note
from geopipe.core.sources import Source
from geopipe.core.tables import plain_name, read_table
from geopipe.measures.registry import estimate_columns
from geopipe.survey.survey import Survey

_PLOT = {"plot": ("plot_name", "plot_id", "plot_no", "plot_nr", "plot_number")}
_TREATMENT = ("treatment", "treatments", "trt")
_OWN_COLUMNS = ("date", "survey", "quantity", "mean", "se", "plots")
_MOST_NAMED = 5


@dataclass(frozen=True)
class Trial:
    surveys: Mapping[str, Survey]
    """By name, in the order of their days."""
    plots: pd.DataFrame
    """One row a survey and plot."""
    by: list[str]
    """The columns that together make a treatment."""
    means: pd.DataFrame | None
    """One row a survey, treatment and quantity. None without treatments."""


def _key(name: str) -> str:
    """So that Plot 7, 007 and 7.0 are one plot."""
    text = re.sub(r"^plot[\s_-]*(?=\d)", "", name.casefold().strip().removeprefix("'"))
    return re.sub(r"^0*(\d+)([.,]0)?$", r"\1", text)


def _some(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


def _treatments(source: Source, plots: pd.Series[str], surveys: pd.Series[str]) -> pd.DataFrame:
    """The table's other columns, row for row with `plots`."""
    first = read_table(source, _PLOT | {"treatment": _TREATMENT})
    first.require("plot")
    others = [*first.unused, *["treatment"] * ("treatment" in first)]
    own = {name: _TREATMENT if name == "treatment" else () for name in others}
    table = read_table(source, _PLOT | own)
    # Names are taken as they are spelled wherever two plots differ only in that.
    key = str if pd.concat([surveys, plots.map(_key)], axis=1).duplicated().any() else _key
    keys, wanted = table.cells["plot"].map(key), plots.map(key)
    table.refuse(keys == "", "plot", "but every row needs its plot")
    table.refuse(keys.duplicated(), "plot", "which an earlier line has too")
    if not keys.isin(wanted).any():
        raise GeopipeError(
            f"{source} names the plots {_some(table.cells['plot'])}, but the surveys have {_some(plots)}. Use the names in their plots.csv."
        )
    if len(unknown := table.cells["plot"][~keys.isin(wanted)]):
        note(f"No survey has these plots of {source.name}: {_some(unknown)}.")
    rows = table.cells.drop(columns="plot").set_axis(pd.Index(keys)).replace("", None)
    return rows.reindex(wanted).set_axis(plots.index)


def _attributes(survey: Survey) -> list[str]:
    """The user's own columns of its plots."""
    assert survey.plots is not None
    names = list(survey.plots.columns.drop("geometry"))
    return names[1 : names.index("observed_m2")]


def _factors(asked: Sequence[str], columns: Sequence[str], of_table: Sequence[str]) -> list[str]:
    known = {
        plain_name(name): column
        for column in columns
        for name in (column.removeprefix("plot_"), column)
    } | {plain_name(column): column for column in columns}
    if not asked:
        usual = [known[name] for name in _TREATMENT if name in known]
        if not usual and len(of_table) > 1:
            raise GeopipeError(f"Say with `by` which is the treatment: {', '.join(of_table)}.")
        return usual[:1] or list(of_table)
    for name in asked:
        if plain_name(name) not in known:
            raise GeopipeError(
                f"`by`: neither the plots nor `treatments` has a column {name}. They have {', '.join(columns) or 'none'}."
            )
    return list(dict.fromkeys(known[plain_name(name)] for name in asked))


def _labels(values: pd.Series[str]) -> pd.Series[str]:
    labels = values.convert_dtypes().astype("string").str.split().str.join(" ").replace("", None)
    labels = labels.str.replace(r"^(\d+)[.,]00?$", r"\1", regex=True)
    spellings = labels.dropna().drop_duplicates()
    if (is_alike := spellings.str.casefold().duplicated(keep=False)).any():
        raise GeopipeError(
            f"{values.name} holds {_some(spellings[is_alike])}, which differ only in capitals. Spell one treatment one way, and give others other names."
        )
    return labels


def _means(plots: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each plot is one replicate, whatever its size."""
    is_known = plots[by].notna().all(axis=1)
    if not is_known.any():
        raise GeopipeError(f"No plot has a value for {' and '.join(by)}.")
    if not is_known.all():
        note(
            f"These plots have no treatment, and are in no mean: {_some(plots['plot'][~is_known])}."
        )
    is_unseen = plots["observed_m2"].fillna(0).eq(0)
    is_in_part = (plots.get("photo_count", 0) == 0) & (plots.get("observed_share", 1) < 0.5)
    if len(unseen := plots[is_unseen | is_in_part]):
        note(
            f"The imagery shows under half of the plots {_some(unseen['plot'] + ' in ' + unseen['survey'])}. Each counts as whole if any of it was measured."
        )
    days = plots.drop_duplicates("survey").set_index("survey")["date"]
    orders = {name: sorted(plots[name].dropna().unique(), key=as_counted) for name in by}
    orders = {"survey": list(days.index), **orders, "quantity": estimate_columns(plots.columns)}
    values = (
        plots[is_known]
        .set_index(["survey", *by])[orders["quantity"]]
        .rename_axis(columns="quantity")
        .stack()
        .dropna()
    )
    means = values.groupby(list(orders)).agg(mean="mean", se="sem", plots="count").reset_index()
    means = means.sort_values(
        list(orders), key=lambda column: column.map(orders[column.name].index), ignore_index=True
    )
    means.insert(0, "date", means["survey"].map(days))
    return means


def make_trial(
    surveys: Mapping[str, Survey], treatments: Source | None, by: Sequence[str]
) -> Trial:
    if all(survey.day for survey in surveys.values()):
        surveys = dict(sorted(surveys.items(), key=lambda item: str(item[1].day)))
    plots = pd.concat(
        [pd.DataFrame(survey.plots).drop(columns="geometry") for survey in surveys.values()],
        keys=list(surveys),
    )
    names = pd.Series(plots.index.get_level_values(0))
    plots = plots.reset_index(drop=True)
    given = list(dict.fromkeys(name for each in surveys.values() for name in _attributes(each)))
    found = plots.drop(columns=["plot", *given])
    table = _treatments(treatments, plots["plot"], names) if treatments else plots[[]]
    retold = set(map(plain_name, table.columns))
    kept = [name for name in given if plain_name(name) not in retold]
    taken = {*_OWN_COLUMNS, *found.columns}
    attributes = pd.concat([plots[kept], table], axis=1)
    for clash in [name for name in attributes if name.lower() in taken]:
        name = clash
        while name.lower() in taken or name in attributes:
            name = f"plot_{name}"
        attributes = attributes.rename(columns={clash: name})
    factors = _factors(by, list(attributes.columns), list(attributes.columns[len(kept) :]))
    attributes = attributes.assign(**{name: _labels(attributes[name]) for name in factors})
    days = names.map({name: survey.day for name, survey in surveys.items()})
    keys = pd.DataFrame({"date": days, "survey": names, "plot": plots["plot"]})
    plots = pd.concat([keys, attributes, found], axis=1)
    return Trial(surveys, plots, factors, _means(plots, factors) if factors else None)
