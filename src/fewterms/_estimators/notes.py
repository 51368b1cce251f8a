"""The sentences of `notes_`."""

import warnings
from collections.abc import Sequence

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._common.wording import first_few
from fewterms._expression.tree import Tree
from fewterms._formula import Expression
from fewterms._model.candidate import Candidate

NO_FORMULA_FOUND = "Nothing reliable found: no formula explains the target better than a constant."
NO_COLUMN_FOUND = "Nothing reliable found: no column stands out from chance."
BETWEEN_GROUPS = (
    "The evidence lies between the groups of rows and not within them, so a group's rows count "
    "for less, as far as their targets are alike."
)
_STOPS = {
    "time": "The time limit ended the search, so this run is not repeatable.",
    "interrupt": "The search was interrupted: this is the best so far, and is not repeatable.",
}
_DUPLICATE_CORRELATION = 0.99
_FEWEST_ROWS_TO_COMPARE, _MOST_ROWS_TO_COMPARE = 10, 2000


def on_search(formula: Expression, stopped: str | None) -> list[str]:
    return [NO_FORMULA_FOUND] * (not formula.variables) + ([_STOPS[stopped]] if stopped else [])


def on_guess(guess: Candidate, chosen: Candidate) -> str:
    if guess is chosen:
        why = f"it {guess.objection}" if guess.objection else "the search found nothing better"
        return f"This is your guess, {guess.guess}: {why}."
    how = "is as good as this, as far as the data can tell" if guess.tied else "does worse"
    if guess.objection:
        how = f"cannot win, because it {guess.objection}"
    elif guess.error < chosen.error and not guess.tied:
        how = "fits these rows more closely, but not by enough to pay for its constants"
    return (
        f"Your guess, {guess.guess}, {how}: its training error is {guess.error:.3g} at size "
        f"{guess.model.tree.size}, against {chosen.error:.3g} at size {chosen.model.tree.size}."
    )


def on_barred(candidates: Sequence[Candidate], chosen: Candidate) -> list[str]:
    """A found formula is listed with an objection only if the rows decisively prefer it."""
    return [
        f"The rows speak against what you required. Candidate {row} fits them decisively better "
        f"(error {each.error:.3g} against {chosen.error:.3g}), but it {each.objection}."
        if each is not chosen
        else f"You chose a formula that {each.objection}."
        for row, each in enumerate(candidates)
        if each.objection and not each.guess
    ]


def warn_of_undefined(values: Floats) -> None:
    if len(undefined := np.flatnonzero(~np.isfinite(values))):
        warnings.warn(
            f"The formula is undefined in {len(undefined):,} row(s) outside the training "
            f"range, first in row {undefined[0]}.",
            RuntimeWarning,
            stacklevel=3,
        )


def interchangeable(names: Sequence[str]) -> str:
    return f"Interchangeable: {first_few(names)}. The data cannot tell which of them matters."


def shared_signal(nothing: float, representatives: Sequence[str]) -> str:
    chance = "below 0.01" if nothing < 0.01 else f"{nothing:.2f}"
    return (
        f"The signal is strong and shared: the probability that no column matters is {chance}, but "
        "no one column is more likely in than out. Representatives, for which others could stand "
        f"in: {first_few(representatives)}."
    )


def held_but_not_selected(names: Sequence[str]) -> str:
    return (
        f"The signal is strong and shared: nearly all of the ensemble holds {first_few(names)}. "
        "The threshold selects none, as a rule does when the importances are alike; a threshold of "
        "0.5 would."
    )


def likely_but_not_selected(names: Sequence[str]) -> str:
    return (
        "Some column matters, but none is sure enough for the cut that was asked for. The most "
        f"likely: {first_few(names)}."
    )


def expected_false(false: float, selected: int) -> str:
    count = "fewer than 0.01" if false < 0.01 else f"{false:.2g}" if false < 10 else f"{false:.0f}"
    return f"Expected false selections: {count} of {selected:,}."


def stand_ins(X: Floats, encoding: Encoding, formulas: Sequence[Tree]) -> list[tuple[str, ...]]:
    """For each formula, the columns outside it that might do as well as one of its own."""
    used = [formula.used_columns for formula in formulas]
    alike, names = near_duplicates(X, np.unique(np.concatenate(used))), encoding.names
    return [
        tuple(
            f"{names[column]} is nearly duplicated by {first_few(others)}, which might do as well."
            for column in columns.tolist()
            if (others := [names[other] for other in alike[column] if other not in columns])
        )
        for columns in used
    ]


@np.errstate(all="ignore")
def near_duplicates(X: Floats, columns: Ints) -> dict[int, list[int]]:
    """For each of these columns, all that are almost a straight line in it. X may have blanks."""
    X = X[:: -(-len(X) // _MOST_ROWS_TO_COMPARE)]
    X, found = X / np.fmax.reduce(np.abs(X)), {}  # Against overflow.
    for column in columns.tolist():
        shared = ~np.isnan(X) & ~np.isnan(X[:, [column]])
        counts, pair = shared.sum(axis=0), [np.where(shared, x, 0.0) for x in (X, X[:, [column]])]
        a, b = (shared * (x - x.sum(axis=0) / counts) for x in pair)
        closeness = np.abs((a * b).sum(axis=0)) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
        is_alike = (closeness > _DUPLICATE_CORRELATION) & (counts >= _FEWEST_ROWS_TO_COMPARE)
        found[column] = np.flatnonzero(is_alike).tolist()
    return found
