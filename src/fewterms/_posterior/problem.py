"""What forms are scored on: the user's settings, and the rows as they are and in standard units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.limits import MAX_FORMULA_NODES
from fewterms._kernels.breeding.fitting import EXACT_LOSS
from fewterms._model.constraints.bounds import Bounded
from fewterms._model.constraints.shape import ShapeConstraints
from fewterms._model.form import Form
from fewterms._model.likelihoods import Likelihood
from fewterms._model.mixed import with_groups
from fewterms._model.observations import Observations
from fewterms._model.units import Units
from fewterms._posterior.domain import Domain, Scaling, coarsen, target_scaling

# Times the largest target. Generous, since intervals overstate a range.
_REACH = 1e4


class SearchSettings(NamedTuple):
    operators: tuple[str, ...] = ()
    max_size: int = MAX_FORMULA_NODES
    children: int = 0
    restarts: int = 1
    criterion: str = "evidence"
    n_jobs: int | None = None
    verbose: bool = False
    shape: ShapeConstraints | None = None
    units: Units | None = None
    pool: bool | str = "auto"  # of constants that differ between groups
    forced: tuple[int, ...] = ()  # encoded columns that every formula holds
    comparisons: int = 1  # this search is the most promising of so many

    def with_columns(self, columns: Ints) -> "SearchSettings":
        """For a table that has only these."""
        return self._replace(
            shape=self.shape and self.shape.with_columns(columns),
            units=self.units and self.units.with_columns(columns),
        )


class Origin(NamedTuple):
    name: str  # as `candidates_` shows it
    is_bred: bool = False  # one of thousands, which may be dropped for a better one
    is_given: bool = False  # not chosen by looking at the data, so it stays as it is written
    has_evidence: bool = True  # fitted to the rows, not to other formulas
    is_final: bool = False  # already converged, snapped and written as a person would


CONSTANT_ORIGIN = Origin("constant", is_given=True)
LINEAR_ORIGIN = Origin("linear")
SEARCH_ORIGIN = Origin("search", is_bred=True)
AVERAGE_ORIGIN = Origin("average", has_evidence=False)
GROUPED_ORIGIN = Origin("search", is_final=True)
EXACT_ORIGIN = Origin("search", is_bred=True, is_final=True)
SURFACE_ORIGIN = Origin("search", is_final=True)
GUESS_ORIGIN = Origin("guess", is_given=True)
FORMULA_ORIGIN = Origin("formula", is_given=True, is_final=True)
TEMPLATE_ORIGIN = Origin("template", is_given=True)
UNCONSTRAINED_ORIGIN = Origin("unconstrained", is_given=True)


class Proposal(NamedTuple):
    form: Form
    origin: Origin
    guess: str = ""  # the user's own text
    is_shrunken: bool = False  # its constants are not the most likely ones
    code_length: float | None = None  # if its structure was not drawn from the grammar alone
    objection: str = ""  # if it is only listed to show what the user's requirements cost
    has_pole: bool = False  # the rows establish it, so it need not be bounded around them


@dataclass(frozen=True)
class Problem:
    """`data` holds the columns that are searched, out of `n_columns` in all.

    Breeding knows only least squares, so it fits `working`, which stands in for the likelihood
    near the predictor `anchor`.
    """

    data: Observations
    likelihood: Likelihood
    anchor: Floats
    working: Observations
    target: Scaling  # of the working response
    domain: Domain
    n_columns: int
    dispersion: float = 1.0  # by how much the rows vary more than the likelihood allows

    @classmethod
    def of(
        cls,
        data: Observations,
        likelihood: Likelihood,
        anchor: Floats,
        domain: Domain,
        n_columns: int,
    ) -> Self:
        likelihood = with_groups(likelihood, data)
        if data.row_groups is not None:  # Later fits start from this variance between groups.
            likelihood = likelihood.fitted_to(anchor, data)
        working = likelihood.breeding_rows(anchor, replace(data, tolerance=0.0))
        target = target_scaling(working.y, working.relative_weights)
        tolerance = max(np.sqrt(EXACT_LOSS) * float(target.scales), working.resolution)
        data, working = (replace(each, tolerance=tolerance) for each in (data, working))
        return cls(data, likelihood, anchor, working, target, domain, n_columns)

    @classmethod
    def flat(cls, data: Observations, likelihood: Likelihood, domain: Domain) -> Self:
        """Anchored at the constant."""
        anchor = np.full(len(data.y), likelihood.constant(data))
        return cls.of(data, likelihood, anchor, domain, data.X.shape[1])

    def anchored(self, eta: Floats) -> Self:
        eta = eta if np.isfinite(eta).all() else self.anchor
        return self.of(self.data, self.likelihood, eta, self.domain, self.n_columns)

    def subsample(self, most: int) -> Self:
        """At most this many random rows, with the scaling and the boxes of all."""
        if len(self.anchor) <= most:
            return self
        rows = np.sort(np.random.default_rng(self.seed).choice(len(self.anchor), most, False))
        data, working = self.data.take(rows), self.working.take(rows)
        domain = replace(self.domain, X=data.X)
        return replace(self, data=data, anchor=self.anchor[rows], working=working, domain=domain)

    @cached_property
    def standard(self) -> Observations:
        rows = self.working
        return Observations(
            X=self.domain.standard,
            y=coarsen(self.target.standard(rows.y)),
            weights=rows.weights,
            sigma=None if rows.sigma is None else coarsen(rows.sigma / rows.sigma.min()),
            tolerance=rows.resolution / self.scale,
        )

    @property
    def columns(self) -> Scaling:
        return self.domain.columns

    @property
    def boxes(self) -> Floats:
        return self.domain.boxes

    @property
    def order(self) -> Ints:
        return self.domain.order

    @property
    def is_indicator(self) -> Bools:
        return self.domain.is_indicator

    @property
    def seed(self) -> int:
        return self.domain.seed

    @property
    def scale(self) -> float:
        """The working response's standard deviation."""
        return float(self.target.scales)

    @cached_property
    def is_outlier(self) -> Bools:
        """The rows that are discounted at the anchor."""
        return self.likelihood.fitted_to(self.anchor, self.data).outliers(self.anchor, self.data)

    @property
    def most_constants(self) -> int:
        return max(1, min(int(self.data.count), len(self.data.y)) // 2)

    @cached_property
    def null_predictor(self) -> Floats:
        return np.full(len(self.data.y), self.likelihood.constant(self.data))

    @cached_property
    def null_loss(self) -> float:
        return self.loss(self.null_predictor)

    @cached_property
    def null_information(self) -> float:
        """What one observation tells of its predictor, if nothing matters."""
        return float(self.data.weights @ self.precisions(self.null_predictor)) / self.data.count

    def loss(self, eta: Floats, constants: int = 1) -> float:
        """The negative log-likelihood, with the likelihood's own parameters at their best."""
        likelihood = self.likelihood.allowing_for(constants, self.data).fitted_to(eta, self.data)
        loss = likelihood.loss(eta, self.data)
        return loss if loss == np.inf else loss - self.forgiven(eta, likelihood)

    def forgiven(self, eta: Floats, likelihood: Likelihood) -> float:
        """A wild row costs no more than to name it, and to draw it from the target's range."""
        data = self.data
        if not (is_outlier := likelihood.outliers(eta, data)).any():
            return 0.0
        price = 1 - np.log(is_outlier.mean()) + np.log(np.ptp(data.y))
        return float(data.weights @ (is_outlier * (likelihood.losses(eta, data) - price).clip(0)))

    def precisions(self, eta: Floats) -> Floats:
        """What each observation tells of its predictor."""
        quadratic = self.likelihood.fitted_to(eta, self.data).expand(eta, self.data)
        return quadratic.weights / self.data.weights / self.dispersion

    def gain(self, loss: float) -> float:
        """The log-likelihood over the constant's, allowing for overdispersion."""
        return (self.null_loss - loss) / self.dispersion

    @cached_property
    def largest_value(self) -> float:
        """In standard units: a predictor that may pass this has blown up."""
        return _REACH * max(1.0, float(np.abs(self.standard.y).max()))

    @cached_property
    def bounded(self) -> list[Bounded]:
        """For formulas in the user's units: on the inner box, and on the outer."""
        centre, size = self.likelihood.extent(self.anchor, self.data)
        return [Bounded(self.columns.users(box), centre, _REACH * size) for box in self.boxes]
