"""Times to an event, some of them censored: Cox's proportional hazards, with Efron's ties."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fewterms._columns.encoding import Column
from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.settings import SettingError
from fewterms._common.wording import first_few
from fewterms._model.curvature import Quadratic, weighted_gram
from fewterms._model.likelihoods.likelihood import Proportional, contrasts
from fewterms._model.observations import Observations, RiskSets

# Of the baseline that is kept, so that a saved model does not grow with the table.
_MOST_STEPS = 500
# Hazards further apart than exp of this count as that far apart, so their squares fit in a float.
_WIDEST = 300.0
_MOST_LISTED = 6  # strata


class _Hazards(NamedTuple):
    """All as shares of the largest row's hazard."""

    sets: RiskSets
    logs: Floats
    rows: Floats
    weights: Floats
    totals: Floats  # of each step's risk set

    @classmethod
    def of(cls, eta: Floats, data: Observations) -> Self:
        logs = np.where(eta > -np.inf, np.maximum(eta - eta.max(), -_WIDEST), np.nan)
        sets, rows = data.risk_sets, np.exp(logs)
        return cls(sets, logs, rows, data.weights, sets.sums(data.weights * rows))

    @property
    def expected(self) -> Floats:
        """Each row's expected number of events."""
        return self.rows * self.sets.lived_through(self.sets.step_weights / self.totals)

    def means(self, columns: Floats) -> Floats:
        """`[step, column]`: the mean among those at risk, weighted by their hazards."""
        sums = [self.sets.sums(each) for each in columns.T * (self.weights * self.rows)]
        return (np.reshape(sums, (-1, len(self.totals))) / self.totals).T


@dataclass(frozen=True, eq=False)
class _Partial(Quadratic):
    hazards: _Hazards

    def information(self, slopes: Floats) -> Floats:
        slopes = contrasts(slopes, self.weights)
        shared = weighted_gram(self.hazards.means(slopes), self.hazards.sets.step_weights)
        return weighted_gram(slopes, self.weights) - shared

    def row_scores(self, slopes: Floats) -> Floats:
        """Lin and Wei's score residuals."""
        slopes, hazards, sets = contrasts(slopes, self.weights), self.hazards, self.hazards.sets
        at_events, expected = np.zeros((2, *slopes.shape))
        ties = sets.by_time(sets.step_weights).clip(1e-300)
        for place, means in enumerate(hazards.means(slopes).T * sets.step_weights):
            at_events[:, place] = sets.events * (sets.by_time(means) / ties)[sets.places]
            expected[:, place] = hazards.rows * sets.lived_through(means / hazards.totals)
        return self.scores[:, None] * slopes - hazards.weights[:, None] * (at_events - expected)

    def whitened(self, slopes: Floats) -> Floats:
        return super().whitened(contrasts(slopes, self.weights))


@dataclass(frozen=True)
class Cox(Proportional):
    """The hazard is exp(eta) times a baseline, whose running total is exp(`baseline`) at `times`.

    Losses are those of the partial likelihood, which needs no baseline.
    """

    name = "cox"
    describes = "times to an event, which are never negative"
    gives = "relative hazard"
    ratio = "hazard_ratio"
    error_name = "share of pairs misordered"
    takes = ("censored", "strata")

    times: tuple[float, ...] = ()
    longest_time: float = 0.0  # that any row was followed for
    strata: tuple[tuple[str, "Cox"], ...] = ()  # if there are any, only they have baselines

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.times) != len(self.baseline):
            raise ValueError("The parts of the baseline differ in length.")

    def admits(self, y: Floats) -> Bools:
        return y >= 0

    def check(self, data: Observations) -> None:
        if data.censored is not None and data.censored.min() < 0:
            raise ValueError(
                "The cox family takes only times that were cut short (censored is 1), not events "
                "before a time (-1). The lognormal family takes both."
            )
        super().check(data)

    def loss(self, eta: Floats, data: Observations) -> float:
        hazards, sets = _Hazards.of(eta, data), data.risk_sets
        total = sets.step_weights @ np.log(hazards.totals)
        total -= (data.weights * sets.events) @ hazards.logs
        return float(total) if np.isfinite(total) else np.inf

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        """Shared out as for counts: a row that lives long against the odds pays for it too."""
        hazards, sets = _Hazards.of(eta, data), data.risk_sets
        logs = sets.by_time(sets.step_weights * np.log(hazards.totals))
        logs /= sets.by_time(sets.step_weights).clip(1e-300)
        return 2 * (sets.events * (logs[sets.places] - hazards.logs - 1) + hazards.expected)

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        hazards = _Hazards.of(eta, data)
        weights = data.weights * hazards.expected
        return _Partial(data.weights * hazards.sets.events - weights, weights, hazards)

    def steady_weights(self, data: Observations) -> Floats:
        """A group's frailty makes it expect about as many events as it has."""
        return data.weights * data.is_exact

    def residuals(self, predictions: Floats, data: Observations) -> Floats:
        """Martingale residuals."""
        return data.risk_sets.events - _Hazards.of(np.log(predictions), data).expected

    def with_baseline(self, eta: Floats, directions: Floats, data: Observations) -> Self:
        hazards, sets = _Hazards.of(eta, data), data.risk_sets
        rises = sets.step_weights / hazards.totals
        parts = [rises, rises / hazards.totals, *(-rises * hazards.means(directions).T)]
        totals, found = np.array([sets.running(sets.by_time(each)) for each in parts]), []
        for number, own in enumerate(sets.strata):
            kept = np.linspace(
                own.start + 1, own.stop - 1, min(own.stop - own.start - 1, _MOST_STEPS)
            )
            kept = kept.round().astype(np.int64)
            total, variances, slopes = totals[0, kept], totals[1, kept], totals[2:, kept]
            cox = type(self)(
                baseline=tuple((np.log(total) - eta.max()).tolist()),
                baseline_variances=tuple((variances / total**2).tolist()),
                baseline_slopes=tuple(np.ravel(slopes / total, order="F").tolist()),
                times=tuple(sets.times[kept].tolist()),
                longest_time=float(
                    data.y.max(initial=0, where=data.strata is None or data.strata == number)
                ),
            )
            found.append(cox)
        if data.strata is None:
            return found[0]
        return type(self)(
            longest_time=float(data.y.max()),
            strata=tuple(zip(data.stratum_names, found, strict=False)),
        )

    def by_stratum(self, strata: Sequence[str] | None, rows: int) -> Iterator[tuple["Cox", Bools]]:
        """Each baseline that some of these rows have, and those rows."""
        if (strata is None) == bool(self.strata):
            needs = (
                "with {strata}, so each row needs its own" if self.strata else "without {strata}"
            )
            raise SettingError(f"This model was fitted {needs}.")
        known = dict(self.strata) or {"": self}
        labels = np.array([""] * rows if strata is None else strata)
        column = Column("", tuple(known))
        for label in dict.fromkeys(labels.tolist()):
            if (name := column.level_of(label)) is None:
                raise SettingError("{strata} holds {!r}, which the model was not fitted to.", label)
            yield known[name], labels == label

    @property
    def follow_up(self) -> float:
        return self.longest_time

    def survival_at(
        self,
        eta: Floats,
        directions: Floats,
        times: Floats,
        errors: float,
        strata: Sequence[str] | None,
    ) -> Floats:
        if times.max() > self.longest_time:
            template = "{times} holds {:g}, but no row was followed for longer than {:g}."
            raise SettingError(template, times.max(), self.longest_time)
        found = np.empty((len(eta), len(times)))
        for cox, rows in self.by_stratum(strata, len(eta)):
            steps = cox.steps_at(times).tolist()
            shifts = (
                errors * cox.step_errors(directions[rows], steps) if errors and cox.times else 0.0
            )
            found[rows] = cox.survival(eta[rows], times, shifts)
        return found

    def survival(self, eta: Floats, times: Floats, shifts: Floats | float = 0.0) -> Floats:
        """`[row, time]`, with `shifts` added to the logarithms of the cumulative hazards."""
        return np.exp(-np.exp(eta[:, None] + self.log_hazards(times) + shifts))

    def log_hazards(self, times: Floats) -> Floats:
        """The baseline's, which are cumulative."""
        return np.array([*self.baseline, -np.inf])[self.steps_at(times)]

    def cumulative_hazards(self) -> pd.DataFrame:
        if self.strata:
            parts = (cox.cumulative_hazards().assign(stratum=name) for name, cox in self.strata)
            return pd.concat(parts, ignore_index=True)
        times = np.r_[self.times, self.longest_time]
        return pd.DataFrame({"time": times, "cumulative_hazard": np.exp(self.log_hazards(times))})

    def meanings(
        self, eta: Floats, classes: tuple[Any, ...], horizon: float, is_rate: bool
    ) -> dict[str, Floats]:
        shares = {
            f"survival at {horizon:g}{of}": cox.survival(eta, np.array([horizon]))[:, 0]
            for of, cox in self._named
        }
        return {self.gives: np.exp(eta), **shares}

    def baseline_table(self, times: Floats, classes: tuple[Any, ...]) -> dict[str, Any]:
        return {"time": times} | {
            f"survival{of}": np.where(
                times > cox.longest_time, np.nan, cox.survival(np.zeros(1), times)[0]
            )
            for of, cox in self._named
        }

    def describe_noise(self) -> str:
        if not self.strata:
            return ""
        idle = [repr(name) for name, cox in self.strata if not cox.times]
        lacking = f" Without an event, and so without a say in the formula: {first_few(idle)}."
        return (
            f"Each of the {len(self.strata):,} strata has a baseline hazard of its own."
            + lacking * bool(idle)
        )

    @property
    def _named(self) -> list[tuple[str, "Cox"]]:
        return [(f" in {name}", cox) for name, cox in self.strata[:_MOST_LISTED]] or [("", self)]

    def steps_at(self, times: Floats) -> Ints:
        """The baseline's step in force at each time, or -1 before the first event."""
        return np.searchsorted(self.times, times, side="right") - 1
