"""What a farm's earlier cuts say of a later visit: less, the more the model's bias may have drifted."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geopipe.core.types import Array
from geopipe.measures.registry import owner, quantity
from geopipe.survey.fit import Borrowed
from geopipe.survey.site_error import Level, bias_kept, model_of
from geopipe.survey.summary import Summary

OLDEST_DAYS = 120
_LEAST_SITE_SHARE = 0.1  # of the mean, for a model that states no error
_LEAST_NOISE_SHARE = 0.05  # of the site's error


class Cuts(NamedTuple):
    """One visit's own."""

    raw: list[float]
    true: list[float]
    age_days: int
    cutting_height_cm: float | None

    @property
    def errors(self) -> Array:
        return np.subtract(self.true, self.raw)


@dataclass(frozen=True)
class EarlierCuts:
    """As one survey may use them."""

    summary: Summary
    others: Sequence[Summary] = ()
    usual_height_cm: float | None = None

    def _visits(self, column: str) -> list[Cuts]:
        """The newest first. A copy of a survey counts once."""
        found, day, kind = [], self.summary.visit.day, owner(column)
        for other in self.others if day and kind and not kind.points else ():
            fit, then = other.calibration.get(column), other.visit.day
            is_alike = model_of(other, column) == model_of(self.summary, column)
            if fit and fit.own_samples and day and then and is_alike:
                own, age_days = slice(fit.own_samples), (day - then).days
                cuts = Cuts(fit.raw[own], fit.true[own], age_days, fit.cutting_height_cm)
                found += [cuts] * (0 <= age_days <= OLDEST_DAYS and cuts not in found)
        return sorted(found, key=lambda each: (each.age_days, each.raw))

    @property
    def columns(self) -> list[str]:
        """Those of the survey's that earlier visits have cuts of."""
        return [name for name in self.summary.means if self._visits(name)]

    def height_cm(self, columns: Sequence[str]) -> float | None:
        """The one to use where the survey has no cuts: the farm's, or else the newest."""
        visits = [each for name in columns if quantity(name).is_cut for each in self._visits(name)]
        heights_cm = [each.cutting_height_cm for each in sorted(visits, key=lambda c: c.age_days)]
        return (
            self.usual_height_cm
            if self.usual_height_cm in heights_cm
            else next(iter(heights_cm), None)
        )

    def joined(
        self, column: str, height_cm: float | None, raw: Array, true: Array
    ) -> tuple[Array, Array, Borrowed | None]:
        """A survey's own raw and true values, and after them the earlier ones of that height."""
        visits = [
            each
            for each in self._visits(column)
            if each.cutting_height_cm == (height_cm if quantity(column).is_cut else None)
            and each.true != true.tolist()
        ]
        if not visits:
            return raw, true, None
        groups = [each for each in (true - raw, *(cuts.errors for cuts in visits)) if len(each)]
        every_raw = np.concatenate([raw, *(each.raw for each in visits)])
        site_sd = float(Level(self.summary, column).model_sd(every_raw.mean()))
        site_sd = site_sd or _LEAST_SITE_SHARE * float(np.abs(every_raw).mean()) + 1e-9
        freedom = max(sum(len(each) - 1 for each in groups), 1)
        noise = sum(len(each) * each.var() for each in groups) / freedom
        noise = max(noise, (_LEAST_NOISE_SHARE * site_sd) ** 2)
        weights, drifts = [1.0] * len(raw), []
        for cuts in visits:
            count, drift = len(cuts.raw), 2 * site_sd**2 * (1 - bias_kept(cuts.age_days))
            if len(raw):  # today's cuts may show that it has drifted further
                apart = (groups[0].mean() - cuts.errors.mean()) ** 2
                drift = max(drift, apart - noise / count - noise / len(raw))
            weights += [1 / (1 + count * drift / noise)] * count
            drifts.append(drift)
        # All the earlier visits share whatever has drifted since the newest.
        of_earlier = 1 / max(noise / sum(weights[len(raw) :]), min(drifts))
        borrowed = Borrowed(
            samples=len(every_raw) - len(raw),
            weights=weights,
            level_sd=(len(raw) / noise + of_earlier) ** -0.5,
            digest=hashlib.sha256(repr(visits).encode()).hexdigest()[:16],
        )
        return every_raw, np.concatenate([true, *(each.true for each in visits)]), borrowed
