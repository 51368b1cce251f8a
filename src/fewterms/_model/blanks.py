"""Fitting rows that have blanks, by multiple imputation.

Imputation is by chained equations with the outcome among the predictors. Once there is a formula,
its columns are drawn again in proportion to its likelihood (Bartlett and others, 2015), so that a
curve is not straightened. The constants are then pooled by Rubin's rules.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import fdtrc, ndtr, ndtri

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.curvature import standard_errors
from fewterms._model.fitted import FittedModel
from fewterms._model.fitting import QUICK, ROUGH, fit_linear, minimise, polish
from fewterms._model.form import Form, FormOnRows
from fewterms._model.inference import fit
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.mixed import RandomIntercept, with_groups
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS, Profile, Tracing
from fewterms._model.residuals import null_scores
from fewterms._model.standards import SIGNIFICANT

IMPUTATIONS = 10
_WARM_UP, _THINNING = 4, 2  # sweeps
_MOST_PREDICTORS, _DONORS = 20, 5
_FEWEST_VALUES = 10  # of a column that is drawn from a grid, and not from donors
_GRID = 48
_MOST_CELLS = 2**22  # of a grid of rows
# Where complete rows are this many and this well explained, imputation would only blur the law.
_ENOUGH_ROWS, _PRECISE = 20, 0.8


@dataclass(frozen=True, eq=False)
class Blanks:
    """`tables` are completed copies of the rows, one for each imputation."""

    is_blank: Bools  # [row, encoded column]
    sources: Ints
    tables: list[Observations]

    @classmethod
    def of(cls, data: Observations, likelihood: Likelihood, sources: Ints) -> Self:
        is_blank, X, rng = np.isnan(data.X), data.X.copy(), np.random.default_rng(0)
        for block, rows in _blocks(is_blank, sources):
            X[np.ix_(rows, block)] = X[np.ix_(rng.choice(np.flatnonzero(~rows), rows.sum()), block)]
        scores = null_scores(replace(data, X=X, row_groups=None), likelihood).T
        outcome, tables = np.c_[scores, data.is_exact * np.ones(len(X))], []
        for sweep in range(_WARM_UP + IMPUTATIONS):
            for block, rows in _blocks(is_blank, sources):
                others = np.c_[_scores(np.delete(X, block, axis=1)), outcome]
                predicted, drawn, _ = _regressed(_scores(X[:, block]), others, ~rows, rng)
                X[np.ix_(rows, block)] = X[~rows][
                    np.ix_(_donors(predicted[~rows], drawn[rows], rng), block)
                ]
            tables += [replace(data, X=X.copy())] if sweep >= _WARM_UP else []
        return cls(is_blank, sources, tables)

    @property
    def for_search(self) -> Observations:
        """One imputation, whose rows count as far as they were seen; or precise complete rows."""
        data, is_whole = self.tables[0], self.is_blank.sum(axis=1) == 0
        whole = data.take(is_whole)
        if (
            len(whole.y) >= max(_ENOUGH_ROWS, 3 * data.X.shape[1])
            and len(np.unique(whole.y)) > _FEWEST_VALUES
        ):
            columns = np.c_[np.ones(len(whole.y)), _scores(whole.X)]
            y = _scores(whole.y[:, None])[:, 0]
            if np.var(y - columns @ np.linalg.lstsq(columns, y)[0]) < (1 - _PRECISE) * np.var(y):
                return whole
        return replace(
            data,
            weights=data.weights * np.where(is_whole, 1.0, 1 - self.is_blank.mean(axis=0).max()),
        )

    @np.errstate(all="ignore")
    def following(self, model: FittedModel) -> Self:
        """With the columns of this formula drawn as its likelihood has them."""
        data, rng, form = self.tables[0], np.random.default_rng(1), model.form
        likelihood, used = model.likelihood, model.tree.used_columns
        drawn = [
            at
            for at in used.tolist()
            if self.is_blank[:, at].any() and len(np.unique(data.X[:, at])) > _FEWEST_VALUES
        ]
        if (
            not drawn
            or likelihood.couples_rows
            or not likelihood.has_one_predictor
            or model.between
        ):
            return self
        X, tables, parameters = data.X.copy(), [], form.parameters
        for sweep in range(_WARM_UP + IMPUTATIONS * _THINNING):
            current = self.tables[max(sweep - _WARM_UP, 0) // _THINNING]
            X = np.where(np.isin(np.arange(X.shape[1]), drawn), X, current.X)
            tree = form.with_parameters(parameters).predictor_tree(likelihood)
            for at in drawn:
                X[self.is_blank[:, at], at] = self._compatible(
                    at, replace(data, X=X), tree, likelihood, rng
                )
            rows = replace(data, X=X.copy())
            best = minimise(
                FormOnRows(form, X, likelihood),
                parameters,
                rows,
                likelihood,
                QUICK,
                limits=form.limits,
            )
            likelihood, root = best.likelihood, best.covariance_root(rows)
            parameters = best.parameters + np.nan_to_num(
                root @ rng.standard_normal(root.shape[1])
            ) * form.is_linear(likelihood)
            tables += [rows] if sweep >= _WARM_UP and (sweep - _WARM_UP) % _THINNING else []
        return replace(self, tables=tables)

    def _compatible(
        self, at: int, data: Observations, tree: Tree, likelihood: Likelihood, rng: Generator
    ) -> Floats:
        """Gibbs on a grid of the column's normal scores, and then on a finer one."""
        X, rows = data.X, np.flatnonzero(self.is_blank[:, at])
        _, means, deviation = _regressed(
            _scores(X[:, [at]]), _scores(np.delete(X, at, axis=1)), np.ones(len(X), bool), rng
        )
        values, found = np.sort(X[:, at]), []
        for some in np.array_split(rows, 1 + len(rows) * _GRID * X.shape[1] // _MOST_CELLS):
            copies = data.take(some.repeat(_GRID))
            centres = np.full((len(some), 1), 0.5)
            width = 1.0
            for _ in range(2):
                shares = (
                    centres + width * ((np.arange(_GRID) + rng.random(centres.shape)) / _GRID - 0.5)
                ).clip(1e-6, 1 - 1e-6)
                places = ndtr(means[some] + deviation * ndtri(shares)) * (len(values) - 1)
                copies.X[:, at] = np.interp(places, np.arange(len(values)), values).ravel()
                losses = likelihood.losses(numpy_values(tree, copies.X), copies).reshape(
                    shares.shape
                )
                picks = (rng.gumbel(size=shares.shape) - np.nan_to_num(losses, nan=np.inf)).argmax(
                    axis=1
                )[:, None]
                centres, width = np.take_along_axis(shares, picks, axis=1), 2 * width / _GRID
            found.append(
                np.take_along_axis(copies.X[:, at].reshape(shares.shape), picks, axis=1)[:, 0]
            )
        return np.concatenate(found)

    @np.errstate(all="ignore")
    def pooled(
        self, model: FittedModel, tracing: Tracing, *, keeps_constants: bool = False
    ) -> FittedModel:
        """Rubin's rules, with Barnard and Rubin's degrees of freedom."""
        form, last = model.form, self.tables[-1]
        refit = partial(
            fit, likelihood=model.likelihood, tracing=Tracing.NEVER, sources=self.sources
        )
        if not self.is_blank[:, model.tree.used_columns].any():
            return refit(form, last, is_final=keeps_constants, tracing=tracing)
        likelihood, values = with_groups(model.likelihood, last), []
        if isinstance(likelihood, RandomIntercept):
            likelihood = replace(likelihood, variance=model.between)  # as a start
        for table in self.tables:
            values.append(
                refit(form, table).form.parameters
                if model.separation or not likelihood.has_one_predictor
                else polish(form, table, likelihood, ROUGH)[0].parameters
            )
        centre, separation = np.mean(values, axis=0), model.separation
        model = refit(
            form if keeps_constants else form.with_parameters(centre), last, is_final=True
        )
        model = replace(model, separation=separation)
        if model.form.count != form.count:  # Its reference row has moved.
            return self.pooled(model, tracing, keeps_constants=keeps_constants)
        root, count = model.covariance_root, len(self.tables)
        units = standard_errors(root).clip(1e-300)[:, None]
        moves = (
            np.linalg.pinv(root / units)
            @ ((values - centre).T / units)
            * np.sqrt((1 + 1 / count) / (count - 1))
        )
        whole = root @ np.linalg.qr(np.r_[np.eye(len(moves)), moves.T])[1].T
        lost = (1 - (units[:, 0] / standard_errors(whole).clip(1e-300)) ** 2).clip(1e-9, 1 - 1e-9)
        freedoms = 1 / (
            lost**2 / (count - 1)
            + 1 / ((1 - lost) * (model.freedom if model.freedoms is None else model.freedoms))
        )
        model = replace(
            model, covariance_root=whole, freedoms=freedoms, allows_for=model.allows_for or "blanks"
        )
        reaches = (model.standard_errors[:, None] * model.quantiles(LEVELS))[:, None].repeat(
            2, axis=1
        )
        if likelihood.can_separate:  # There Wald's test loses its power as the effect grows.
            forms = [form.with_parameters(each) for each in values]
            p_value = self._ratio_p_value(forms, likelihood, max(model.effects, 1))
        else:
            p_value = _wald_p_value(model, last)
        profile = Profile(reaches, model.flat_directions)
        is_plain = model.is_plain_to_see and p_value < SIGNIFICANT**2
        p_value = max(model.p_value, p_value)
        return replace(model, profile=profile, p_value=p_value, is_plain_to_see=is_plain)

    def _ratio_p_value(self, forms: list[Form], likelihood: Likelihood, effects: int) -> float:
        """Rubin's rules for the root of the likelihood ratio statistic, whose variance is 1."""
        last, losses = self.tables[-1], []
        for form, table in zip(forms, self.tables, strict=True):
            eta = form.values(table.X, likelihood.within_groups)
            losses.append(likelihood.fitted_to(eta, table).loss(eta, table))
        null = fit_linear(np.ones((len(last.y), 1)), last, likelihood, ROUGH).loss
        roots, count = np.sqrt(2 * (null - np.array(losses)).clip(0)), len(forms)
        added = (1 + 1 / count) * roots.var(ddof=1) + 1e-9
        freedom = (count - 1) * (1 + 1 / added) ** 2
        return float(fdtrc(effects, freedom, roots.mean() ** 2 / (1 + added) / effects))


def _wald_p_value(model: FittedModel, data: Observations) -> float:
    """Of the predictor's variation, along itself."""
    eta, moves = model.linear(data.X)
    eta, effects = eta - eta.mean(), max(model.effects, 1)
    error = np.linalg.norm(eta @ moves) / (eta @ eta)
    assert model.freedoms is not None
    freedom = model.freedoms.mean() if len(model.freedoms) else model.freedom
    return float(fdtrc(effects, freedom, error**-2 / effects))


def _blocks(is_blank: Bools, sources: Ints) -> Iterator[tuple[Ints, Bools]]:
    """For each column of the table that has blanks: its encoded columns, and those rows."""
    for source in np.unique(sources[is_blank.any(axis=0)]):
        block = np.flatnonzero(sources == source)
        yield block, is_blank[:, block[0]]


def _scores(X: Floats) -> Floats:
    """Normal scores of the ranks, so that neither units nor skew leave a trace."""
    from scipy.stats import rankdata

    return ndtri(rankdata(X, axis=0) / (len(X) + 1))


def _regressed(
    targets: Floats, others: Floats, seen: Bools, rng: Generator
) -> tuple[Floats, Floats, Floats]:
    """Predictions for all rows: by the fitted slopes, and by a draw of them; and the scatter."""
    centre, others = targets[seen].mean(axis=0), others - others[seen].mean(axis=0)
    others = others / others[seen].std(axis=0).clip(1e-12) * (others[seen].std(axis=0) > 1e-12)
    pulls = others[seen].T @ (targets[seen] - centre)
    room = min(_MOST_PREDICTORS, int(seen.sum()) // 3)
    kept = np.argsort(-np.abs(pulls).max(axis=1).round(9), kind="stable")[:room]
    others, freedom = others[:, kept], max(seen.sum() - 1 - len(kept), 1)
    covariance = np.linalg.inv(others[seen].T @ others[seen] + np.eye(len(kept)))
    predicted = centre + others @ covariance @ pulls[kept]
    deviation = np.sqrt(np.sum((targets - predicted)[seen] ** 2, axis=0) / rng.chisquare(freedom))
    noise = rng.standard_normal((1 + len(kept), targets.shape[1])) * deviation
    return (
        predicted,
        predicted
        + others @ np.linalg.cholesky(covariance) @ noise[1:]
        + noise[0] / seen.sum() ** 0.5,
        deviation,
    )


def _donors(known: Floats, wanted: Floats, rng: Generator) -> Ints:
    """For each wanted prediction, one of the rows whose own are nearest."""
    from scipy.spatial import KDTree

    count = min(_DONORS, len(known))
    untied = known + 1e-9 * rng.standard_normal(known.shape)
    near = KDTree(untied).query(
        wanted + 1e-9 * rng.standard_normal(wanted.shape), range(1, count + 1)
    )[1]
    return near[np.arange(len(wanted)), rng.integers(count, size=len(wanted))]
