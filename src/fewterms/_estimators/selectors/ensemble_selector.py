"""The recommended selector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.settings import SettingError, check_choice, check_number
from fewterms._common.wording import first_few
from fewterms._estimators.refitted import FittedEnsemble, RefittedModel
from fewterms._estimators.selectors.base_selector import NO_COLUMN_FOUND, BaseSelector, Task
from fewterms._model.likelihoods.measurements import Student
from fewterms._model.observations import Observations
from fewterms._model.residuals import drowning_rows
from fewterms._selection.averaging import averaged_model, shared_signal
from fewterms._selection.chains import Runner, Votes
from fewterms._selection.design import Design, RawColumns
from fewterms._selection.posterior import DEFAULT_KEEP, DEFAULT_MEMBERS, posterior_votes
from fewterms._selection.refit import Refit, Selected, clear_shapes, describe_effects, refit
from fewterms._selection.thresholds import SURE, within_fdr
from fewterms._terms.shapes import printable_shapes, varying_columns

# Below this probability that no column matters, the answer is never "nothing reliable found".
_SURELY_SOMETHING = 0.05
_REPRESENTATIVES = 5


@dataclass(kw_only=True, repr=False, eq=False)
class EnsembleSelector(BaseSelector, FittedEnsemble):
    """Select the columns that matter, if any do, with a probability for each.

    Stochastic stepwise members search for the most probable models. From each of the best, a
    Markov chain then visits every model nearby as often as its posterior probability says.

    Parameters
    ----------
    family : str
        "gaussian", "lognormal", "student", "binomial", "multinomial", "ordinal", "poisson",
        "negative_binomial" or "cox". "auto" takes a target with two values as binomial, more text
        labels as multinomial, numbers with an exposure as Poisson, and any others as Gaussian,
        unless a few wild rows hold most of the error: then it is "student".
    effects : "auto" or "linear"
        With "auto" a column also matters if it acts through a bend, a power, a U or a product.
    fdr : float, optional
        In place of `threshold`: select as many columns as this false discovery rate allows.
    refit : "ordinary" or "averaged"
        Whether `model_` or `averaged_model_` is the formula that is plotted, and that a saved
        selector predicts and exports with.
    n_estimators : int
        The number of members. More of them give steadier importances.
    keep : float
        The share of the members, best first, that start a chain.
    threshold : "auto", "mean", "gap" or float
        "auto" selects nothing if that is likely to be right; the columns from 0.8 up if they
        stand clear of the rest; and otherwise those with the best expected F1 score. A number
        selects the importances that reach it.
    groups : list or dict, optional
        Columns that are selected together: lists of names or positions, or a label for each column.
    always_include : list, optional
        Names or positions of columns that are in every model.
    max_features : int, optional
        The most columns to select, forced ones included.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads, or workers of the joblib backend in force. It never changes the result.
    verbose : int
        If positive, show a progress bar.

    Attributes
    ----------
    feature_importances_ : array of float
        The probability that each column belongs in the model.
    null_probability_ : float
        The probability that no column does, apart from forced ones.
    expected_false_ : float
        How many of the selected columns are expected not to belong, by those probabilities.
    shapes_ : array of str
        How each selected column acts, such as "linear", "U" or "product with dose".
    ranking_ : array of int
        1 for the most important column. A group's columns share a rank.
    support_, forced_, constant_ : arrays of bool
        Which columns are selected, were in `always_include`, and were skipped as constant.
    interchangeable_ : tuple of tuples of str
        Sets of near-duplicate columns, the most important first.
    members_ : DataFrame
        A row for each member.
    model_ : RefittedModel
        The regression on the selected columns: `coefficients`, `expression`, `predict`, `notes`.
    averaged_model_ : RefittedModel
        The posterior mean over all models, with intervals that allow for the selection.
    """

    _threshold_rules = ("auto", "mean", "gap")
    _models_row_groups = True

    effects: str = "auto"
    fdr: float | None = None
    refit: str = "ordinary"
    n_estimators: int = DEFAULT_MEMBERS
    keep: float = DEFAULT_KEEP
    threshold: str | float = "auto"

    @property
    def expected_false_(self) -> float:
        return float(np.sum(1 - self.feature_importances_[self.support_]))

    @property
    def _is_tested(self) -> bool:
        return self.threshold == "auto"

    def _on_selection(self) -> list[str]:
        found = self._names(self.support_ & ~self.forced_)
        said = [_expected_false(self.expected_false_, len(found))] if found else []
        if self.null_probability_ >= _SURELY_SOMETHING or (
            self._is_tested and self.fdr is None and not found
        ):
            return said or [NO_COLUMN_FOUND]
        likely = self._names((self.feature_importances_ > 0.5) & ~self.forced_)
        if likely:
            return said or [_likely_but_not_selected(likely)]
        leaders = dict.fromkeys(found + self._names(~self.forced_)[:_REPRESENTATIVES])
        return [_shared_signal(self.null_probability_, list(leaders)), *said]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("keep", self.keep, above=0, most=1)
        check_choice("effects", self.effects, ("auto", "linear"))
        check_choice("refit", self.refit, ("ordinary", "averaged"))
        if self.fdr is not None:
            check_number("fdr", self.fdr, above=0, most=1)
            if self.threshold != "auto":
                raise SettingError("Give {fdr} or {threshold}, not both: each sets the cut.")

    def _fit_rows(self, task: Task, runner: Runner) -> Self:
        """One mistyped target must not drown every effect."""
        model, data = super()._fit_rows(task, runner).model_._candidate.model, task.rows.data
        if self.family == "auto" and task.likelihood.is_least_squares(data):
            eta = model.predict(data.X)
            if drowning_rows(eta + model.offsets(eta, data), data).any():
                super()._fit_rows(task._replace(likelihood=Student()), runner)
        return self

    def _design(self, task: Task, rows: Observations) -> Design:
        raw = RawColumns(rows.X, task.input_terms) if self.effects == "auto" else None
        return super()._design(task, rows)._replace(raw=raw)

    def _vote(self, design: Design, row_groups: Ints, runner: Runner) -> Votes:
        return posterior_votes(design, self.n_estimators, self.keep, runner)

    def _choose(self, design: Design, votes: Votes, pooled: Floats, sizes: Ints) -> Bools:
        if self.fdr is not None:
            own = np.bincount(votes.labels, votes.importances, len(sizes)).astype(np.float64)
            return within_fdr(own, sizes, self.fdr)
        chosen = super()._choose(design, votes, pooled, sizes)
        if self.threshold == "auto" and votes.nothing < _SURELY_SOMETHING and not chosen.any():
            chosen[votes.members[votes.member_facts["criterion"].round(6).argmin()]] = True
        return chosen

    def _record(self, design: Design, votes: Votes) -> None:
        self.null_probability_ = votes.nothing

    def _refit(self, task: Task, searched: Observations, votes: Votes, selected: Selected) -> Refit:
        rows, likelihood, posterior = task.rows, task.likelihood, votes.posterior
        if posterior is None:
            refitted = averaged = super()._refit(task, searched, votes, selected)
        else:
            places = np.full(task.terms.max() + 1, -1)
            places[task.forced], places[votes.labels] = 0, 1 + np.arange(len(votes.labels))
            owners = np.where(
                varying_columns(searched.X, searched.weights), places[task.input_terms], -1
            )
            shapes = printable_shapes(clear_shapes(posterior, owners, selected.inputs), rows.data)
            refitted = refit(selected, shapes, rows, likelihood)
            is_open = (
                not len(task.forced) and votes.nothing < 0.5 and votes.importances.max() < SURE
            )
            dense = shared_signal(rows, likelihood, selected.inputs) if is_open else None
            averaged = dense or averaged_model(
                rows, searched, likelihood, posterior, owners, selected, refitted
            )
        self.averaged_model_ = RefittedModel.of(*averaged, rows)
        self.shapes_ = describe_effects(refitted, rows.data.X, rows.encoding)
        return refitted


def _shared_signal(nothing: float, representatives: Sequence[str]) -> str:
    chance = "below 0.01" if nothing < 0.01 else f"{nothing:.2f}"
    return (
        f"The signal is strong and shared: the probability that no column matters is {chance}, but "
        "no one column is more likely in than out. Representatives, for which others could stand "
        f"in: {first_few(representatives)}."
    )


def _likely_but_not_selected(names: Sequence[str]) -> str:
    return (
        "Some column matters, but none is sure enough for the cut that was asked for. The most "
        f"likely: {first_few(names)}."
    )


def _expected_false(false: float, selected: int) -> str:
    count = "fewer than 0.01" if false < 0.01 else f"{false:.2g}" if false < 10 else f"{false:.0f}"
    return f"Expected false selections: {count} of {selected:,}."
