"""Genetic programming with structural risk minimisation, as published."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from fewterms._capacity.dimension import READINGS
from fewterms._capacity.experiments import ExperimentDesign
from fewterms._common.arrays import Floats
from fewterms._common.settings import check_choice, check_count, check_number
from fewterms._diagnostics.formulas import on_duplicates
from fewterms._estimators.base import ShowsFormula
from fewterms._estimators.checks.inputs import check_observations, check_training_data, draw_seed
from fewterms._estimators.fitted import NO_FORMULA_FOUND, STOPS, FittedGPSRM
from fewterms._expression.tree import check_operator_names
from fewterms._expression.values import numpy_values
from fewterms._formula import Expression
from fewterms._kernels.capacity.linear import PARAMETERS
from fewterms._kernels.generational import Breeding, Primitives
from fewterms._kernels.trees.operators import CODES, PROTECTED_FORMS
from fewterms._model.candidate import Cohort
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._published.gpsrm.evolution import FITNESS, Champion, Context, evolve
from fewterms._published.gpsrm.population import MOST_LEVELS, Meter, Nursery, TrainingSet, rmse
from fewterms._running.progress import Clock, progress_bar, team

_CHOICES = {
    "fitness": FITNESS,
    "reading": READINGS,
    "parameters": PARAMETERS,
    "bound_on": ("rmse", "mse"),
}
_COUNTS = {
    "population_size": (2, 100_000),
    "generations": (1, 1_000_000),
    "tournament_size": (1, 1000),
    "max_depth": (2, MOST_LEVELS),
}
_RATES = ("crossover_rate", "mutation_rate", "elitism_rate")


def check_settings(settings: Mapping[str, Any]) -> None:
    for name, choices in _CHOICES.items():
        check_choice(name, settings[name], choices)
    for name, limits in _COUNTS.items():
        check_count(name, settings[name], *limits)
    for name in _RATES:
        _check_within(name, settings[name], 0, 1)
    _check_pair("init_depth", settings["init_depth"], check_count, 2, 10)
    _check_pair("constant_range", settings["constant_range"], _check_within, -1e300, 1e300)
    check_number("top_share", settings["top_share"], above=0, most=1)
    if settings["max_time"] is not None:
        check_number("max_time", settings["max_time"], above=0)
    if settings["crossover_rate"] + settings["mutation_rate"] > 1 + 1e-9:
        raise ValueError("crossover_rate and mutation_rate must add up to at most 1.")


def nursery_for(settings: Mapping[str, Any], columns: int, seed: int) -> Nursery:
    names = [
        PROTECTED_FORMS.get(name, name) for name in check_operator_names(settings["operators"])
    ]
    codes = np.array([CODES[name] for name in names], dtype=np.int32)
    breeding = Breeding(
        math.ceil(round(settings["elitism_rate"] * settings["population_size"], 6)),
        int(settings["tournament_size"]),
        float(settings["crossover_rate"]),
        float(settings["mutation_rate"]),
        int(settings["max_depth"]),
    )
    return Nursery(
        Primitives(codes, columns, *map(float, settings["constant_range"])), breeding, seed
    )


def _check_within(name: str, value: object, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def _check_pair(name: str, pair: Any, check: Callable[..., None], low: float, high: float) -> None:
    if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
        raise ValueError(f"{name} must be a pair (least, most), not {pair!r}.")
    check(f"{name}[0]", pair[0], low, high)
    check(f"{name}[1]", pair[1], pair[0], high)


@dataclass(kw_only=True, repr=False, eq=False)
class GPSRMRegressor(RegressorMixin, FittedGPSRM, ShowsFormula):
    """The genetic programming of Chen, Xue, Shang and Zhang (GECCO 2016), with their settings.

    In each generation the trees with the lowest training RMSE have their VC dimension h measured,
    and are ranked by ``RMSE / (1 - sqrt(p - p ln p + ln n / 2n))``, where p = h / n. Constants are
    drawn at random and never fitted, and nothing keeps a formula from blowing up between the
    rows. Use this to study the method, and `SymbolicRegressor` to get the best formula.

    Parameters
    ----------
    fitness : str
        "srm" (GPSRM), "rmse" (standard GP), "bias_variance" (BVGP), "srm_nonscalar" (h counted from
        the nodes), "srm_non_uniform" (h measured by a non-uniform design), "aic" or "bic"; or the
        error beside a second objective: "nonlinearity" or "derivative".
    operators : list of str
        "div", "sqrt" and "log" are protected, and are printed and exported as such.
    population_size, generations : int
        The first, random population counts as a generation.
    crossover_rate, mutation_rate : float
        The shares of children made each way. Any others are copies of their parents.
    elitism_rate : float
        The share of the best trees that pass unchanged to the next generation.
    tournament_size : int
        How many trees compete to be a parent.
    max_depth : int
        The most levels that a tree may have, up to 17. A single leaf has one.
    init_depth : (int, int)
        The least and the most levels in the first generation, as far as `max_depth` allows.
    constant_range : (float, float)
        The range from which constants are drawn.
    top_share : float
        The share of each generation whose VC dimension is measured.
    reading : {"linearised", "trained", "larger"}
        Whether h is measured on the linearised tree, which is fast and hard to fool; on the tree
        itself, trained by mini-batch gradient descent; or as the larger of the two.
    parameters : {"leaves", "nodes", "constants"}
        What is trained during the measurement: a weight on every leaf or on every node, or only
        the tree's own constants, so that a tree without any has h = 0.
    bound_on : {"rmse", "mse"}
        What the bound's factor multiplies. The paper has the RMSE, which squares the penalty.
    max_time : float or None
        Seconds after which no new generation starts. Such a run cannot be repeated exactly.
    random_state : int, RandomState, Generator or None
        One seed gives one result, whatever `n_jobs` is.
    n_jobs : int or None
        Threads; -1 takes every core.
    verbose : int
        Above 0, show a progress bar.

    Attributes
    ----------
    expression_ : Expression
        The tree with the best fitness of the whole run. `formula_` is its text.
    error_, vc_dimension_, bound_ : float
        Its training RMSE, its h, and the bound on its RMSE, which is infinite if h is too large.
    history_ : DataFrame
        Each `generation`'s best `expression`, with its `error`, `size`, `h`, `bound` and `score`
        (its fitness).
    notes_ : tuple of str
        What a user must know about the result.
    stopped_ : {None, "time", "interrupt"}
        Why the run ended early. Ctrl-C keeps the best tree so far.
    data_min_, data_max_ : ndarray
        The training range of each of the expression's columns.
    """

    fitness: str = "srm"
    operators: Sequence[str] = ("add", "sub", "mul", "div", "square", "sqrt", "neg")
    population_size: int = 500
    generations: int = 50
    crossover_rate: float = 0.9
    mutation_rate: float = 0.1
    elitism_rate: float = 0.01
    tournament_size: int = 7
    max_depth: int = 10
    init_depth: tuple[int, int] = (2, 6)
    constant_range: tuple[float, float] = (-5.0, 5.0)
    top_share: float = 0.2
    reading: str = "linearised"
    parameters: str = "leaves"
    bound_on: str = "rmse"
    max_time: float | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Evolve a formula for `y` from the columns of `X`."""
        check_settings(self.get_params())
        clock = Clock(self.max_time)
        checked = check_training_data(self, X, y)
        rows, self.encoding_ = check_observations(checked, Gaussian.name).data, checked.encoding
        table, target = rows.X, rows.y
        seed = draw_seed(self.random_state)
        with team(self.n_jobs) as threads:
            meter = Meter(ExperimentDesign(seed), self.reading, self.parameters, threads)
            data = TrainingSet(table, target, threads)
            context = Context(data, meter, self.top_share, self.bound_on, seed)
            champions = self._run(context, clock)
        self._keep(champions, context)
        self.stopped_ = clock.stopped
        self._column_notes = on_duplicates(
            table, self.encoding_, self.expression_._tree.used_columns
        )
        self.data_min_, self.data_max_ = table.min(axis=0), table.max(axis=0)
        self._cohort = Cohort.of(rows, self._read_columns())
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The formula's value for each row."""
        return self._values(X)[0]

    @property
    def notes_(self) -> tuple[str, ...]:
        verdict = [] if self.expression_.variables else [NO_FORMULA_FOUND]
        return (*verdict, *([STOPS[self.stopped_]] if self.stopped_ else []), *self._column_notes)

    def _run(self, context: Context, clock: Clock) -> list[Champion]:
        nursery = nursery_for(self.get_params(), context.data.X.shape[1], context.seed)
        least, most = (min(depth, self.max_depth) for depth in self.init_depth)
        population = nursery.ramped_half_and_half(self.population_size, least, most)
        run = evolve(population, nursery, FITNESS[self.fitness](context), context.meter)
        champions: list[Champion] = []
        bar = progress_bar("Evolving", self.generations, shown=bool(self.verbose))
        with clock.interruptible(), bar as advance:
            for champion in islice(run, self.generations):
                # A champion that lasts is kept once, so that a long run's history stays small.
                lasts = bool(champions) and champion.is_copy_of(champions[-1])
                champions.append(champions[-1] if lasts else champion)
                advance(f"error {champion.error:.4g}, size {champion.tree.size}")
                if len(champions) < self.generations and clock.must_stop():
                    break
        if not champions:
            raise KeyboardInterrupt
        return champions

    def _keep(self, champions: list[Champion], context: Context) -> None:
        trees, *figures = zip(*champions, strict=True)
        errors, scores, dimensions = np.array(figures)
        best = np.lexsort((errors, scores))[0]
        if np.isinf(errors[best]):
            raise ValueError(
                "Every formula tried was undefined or overflowed on these rows. "
                "Rescale the columns, or allow other operators or a larger population."
            )
        distinct = {id(tree): tree for tree in trees}
        formulas = {key: Expression._from_tree(distinct[key], self.encoding_) for key in distinct}
        self.history_ = pd.DataFrame(
            {
                "generation": range(len(trees)),
                "expression": [formulas[id(tree)] for tree in trees],
                "error": errors,
                "size": [tree.size for tree in trees],
                "h": dimensions,
                "bound": context.bounds(errors, dimensions),
                "score": scores,
            }
        )
        self.expression_: Expression = self.history_["expression"][best]
        self.formula_ = str(self.expression_)
        # Taken afresh from what `predict` gives, which may round differently from the search.
        [error] = context.data.apply(numpy_values(trees[best], context.data.X)[None], rmse)
        self.error_, self.vc_dimension_ = float(error[0]), float(dimensions[best])
        self.bound_ = float(context.bounds(error, dimensions[[best]])[0])
