"""Standard errors that hold when the noise is not as the likelihood has it.

The constants stay as they were fitted, and their covariance is the sandwich formula's. Everything
here is in terms of `directions[row, k]`: the predictor's moves with k independent standard errors.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, softmax

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import Curvature, Quadratic, group_sums, weighted_gram
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import lack_of_fit, pearson_residuals

# How often plain noise is taken for each kind, which only makes its intervals a little noisier.
_UNEVEN_ALARMS, _REPLICATE_ALARMS, _SERIAL_ALARMS = 0.05, 0.05, 0.02
_SLOPE_ALARMS = 0.2  # the same for slopes that differ, which costs a search a little power
_SURE_ALARMS = 0.02  # and for slopes that surely do, which costs it more
_SMALLER_ALARMS = 0.01  # and for errors smaller than the model's, which it is safe to overlook
_FEWEST_SPARE = 3  # degrees of freedom
_MOST_TREND_COLUMNS = 6
_POWERS = (1.0, 2.0, 4.0)
_LOG_SHARES = np.arange(-3.0, 9.1, 0.5)  # of a variance's trend, against its floor
_CORRELATIONS = np.tanh(np.arange(0.0, 2.35, 0.1))
_MOST_CELLS = 5e7  # rows times parameters squared
_MOST_SMEARED = 2e6  # the same, beyond which a residual holds little of the other rows' noise
_MOST_ROWS = 4096  # that a trend of the variance is chosen on
_ALONE = 1e-8  # if the others have less of the information in a direction, one group has it all


class Scatter(NamedTuple):
    """A row's variance, as a multiple of the usual one: floor + (|z - origin| / unit)**power."""

    column: int  # that is z, or -1 for the formula's value
    origin: float
    unit: float
    power: float
    floor: float

    def variances(self, X: Floats, values: Floats) -> Floats:
        z = values if self.column < 0 else X[:, self.column]
        return self.floor + np.abs((z - self.origin) / self.unit) ** self.power


class Sandwich(NamedTuple):
    """`freedoms` gives Satterthwaite's, for each combination `[combination, k]` of directions."""

    meat: Floats  # [k, k]: the directions' true covariance
    freedoms: Callable[[Floats], Floats]
    kind: str  # what it allows for: groups, replicates, serial or uneven

    def if_clear(self, combinations: Floats) -> "Sandwich":
        """With the model's own variances, unless chance hardly gives what one of these has.

        The sandwich is noisy where groups are few. Its degrees of freedom stay in either case.
        """
        tails = self._tails(combinations)
        is_clear = np.minimum(tails / _SLOPE_ALARMS, (1 - tails) / _SMALLER_ALARMS) * len(tails) < 1
        return self if is_clear.any() else self._replace(meat=np.eye(len(self.meat)))

    def is_surely_larger(self, combinations: Floats) -> bool:
        """Than the model's variance, for one of these."""
        return bool((self._tails(combinations) * len(combinations) < _SURE_ALARMS).any())

    def _tails(self, combinations: Floats) -> Floats:
        """The chance of so large a variance, if the model's is right."""
        freedoms = self.freedoms(combinations)
        return chdtrc(freedoms, freedoms * np.sum(combinations @ self.meat * combinations, 1))

    @property
    def root(self) -> Floats:
        variances, axes = np.linalg.eigh(self.meat)
        return axes * np.sqrt(variances.clip(0)) @ axes.T


def allow_for_noise(
    eta: Floats, directions: Floats, columns: Ints, likelihood: Likelihood, data: Observations
) -> tuple[Sandwich | None, Scatter | None]:
    """Nothing, if the residuals are as the likelihood has them. The formula reads `columns`."""
    count = directions.shape[1]
    if not count or directions.size * count > _MOST_CELLS or not np.isfinite(eta).all():
        return None, None
    quadratic = likelihood.expand(eta, data)
    if data.row_groups is not None:
        groups = np.tile(data.row_groups, len(eta) // len(data.y))
        return clustered(quadratic, directions, groups, "groups"), None
    has_free_noise = (
        data.censored is None if likelihood.has_scale else likelihood.overdispersion > 1
    )
    if data.is_classical or not has_free_noise or data.count < count + 2 * _FEWEST_SPARE:
        return None, None
    rows, residuals = quadratic.whitened(directions), pearson_residuals(quadratic, data)
    if not residuals.any() or is_rounding(eta, likelihood, data):
        return None, None
    values = data.y - likelihood.residuals(likelihood.mean(eta), replace(data, censored=None))
    uneven, scatter = None, None
    if data.sigma is None:  # Error bars already say how the noise varies.
        uneven, scatter = _uneven(rows, residuals, values, columns, data)
        if np.ptp(kept := likelihood.discounts(eta, data)):
            # Heavy tails discount the noisiest rows, which hides that they lie together.
            plain = residuals * np.sqrt(kept.mean() / kept) * ~likelihood.outliers(eta, data)
            uneven = _uneven(rows, plain, values, columns, data)[0] or uneven
    settings = data.settings
    if len(settings) == len(eta) and settings.max() + 1 >= count + _FEWEST_SPARE:
        test = lack_of_fit(residuals, settings, count)
        if test is not None and test.p_value < _REPLICATE_ALARMS:
            if scatter is None and (data.weights == 1).all():
                return _shared(rows, residuals, settings), None
            return clustered(quadratic, directions, settings, "replicates"), scatter
    # Rows that are sorted by their target have residuals in order, whatever the noise.
    # And where replicates stand side by side, their test has already compared the neighbours.
    is_series = np.ptp(np.sign(np.diff(data.y))) == 2 and np.mean(np.diff(settings) == 0) < 1 / 3
    serial = _serial(rows, residuals) if is_series and (data.weights == 1).all() else None
    # Each passes for the other, so of two, the one with the larger errors is taken.
    if serial and not (uneven and uneven.meat.trace() > serial.meat.trace()):
        return serial, scatter
    return uneven, scatter


def is_rounding(eta: Floats, likelihood: Likelihood, data: Observations) -> bool:
    """Whether the errors are so small that rounding would show in them."""
    if not likelihood.has_scale:
        return False
    return data.mean_squared_error(likelihood.mean(eta)) ** 0.5 < 1e4 * data.resolution


def robust_wald(
    eta: Floats, directions: Floats, sandwich: Sandwich, quadratic: Quadratic
) -> tuple[float, float, float]:
    """The predictor's squared variation in the model's errors; the factor on their variance that
    makes them robust; and its degrees of freedom.
    """
    along, size = _along(eta, directions, quadratic)
    inflation = max(float(along @ sandwich.meat @ along), 1e-300)
    return size, inflation, float(sandwich.freedoms(along[None])[0])


def design_effect(eta: Floats, likelihood: Likelihood, data: Observations) -> float:
    """By how much the likelihood overstates the evidence for a predictor like this one.

    Counts may be overdispersed, and slopes may differ between groups.
    """
    slopes = np.c_[np.ones(len(eta)), eta - eta.mean()]
    wide = likelihood.fitted_to(eta, data).widened()
    wide = (
        wide
        if wide.within_groups is likelihood.within_groups
        else wide.restricted(eta, slopes, 2, data)
    )
    if not wide.between or data.row_groups is None or not np.ptp(eta):
        return wide.overdispersion
    quadratic = wide.expand(eta, data)
    directions = slopes @ Curvature.of(slopes, quadratic).root
    sandwich = clustered(quadratic, directions, data.row_groups, "groups")
    along = _along(eta, directions, quadratic)[0]
    inflation, freedom = along @ sandwich.meat @ along, sandwich.freedoms(along[None])[0]
    is_clear = chdtrc(freedom, freedom * inflation) < _SLOPE_ALARMS
    return wide.overdispersion * float(inflation if is_clear else 1.0)


def _along(eta: Floats, directions: Floats, quadratic: Quadratic) -> tuple[Floats, float]:
    """The combination of directions in which the predictor varies, and its squared length."""
    gram = quadratic.information(np.c_[np.ones(len(eta)), eta - eta.mean(), directions])
    if gram[0, 0] > 0:  # The level is no effect.
        gram = gram - np.outer(gram[0], gram[0] / gram[0, 0])
    return gram[1, 2:] / np.linalg.norm(gram[1, 2:]).clip(1e-300), float(gram[1, 1])


def clustered(
    quadratic: Quadratic, directions: Floats, groups: Ints, kind: str, scores: Floats | None = None
) -> Sandwich:
    """Bell and McCaffrey's, which needs neither many groups nor the same slopes in each.

    `scores[group, k]` are the quadratic's unless they are given.
    """
    scores = quadratic.group_scores(directions, groups) if scores is None else scores
    rows = quadratic.whitened(directions)
    parts = group_sums(groups, rows[:, :, None] * rows[:, None], len(scores))
    sizes, axes = np.linalg.eigh(parts.sum(axis=0))
    whitening = axes / np.sqrt(sizes.clip(_ALONE)) @ axes.T
    parts = whitening @ parts @ whitening
    shares, axes = np.linalg.eigh(parts)
    is_alone = 1 - shares < _ALONE
    corrections = axes / np.sqrt(np.where(is_alone, np.inf, 1 - shares))[:, None] @ axes.mT
    corrected = (corrections @ scores[:, :, None])[:, :, 0]
    # No other group tests what one group alone determines, so there the model's variance stands.
    meat = np.vstack([corrected, axes.mT[is_alone]])

    def freedoms(combinations: Floats) -> Floats:
        found = []
        for combination in combinations:
            weights = corrections @ combination
            moves = (parts @ weights[:, :, None])[:, :, 0]
            own, lengths = np.sum(weights * moves, axis=1), np.sum(moves**2, axis=1)
            square = own @ own - 2 * own @ lengths + np.sum((moves.T @ moves) ** 2)
            found.append((combination @ combination) ** 2 / max(square, 1e-300))
        return np.clip(found, 1.0, max(len(directions) - directions.shape[1], 1))

    return Sandwich(meat.T @ meat, freedoms, kind)


def _shared(rows: Floats, residuals: Floats, settings: Ints) -> Sandwich:
    """For replicates that share an error, by the analysis of variance: as a fit to their means."""
    sizes, sums = np.bincount(settings), group_sums(settings, rows)
    between = np.bincount(settings, residuals) ** 2 @ (1 / sizes)
    within = (residuals @ residuals - between) / (len(rows) - len(sizes))
    spare = len(sizes) - len(rows.T)
    shared = max(float(between - spare * within), 0.0) / max(
        len(rows) - float(np.sum(sums**2)), spare
    )
    meat = within * np.eye(len(rows.T)) + shared * sums.T @ sums
    return Sandwich(
        meat, lambda combinations: np.full(len(combinations), float(spare)), "replicates"
    )


def _trends(values: Floats, columns: Ints, X: Floats) -> list[Scatter]:
    """Variances that grow with the formula's size, or toward either end of a column, or both."""
    read = columns.tolist() if len(columns) <= _MOST_TREND_COLUMNS else []
    found = []
    for at, z in [(-1, values), *((at, X[:, at]) for at in read)]:
        low, high = float(z.min()), float(z.max())
        origins = [0.0] * (at < 0) + [low, high, low / 2 + high / 2]
        for origin, power in product(origins, _POWERS) if low < high else ():
            found.append(Scatter(at, origin, max(high - origin, origin - low), power, 0.0))
    return found


def _uneven(
    rows: Floats, residuals: Floats, values: Floats, columns: Ints, data: Observations
) -> tuple[Sandwich | None, Scatter | None]:
    """The most likely trend of the variance, if the squared residuals clearly show one."""
    # Heavy tails have less information than their weights add up to. No leverage may pass 1.
    basis = rows / max(np.sum(rows**2) / rows.shape[1], 1.0) ** 0.5
    leverages = np.sum(basis**2, axis=1) / np.maximum(data.weights, 1)
    left = (1 - leverages).clip(_ALONE)
    squares, counts = residuals**2 / left, data.weights * left
    some = slice(None, None, -(-len(rows) // _MOST_ROWS))

    total = counts[some].sum()
    shares = counts[some] / total

    def smeared(trends: Floats) -> Floats:
        """As residuals show `[trend, row]`: each holds a part of the other rows' noise."""
        if rows.size * rows.shape[1] > _MOST_SMEARED:
            return trends
        products = (basis[:, :, None] * basis[:, None]).reshape(len(rows), -1)
        shared = trends @ products @ products.T / data.weights
        return ((trends * (1 - 2 * leverages) + shared) / left).clip(0)

    def losses(variances: Floats) -> Floats:
        scales = (squares[some] / variances) @ shares
        return total * (np.log(scales) + np.log(variances) @ shares) / 2

    if not (options := _trends(values, columns, data.X)):
        return None, None
    places, origins, units, powers, _ = np.array(options).T
    readings = np.vstack([data.X[some, : places.max().astype(int) + 1].T, values[some]])[
        places.astype(int)
    ]
    seen = np.abs((readings - origins[:, None]) / units[:, None]) ** powers[:, None]
    seen = smeared(seen) if some.step == 1 else seen
    floors = np.outer(seen.mean(axis=1), np.exp(-_LOG_SHARES))
    tried = np.fmin(losses(floors[:, :, None] + seen[:, None]), np.inf)
    best = np.unravel_index(tried.round(6).argmin(), tried.shape)
    gain = 2 * (losses(np.ones(seen.shape[1])) - tried[best])
    if not gain > (critical := chdtri(1, _UNEVEN_ALARMS / len(set(places.tolist())))):
        return None, None
    trend, scatter = options[best[0]].variances(data.X, values), options[best[0]]
    scatter = scatter._replace(floor=float(floors[best]))
    shown = scatter.floor + smeared(trend[None])[0]
    scale = float(counts @ (squares / shown) / counts.sum())
    # Heavy tails make squares vary more than normal noise's, and look like a trend (Koenker).
    kurtosis = max(counts @ (squares / shown / scale - 1) ** 2 / counts.sum() / 2, 1.0)
    if not gain / kurtosis > critical:
        return None, None
    variances, bases = scale * (scatter.floor + trend), np.c_[np.ones(len(rows)), trend]
    information = weighted_gram(
        np.c_[bases[:, 0], shown - scatter.floor], counts / (scale * shown) ** 2 / 2
    )
    doubts = kurtosis * np.linalg.pinv(information, hermitian=True)

    def freedoms(combinations: Floats) -> Floats:
        parts = (combinations @ rows.T) ** 2
        errors = np.sum((parts @ bases @ doubts) * (parts @ bases), axis=1)
        return np.clip(
            2 * (parts @ variances) ** 2 / errors.clip(1e-300), _FEWEST_SPARE, counts.sum()
        )

    meat = np.eye(rows.shape[1]) + weighted_gram(rows, variances) - rows.T @ rows
    unit = scatter.unit / scale ** (1 / scatter.power)
    return Sandwich(meat, freedoms, "uneven"), scatter._replace(
        unit=unit, floor=scale * scatter.floor
    )


def _serial(rows: Floats, residuals: Floats) -> Sandwich | None:
    """For noise that follows the row before (AR(1)), if the restricted likelihood shows it."""
    count, spare = rows.shape[1], len(rows) - rows.shape[1]
    table = np.c_[rows, residuals]
    whole, lagged = table.T @ table, table[1:].T @ table[:-1]
    inner = whole - np.outer(table[0], table[0]) - np.outer(table[-1], table[-1])
    rho = _CORRELATIONS[:, None, None]
    grams = whole - rho * (lagged + lagged.T) + rho**2 * inner
    fixed = np.linalg.slogdet(grams[:, :count, :count])[1]
    squares = np.linalg.slogdet(grams)[1] - fixed
    deviances = spare * squares + fixed - np.log1p(-(_CORRELATIONS**2))
    if not deviances[0] - deviances.min() > chdtri(1, 2 * _SERIAL_ALARMS):
        return None
    from scipy.signal import lfilter

    deviances -= np.log1p(-(_CORRELATIONS**2))  # Jeffreys's prior keeps a short series from 1.
    meats = []
    for each, square in zip(_CORRELATIONS, np.exp(squares), strict=True):
        crossed = rows.T @ lfilter([1.0], [1.0, -each], rows, axis=0)
        meats.append((crossed + crossed.T - whole[:count, :count]) * square / spare / (1 - each**2))
    chances = softmax(-deviances / 2)

    def freedoms(combinations: Floats) -> Floats:
        logs = np.log(
            np.einsum("ck,rkl,cl->cr", combinations, np.array(meats), combinations).clip(1e-300)
        )
        spread = (logs - (logs @ chances)[:, None]) ** 2 @ chances
        return (2 / (spread + 2 / spare)).clip(2.0)

    return Sandwich(meats[int(deviances.argmin())], freedoms, "serial")
