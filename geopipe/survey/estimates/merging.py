"""Several sources and several measures, as one table."""

import functools
from collections.abc import Sequence

import geopandas as gpd
import pandas as pd

from geopipe.measures.registry import reconcile
from geopipe.measures.withholding import COLUMN as WITHHELD
from geopipe.survey.summary import Summary
from geopipe.survey.survey import INTERPOLATED, sources


def _prefer(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """A mosaic's own estimate wherever it saw the ground, and the photos' elsewhere."""
    return first.where(first["observed_m2"] > 0, second.reindex(columns=first.columns), axis=0)


def _levelled(aerial: pd.DataFrame, close: pd.DataFrame) -> pd.DataFrame:
    """The close photos' estimate wherever there is one, unless the mosaic saw that it is not pasture."""
    is_seen = aerial["observed_m2"] > 0
    is_closer = (close.iloc[:, 1].notna() & aerial[WITHHELD].isna()) | ~is_seen
    frame = close.where(is_closer, aerial.reindex(columns=close.columns), axis=0)
    kept = [name for name in ("observed_m2", "source") if name in frame]
    frame[kept] = frame[kept].mask(is_seen, aerial[kept], axis=0)
    return frame


def merged_sources(
    aerial: pd.DataFrame | None, close: pd.DataFrame, is_finer: bool
) -> pd.DataFrame:
    """`is_finer` says whether the photos show far more than the mosaic does."""
    return close if aerial is None else (_levelled if is_finer else _prefer)(aerial, close)


def joined(
    base: gpd.GeoDataFrame, frames: Sequence[pd.DataFrame], summary: Summary
) -> gpd.GeoDataFrame:
    """All measures side by side. A user's attribute of the same name gets a prefix."""
    values = pd.concat(
        [
            frame.drop(columns=["observed_m2", "source", WITHHELD], errors="ignore")
            for frame in frames
        ],
        axis=1,
    )
    areas = pd.concat([frame["observed_m2"] for frame in frames], axis=1)
    values.insert(
        0, "observed_m2", areas.where(areas > 0).bfill(axis=1).iloc[:, 0].fillna(areas.max(axis=1))
    )
    values = values.astype(float)
    if "source" in frames[0]:
        each = pd.concat([frame["source"] for frame in frames], axis=1)
        values.insert(
            1, "source", sources(each.notna().any(axis=1), (each == INTERPOLATED).any(axis=1))
        )
    reconcile(values, summary)
    reasons = functools.reduce(pd.Series.combine_first, (frame[WITHHELD] for frame in frames))
    if reasons.notna().any():
        values[WITHHELD] = reasons.astype("string")
    own = base.rename(columns=lambda name: f"plot_{name}" if name.lower() in values else name)
    return gpd.GeoDataFrame(
        own.drop(columns="geometry").join(values), geometry=base.geometry
    ).reset_index(drop=True)
