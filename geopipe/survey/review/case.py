"""One measure under review: its imagery, and the answers that are about it."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from geopipe.core.grid import Bounds
from geopipe.core.types import Array
from geopipe.measures.measure import Measure
from geopipe.observe.sheets import Sheet
from geopipe.survey.evidence.answers import Kind, Question
from geopipe.survey.survey import Survey

_GROWN_GROUND = 1.1


def bounds_m(question: Question, sheet: Sheet) -> Bounds:
    """On the sheet's grid. A point has no extent."""
    to_place = sheet.to_place
    west, north = ~to_place @ (question.x, question.y)
    return (
        west,
        north - (question.h or 0) / abs(to_place.e),
        west + (question.w or 0) / to_place.a,
        north,
    )


@dataclass(frozen=True)
class Case:
    measure: Measure
    sheets: list[Sheet]
    every_question: tuple[Question, ...]
    """Those of all closed rounds, about any measure or imagery."""

    @cached_property
    def _photos(self) -> dict[str, Sheet]:
        return {sheet.image: sheet for sheet in self.sheets if sheet.image}

    @cached_property
    def _blocks(self) -> tuple[list[Sheet], shapely.STRtree]:
        blocks = [sheet for sheet in self.sheets if not sheet.image]
        bounds = np.reshape([sheet.grid.bounds for sheet in blocks], (-1, 4))
        return blocks, shapely.STRtree(shapely.box(*bounds.T))

    def sheets_under(self, question: Question) -> list[Sheet]:
        """None if it was asked of other imagery. A box may lie on several blocks."""
        if question.image:
            found = list(filter(None, [self._photos.get(question.image)]))
        else:
            blocks, index = self._blocks
            place = shapely.box(*bounds_m(question, blocks[0])) if blocks else None
            found = [blocks[number] for number in sorted(index.query(place))]
        return found if found and set(question.imagery) & set(found[0].stamps) else []

    @cached_property
    def _placed(self) -> list[tuple[Question, Sheet]]:
        own = (each for each in self.every_question if each.measure == self.measure.name)
        return [(each, sheets[0]) for each in own if (sheets := self.sheets_under(each))]

    def asked(self, kind: Kind) -> list[tuple[Question, Sheet]]:
        return [(question, sheet) for question, sheet in self._placed if question.kind == kind]

    def answered(self, kind: Kind) -> list[tuple[Question, Sheet]]:
        return [
            (question, sheet) for question, sheet in self.asked(kind) if question.answer is not None
        ]

    def question(self, kind: Kind, sheet: Sheet, bounds: Bounds, **more: Any) -> Question:
        (x, y), (right, bottom) = (
            sheet.to_place @ corner for corner in ((bounds[0], bounds[3]), (bounds[2], bounds[1]))
        )
        size = {"w": right - x, "h": abs(bottom - y)} if kind == "count" else {}
        return Question(
            measure=self.measure.name,
            kind=kind,
            image=sheet.image,
            imagery=sheet.stamps,
            x=x,
            y=y,
            **size,
            **more,
        )

    def some_sheets(self, count: int, phase: float = 0.5) -> list[Sheet]:
        """Evenly spaced from `phase`, so that with a random one each is as likely as any other."""
        count = min(count, len(self.sheets))
        at = ((np.arange(count) + phase) * len(self.sheets) / count).astype(int)
        return [self.sheets[index] for index in at]

    def count_for(self, area_m2: float, least: int, most: int) -> int:
        """How many sheets cover about that much ground."""
        usual_m2 = np.mean([sheet.grid.box.area for sheet in self.some_sheets(least)])
        return int(np.clip(area_m2 / usual_m2, least, most))


@dataclass(frozen=True)
class Ground:
    """Where a survey has an estimate of one column, and so what a review speaks for."""

    survey: Survey
    column: str
    has_mosaic: bool

    @classmethod
    def of(cls, case: Case, survey: Survey, column: str) -> Ground:
        return cls(survey, column, any(not sheet.image for sheet in case.sheets))

    @cached_property
    def rows(self) -> gpd.GeoDataFrame:
        table = self.survey.cells if self.has_mosaic else self.survey.photos
        assert table is not None
        return table[table[self.column].notna() & (table["observed_m2"] > 0)]

    @property
    def area_m2(self) -> float:
        return float(self.rows["observed_m2"].sum())

    @cached_property
    def _images(self) -> set[Hashable]:
        photos = self.survey.photos
        return set() if photos is None else set(photos["image"][photos[self.column].notna()])

    @cached_property
    def _mapped(self) -> tuple[shapely.Geometry, shapely.STRtree]:
        """The fields, and their cells with no estimate."""
        cells, fields = self.survey.cells, self.survey.fields
        assert cells is not None and fields is not None
        whole = fields.union_all().buffer(0.001, join_style="mitre")
        shapely.prepare(whole)
        return whole, shapely.STRtree(cells.geometry[cells[self.column].isna()].to_numpy())

    def holds(self, sheet: Sheet, shapes: Array) -> Array:
        """Whether each lies wholly on it."""
        is_seen = shapely.covers(sheet.seen().buffer(1e-6, join_style="mitre"), shapes)
        if sheet.image:
            return np.asarray(is_seen & (sheet.image in self._images))
        fields, unknown = self._mapped
        is_seen[unknown.query(shapes, predicate="intersects")[0]] = False
        return np.asarray(is_seen & shapely.covers(fields, shapes))

    def sampled_by(self, placed: Iterable[tuple[Question, Sheet]]) -> list[tuple[Question, Sheet]]:
        """Of random draws, those that still are: one from less ground says nothing of the rest."""
        area_m2 = self.area_m2
        return [
            (question, sheet)
            for question, sheet in placed
            if area_m2 <= _GROWN_GROUND * question.ground_m2 and self._has(question, sheet)
        ]

    def _has(self, question: Question, sheet: Sheet) -> bool:
        if sheet.image:
            return sheet.image in self._images
        west, south, east, north = bounds_m(question, sheet)
        middle = shapely.Point((west + east) / 2, (south + north) / 2)
        fields, unknown = self._mapped
        return fields.covers(middle) and not len(unknown.query(middle, predicate="intersects"))
