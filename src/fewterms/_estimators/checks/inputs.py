"""Checking what users pass to `fit` and `predict`. Rows in messages count from 0.

scikit-learn is imported on first use: a DataFrame of the training columns is read without it.
"""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fewterms._columns.encoding import (
    NEW_GROUP,
    Column,
    Encoding,
    label_text,
    learn_encoding,
    plain_table,
    unmasked,
)
from fewterms._common.arrays import Floats, Ints
from fewterms._common.limits import MAX_CURVES, MAX_STRATA, check_table_size
from fewterms._common.settings import SettingError, check_choice, must_be
from fewterms._common.wording import first_few
from fewterms._diagnostics.rows import TrainingRows
from fewterms._expression.parsing import suggestion
from fewterms._model.blanks import Blanks
from fewterms._model.likelihoods import LIKELIHOODS, Likelihood, read_target
from fewterms._model.observations import Observations

if TYPE_CHECKING:  # It imports this module.
    from fewterms._estimators.fitted import FittedFormula

_FEWEST_GROUPS = 3


class TrainingData(NamedTuple):
    """Finite or blank, C-ordered and writable. `X` may be the user's own array."""

    X: Floats
    y: NDArray[Any]
    weights: Floats
    encoding: Encoding


def check_training_data(
    estimator: "FittedFormula",
    X: ArrayLike,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None = None,
    *,
    min_rows: int = 3,
    allow_labels: bool = False,
    groups: Callable[[list[str]], Collection[str]] = lambda names: (),
) -> TrainingData:
    """Check and encode the arguments of `fit`; set `n_features_in_` and `feature_names_in_`.

    `y` comes back as float64, except that with `allow_labels` it keeps the type that it has.
    Given the columns' names, `groups` picks those that hold the labels of groups.
    """
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    X = _checked_container(X)
    if isinstance(X, np.ndarray) and X.ndim == 2 and groups([f"x{j}" for j in range(X.shape[1])]):
        X = pd.DataFrame(X).infer_objects()
    if isinstance(X, pd.DataFrame) and X.size:
        encoding = learn_encoding(X, _frame_names(X), groups(_frame_names(X)))
        _validated(estimator, X, skip_check_array=True)
        matrix = encoding.encode(X)
    else:
        matrix = _numeric_matrix(estimator, X, reset=True)
        numbered = (f"x{position}" for position in range(matrix.shape[1]))
        names = getattr(estimator, "feature_names_in_", numbered)
        encoding = Encoding(tuple(Column(str(name)) for name in names))
    _check_finite_matrix(matrix, encoding, has_blanks=True)
    for source in encoding.sources[np.isnan(matrix).all(axis=0)][:1]:
        raise ValueError(f"Column {encoding.columns[source].name!r} is all blank. Drop it.")
    target = _check_target(y, len(matrix), allow_labels)
    weights = _check_weights(sample_weight, len(matrix))
    rows = np.count_nonzero(weights)
    if rows < min_rows:
        raise ValueError(
            f"Too few rows: {type(estimator).__name__} needs at least {min_rows}, and got "
            f"{rows} sample(s){'' if rows == len(matrix) else ' with a weight above zero'}."
        )
    return TrainingData(matrix, target, weights, encoding)


def check_new_data(
    estimator: "FittedFormula",
    X: ArrayLike,
    encoding: Encoding,
    used: Collection[str] | None = None,
    *,
    has_blanks: bool = False,
) -> Floats:
    """Check and encode the argument of `predict`.

    In a DataFrame only the `used` encoded columns are read, and the others come back as zeros. An
    array has to be finite throughout, as scikit-learn requires.
    """
    X = _checked_container(X)
    if not isinstance(X, pd.DataFrame) and not any(column.levels for column in encoding.columns):
        matrix = _numeric_matrix(estimator, X, reset=False)
    else:
        names = vars(estimator).get("feature_names_in_")
        if not isinstance(X, pd.DataFrame) or names is None or list(X) != list(names):
            _validated(estimator, X, reset=False, skip_check_array=True)
        if not isinstance(X, pd.DataFrame):
            from sklearn.utils import check_array

            X = pd.DataFrame(check_array(X, dtype=object, ensure_all_finite=False))
        elif names is None:
            _check_numbered_columns(X, encoding)
        matrix = encoding.encode(X, None if used is None else pd.Index(encoding.names).isin(used))
    _check_finite_matrix(matrix, encoding, has_blanks=has_blanks)
    return matrix


def named_frame(X: ArrayLike) -> pd.DataFrame:
    """Any table as a DataFrame, with the names that formulas know its columns by."""
    table = _checked_container(X)
    if np.ndim(table) != 2:
        raise ValueError("X must be a table, with a row for each observation.")
    frame = pd.DataFrame(table).infer_objects()
    return frame.set_axis(_frame_names(frame), axis=1)


def check_named_columns(X: ArrayLike, names: list[str]) -> pd.DataFrame:
    if list(frame := named_frame(X)) != names:
        raise ValueError(f"X must have the columns that it had in fit: {first_few(names, 10)}.")
    return frame


def column_positions(columns: Any, names: Sequence[str], parameter: str) -> Ints:
    """The positions of columns that are given by name or by position."""
    if columns is None:
        return np.zeros(0, dtype=np.int64)
    places = {name: position for position, name in enumerate(names)}
    positions = []
    for column in columns if is_list(columns) else [columns]:
        if isinstance(column, str):
            if column not in places:
                raise SettingError(
                    "{" + parameter + "} names {!r}, which is not a column.{}",
                    column,
                    suggestion(column, names),
                )
            positions.append(places[column])
        elif _is_position(column, len(names)):
            positions.append(int(column))
        else:
            raise ValueError(
                f"{parameter} takes names of columns, or positions from 0 to {len(names) - 1}, "
                f"not {column!r}."
            )
    return np.array(positions, dtype=np.int64)


def is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _is_position(value: Any, count: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < count


def check_row_values(values: ArrayLike, rows: int, name: str) -> Floats:
    """A copy of `values` as one finite number for each row. A single number stands for all rows."""
    if np.asarray(values).dtype.kind in "mM":
        raise ValueError(
            f"{name} holds times. Give numbers in one unit, as by dividing by pd.Timedelta(days=1)."
        )
    try:
        numbers = np.array(np.asarray(unmasked(values)), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from None
    if numbers.ndim == 0:
        numbers = np.full(rows, numbers)
    if numbers.shape != (rows,):
        raise ValueError(f"{name} has shape {numbers.shape}, but X has {rows:,} rows.")
    _check_finite(numbers, name)
    return numbers


def draw_seed(random_state: int | np.random.RandomState | np.random.Generator | None) -> int:
    """The one integer from which all of a fit's random streams derive."""
    from sklearn.utils import check_random_state

    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))


def _validated(estimator: "FittedFormula", X: Any, **options: Any) -> Any:
    from sklearn.utils.validation import validate_data

    return validate_data(estimator, X, **options)


def _checked_container(X: Any) -> Any:
    if isinstance(X, Mapping) and not hasattr(X, "shape"):
        raise TypeError("X is a dict. Make it a table with pandas.DataFrame(X).")
    X = plain_table(X)
    if len(getattr(X, "shape", ())) == 2:
        check_table_size(*X.shape)
    elif isinstance(X, Sequence) and X and hasattr(X[0], "__len__"):
        check_table_size(len(X), len(X[0]))
    return X


def _frame_names(frame: pd.DataFrame) -> list[str]:
    return [str(label) if isinstance(label, str) else f"x{label}" for label in frame.columns]


def _check_numbered_columns(frame: pd.DataFrame, encoding: Encoding) -> None:
    """scikit-learn compares only text labels; this catches shuffled columns 0, 1, 2."""
    names, expected = _frame_names(frame), [column.name for column in encoding.columns]
    if names != expected and sorted(names) == sorted(expected):
        raise ValueError("The columns must be in the same order as they were in fit.")


def _numeric_matrix(estimator: "FittedFormula", X: ArrayLike, *, reset: bool) -> Floats:
    matrix = _validated(
        estimator, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False
    )
    return np.require(matrix, requirements=["C", "W", "A", "E"])


def _check_finite(values: Floats, name: str) -> None:
    bad = np.flatnonzero(~np.isfinite(values))
    if len(bad):
        what = "a missing value (NaN)" if np.isnan(values[bad[0]]) else "infinity"
        raise ValueError(f"{name} contains {what} in row {bad[0]}. Fill it in or drop the row.")


def _check_finite_matrix(matrix: Floats, encoding: Encoding, *, has_blanks: bool) -> None:
    is_wrong = np.isinf(matrix) if has_blanks else ~np.isfinite(matrix)
    for position in np.flatnonzero(is_wrong.any(axis=0))[:1]:
        column = encoding.columns[encoding.sources[position]]
        _check_finite(
            np.where(is_wrong[:, position], matrix[:, position], 0), f"Column {column.name!r}"
        )


def _check_target(y: ArrayLike, rows: int, allow_labels: bool) -> NDArray[Any]:
    from sklearn.utils import column_or_1d

    target = column_or_1d(np.asarray(plain_table(y)), warn=True)
    if len(target) != rows:
        raise ValueError(f"y has {len(target):,} values, but X has {rows:,} rows.")
    if target.dtype.kind in "cmM":
        raise ValueError(f"y must hold real numbers, not {target.dtype}.")
    _check_finite(np.where(pd.isna(target), np.nan, 0.0), "y")
    if allow_labels and target.dtype.kind != "f":
        return target
    return check_row_values(target, rows, "y")


def _check_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    weights = check_row_values(sample_weight, rows, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero.")
    return weights


class CheckedObservations(NamedTuple):
    data: Observations  # without the rows that count for nothing
    likelihood: Likelihood
    classes: tuple[Any, ...]  # the labels of 0, 1 and so on, if the likelihood has classes
    rows: Ints  # where each of its rows stood in the user's table
    blanks: Blanks | None = None  # if there are any, `data` is one imputation

    def named(self, X: ArrayLike, encoding: Encoding) -> TrainingRows:
        index = cast(Sequence[object], X.index) if isinstance(X, pd.DataFrame) else None
        return TrainingRows(self.data, encoding, self.rows, index, self.classes, blanks=self.blanks)


def check_observations(
    table: TrainingData,
    family: str,
    sigma: ArrayLike | None = None,
    row_groups: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    order: Sequence[Any] = (),
    *,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    weighting: str | None = None,
    is_classical: bool = False,
) -> CheckedObservations:
    """`table` comes from `check_training_data`. With "auto", `y` alone decides the family.

    `order` lists ordered classes from the lowest: see `ordered_categories`.
    """
    rows = np.arange(len(table.y))
    if trials is not None:
        check_taken(LIKELIHOODS[family](), trials=trials)
        groups = _check_row_groups(row_groups, len(rows))
        table, rows = _as_yes_and_no(table, trials), rows.repeat(2)
        row_groups = None if groups is None else groups[rows]
    y, likelihood, classes = read_target(table.y, table.weights, family, order)
    if weighting is not None:
        sigma = _weighted(weighting, table, y, sigma, likelihood)
    check_taken(likelihood, sigma=sigma, exposure=exposure, censored=censored, strata=strata)
    data = Observations(
        table.X,
        y,
        table.weights,
        sigma=check_sigma(sigma, len(y)),
        exposure=check_exposure(exposure, len(y)),
        censored=_check_censored(censored, table.weights),
        row_groups=_check_row_groups(row_groups, len(y)),
        is_classical=is_classical,
        has_relative_sigma=weighting is not None,
    )
    data, counts = with_strata(data, strata), table.weights > 0
    has_groups = any(column.levels[:1] == (NEW_GROUP,) for column in table.encoding.columns)
    if has_groups and (is_blank := np.isnan(data.X).any(axis=1) & counts).any():
        warnings.warn(
            f"{is_blank.sum():,} row(s) with a blank were left out: groups' constants need whole "
            "rows.",
            stacklevel=3,
        )
        counts &= ~is_blank
    if data.exposure is not None:
        for row in np.flatnonzero(counts & (data.exposure == 0) & (y > 0))[:1]:
            raise SettingError("{exposure} is 0 in row {}, whose count is {:g}.", row, y[row])
        counts &= data.exposure > 0
    data = data if counts.all() else data.take(counts)
    data = replace(data, row_groups=_renumbered(data.row_groups))
    likelihood.check(data)
    if not np.isnan(data.X).any():
        return CheckedObservations(data, likelihood, classes, rows[counts])
    blanks = Blanks.of(data, likelihood, table.encoding.sources)
    return CheckedObservations(blanks.tables[0], likelihood, classes, rows[counts], blanks)


def check_trials(y: ArrayLike, trials: ArrayLike, rows: int) -> tuple[Floats, Floats]:
    """The successes and the totals."""
    yes, totals = check_row_values(y, rows, "y"), check_row_values(trials, rows, "trials")
    for row in np.flatnonzero((yes < 0) | (yes > totals))[:1]:
        raise SettingError(
            "Row {} has {:g} successes, but {trials} is {:g}.", row, yes[row], totals[row]
        )
    if np.any(yes % 1) and yes.max() <= 1 < totals.max():
        raise SettingError("With {trials}, y counts the successes, but it holds shares.")
    return yes, totals


def _as_yes_and_no(table: TrainingData, trials: ArrayLike) -> TrainingData:
    """Each row as two, weighted by its failures and by its successes."""
    yes, totals = check_trials(table.y, trials, len(table.y))
    weights = (np.c_[totals - yes, yes] * table.weights[:, None]).ravel()
    return table._replace(X=table.X.repeat(2, axis=0), y=np.tile([0, 1], len(yes)), weights=weights)


def _weighted(
    weighting: str, table: TrainingData, y: Floats, sigma: object, likelihood: Likelihood
) -> Floats:
    """Error bars in proportion, from the measured values."""
    check_choice("weighting", weighting, ("1/y", "1/y^2", "1/x", "1/x^2"))
    if sigma is not None or "sigma" not in likelihood.takes:
        raise SettingError("{weighting} is for measurements without {sigma}.")
    numeric = [
        at
        for at, source in enumerate(table.encoding.sources)
        if not table.encoding.columns[source].levels
    ]
    if "x" in weighting and len(numeric) != 1:
        raise SettingError(
            "{weighting} {!r} needs one column of numbers, and there are {}.",
            weighting,
            len(numeric),
        )
    values = np.abs(y if "y" in weighting else table.X[:, numeric[0]])
    for row in np.flatnonzero(~(values > 0) & (table.weights > 0))[:1]:
        raise SettingError(
            "{weighting} {!r} would divide by {:g} in row {}. Leave such rows out, or use "
            "{family} 'combined'.",
            weighting,
            values[row],
            row,
        )
    return np.where(values > 0, values, 1.0) ** (1.0 if "^" in weighting else 0.5)


def check_scored_rows(
    likelihood: Likelihood,
    y: ArrayLike,
    rows: int,
    classes: tuple[Any, ...],
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
) -> Observations:
    """The arguments of `score`. Classes get the numbers that they had in training."""
    check_taken(likelihood, exposure=exposure, censored=censored, trials=trials, strata=strata)
    if trials is not None:  # Each row is a share, and counts as often as its trials.
        yes, totals = check_trials(y, trials, rows)
        return Observations(
            np.empty((rows, 0)),
            yes / totals.clip(1e-300),
            totals * _check_weights(sample_weight, rows),
        )
    target, weights = _check_target(y, rows, bool(classes)), _check_weights(sample_weight, rows)
    if classes and ((target := pd.Index(classes).get_indexer(pd.Index(target)) * 1.0) < 0).any():
        raise ValueError(
            f"y holds a class in row {target.argmin()} that the model was not fitted to."
        )
    sizes, sides = check_exposure(exposure, rows), _check_censored(censored, weights)
    return with_strata(
        Observations(np.empty((rows, 0)), target, weights, None, sizes, sides), strata
    )


def check_taken(likelihood: Likelihood, **arguments: object) -> None:
    for name, values in arguments.items():
        if values is not None and name not in likelihood.takes:
            takers = ", ".join(kind.name for kind in LIKELIHOODS.values() if name in kind.takes)
            template = "{" + name + "} does not apply to {family} {!r}. It is for: {}."
            raise SettingError(template, likelihood.name, takers)


def check_sigma(sigma: ArrayLike | None, rows: int) -> Floats | None:
    if sigma is None:
        return None
    bars = check_row_values(sigma, rows, "sigma")
    if bars.min() <= 0:
        raise ValueError(f"sigma must be positive, but is {bars.min():g} in row {bars.argmin()}.")
    return bars


def check_exposure(exposure: ArrayLike | None, rows: int) -> Floats | None:
    if exposure is None:
        return None
    sizes = check_row_values(exposure, rows, "exposure")
    if sizes.min() < 0:
        raise SettingError(
            "{exposure} is a time or a size, but is {:g} in row {}.", sizes.min(), sizes.argmin()
        )
    return sizes


def _check_censored(censored: ArrayLike | None, weights: Floats) -> Ints | None:
    """None if every value is exact."""
    if censored is None:
        return None
    sides = check_row_values(censored, len(weights), "censored")
    for row in np.flatnonzero(~np.isin(sides, (-1, 0, 1)))[:1]:
        raise ValueError(
            f"censored is {sides[row]:g} in row {row}. It must be 0 for an exact value, 1 if the "
            "true one is above it, and -1 if below."
        )
    return sides.astype(np.int64) if sides[weights > 0].any() else None


def _check_row_groups(row_groups: ArrayLike | None, rows: int) -> Ints | None:
    return None if row_groups is None else _factorized(row_groups, rows, "row_groups")[0]


def _factorized(given: ArrayLike, rows: int, name: str) -> tuple[Ints, NDArray[Any]]:
    labels = np.asarray(plain_table(given), dtype=object)
    labels = labels[:, 0] if labels.shape == (rows, 1) else labels
    if labels.shape != (rows,):
        raise ValueError(f"{name} has shape {labels.shape}, but X has {rows:,} rows.")
    numbers, found = pd.factorize(labels)
    if numbers.min() < 0:
        raise ValueError(f"{name} has a missing value in row {numbers.argmin()}.")
    return numbers, found


def check_strata(strata: ArrayLike | None, rows: int) -> list[str] | None:
    """Each row's label as text. One label stands for all rows."""
    if strata is None:
        return None
    numbers, found = _factorized(
        np.full(rows, strata) if np.isscalar(strata) else strata, rows, "strata"
    )
    if len(found) > MAX_STRATA:
        raise SettingError("{strata} has {:,} labels; the limit is {}.", len(found), MAX_STRATA)
    return np.array(list(map(label_text, found)))[numbers].tolist()


def with_strata(data: Observations, strata: ArrayLike | None) -> Observations:
    if (labels := check_strata(strata, len(data.y))) is None:
        return data
    names, numbers = np.unique(labels, return_inverse=True)
    return replace(data, strata=numbers, stratum_names=tuple(names.tolist()))


def _renumbered(row_groups: Ints | None) -> Ints | None:
    """From 0 without gaps. None if no two rows share a group."""
    if row_groups is None:
        return None
    numbers, found = pd.factorize(row_groups)
    if len(found) < _FEWEST_GROUPS:
        raise ValueError(
            f"row_groups needs at least {_FEWEST_GROUPS} groups, and has {len(found)}."
        )
    return numbers if len(found) < len(numbers) else None


class CurveLabels(NamedTuple):
    """The column that tells many curves apart."""

    column: str
    position: int
    values: tuple[Any, ...]  # in the order in which they first stand
    numbers: Ints  # of each row's label


def split_by_label(
    X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, each: object
) -> tuple[CurveLabels, pd.DataFrame, Floats, Floats]:
    """The labels, and the table without them. A row with a blank gets a weight of zero."""
    frame = named_frame(X)
    if not isinstance(each, str | int | np.integer):
        raise must_be("each", "the name of one column", each)
    [position] = column_positions(each, list(frame), "each")
    name, rest = frame.columns[position], frame.drop(columns=frame.columns[position])
    if not rest.shape[1]:
        raise SettingError("X has no column but {!r}, which is {each}.", name)
    numbers, found = pd.factorize(frame[name])
    if isinstance(found, pd.CategoricalIndex):  # A category without rows is a curve too.
        numbers, found = frame[name].cat.codes.to_numpy(np.int64), found.categories
    if len(found) > MAX_CURVES:
        raise SettingError("{each} names {:,} curves; the limit is {:,}.", len(found), MAX_CURVES)
    values = [v if isinstance(v, str | int | float) else str(v) for v in found.tolist()]
    if len(set(map(label_text, values))) < len(values):
        raise ValueError(f"Column {name!r} holds one label both as text and as a number.")
    target = pd.Series(np.ravel(np.asarray(plain_table(y))))
    if len(target) != len(frame):
        raise ValueError(f"y has {len(target):,} values, but X has {len(frame):,} rows.")
    is_whole = (numbers >= 0) & target.notna().to_numpy()
    target = target.where(is_whole, next(iter(target[is_whole]), np.nan))
    weights = _check_weights(sample_weight, len(frame)) * is_whole
    return (
        CurveLabels(name, int(position), tuple(values), numbers),
        rest,
        target.to_numpy(),
        weights,
    )


def check_errors_in_x(given: Mapping[str, ArrayLike], count: int, rows: TrainingRows) -> Floats:
    """`[row, encoded column]`, for the rows that count out of so many."""
    if rows.data.sigma is None or rows.blanks or not isinstance(given, Mapping):
        raise SettingError(
            "{sigma_x} gives errors by a column's name, and needs {sigma} and complete rows."
        )
    encoding = rows.encoding
    errors = np.zeros((count, len(encoding.names)))
    for name, values in given.items():
        check_choice(
            "sigma_x", name, [column.name for column in encoding.columns if not column.levels]
        )
        errors[:, encoding.names.index(name)] = check_row_values(values, count, "sigma_x")
    if errors.min() < 0:
        raise SettingError("{sigma_x} must not be negative.")
    return errors[rows.positions]
