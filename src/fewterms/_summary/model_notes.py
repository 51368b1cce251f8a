"""The sentences about a fitted model that a user must see."""

import pandas as pd

from fewterms._estimators.base_selector import BaseSelector
from fewterms._estimators.fitted import stopped, used_columns
from fewterms._estimators.symbolic_regressor import SymbolicRegressor
from fewterms._summary.analysis import Analysis
from fewterms._tables.table import first_few
from fewterms._validation.sample import near_duplicates

_STOPS = {
    "time": "The time limit ended the search, so this run is not repeatable.",
    "interrupt": "The search was interrupted: this is the best so far, and is not repeatable.",
}


def model_notes(analysis: Analysis) -> list[str]:
    model = analysis.fitted.model
    notes = [_STOPS[stop]] if (stop := stopped(model)) else []
    if isinstance(model, BaseSelector):
        if not (model.support_ & ~model.forced_).any():
            notes.append("Nothing reliable found: no column stands out from chance.")
        notes += [
            f"Interchangeable: {first_few(names)}. The data cannot tell which of them matters."
            for names in model.interchangeable_
            if set(names) & set(model.get_feature_names_out())
        ]
        return [*notes, *model.model_.notes] if model.support_.any() else notes
    if not model.expression_.variables:
        notes.append(
            "Nothing reliable found: no formula explains the target better than a constant."
        )
    if isinstance(model, SymbolicRegressor):
        chosen = model.candidates_[model.candidates_["chosen"]].iloc[0]
        guesses = model.candidates_[model.candidates_["guess"] != ""]
        notes += [_compare_guess(guess, chosen) for _, guess in guesses.iterrows()]
    return notes + [
        f"{name} is nearly duplicated by {first_few(alike)}, which might do as well."
        for name, alike in near_duplicates(analysis.dataset.X, used_columns(model)).items()
    ]


def _compare_guess(guess: pd.Series, chosen: pd.Series) -> str:
    if guess["chosen"]:
        return f"This is your guess, {guess['guess']}: the search found nothing better."
    how = "is as good as this, as far as the data can tell" if guess["tied"] else "does worse"
    return (
        f"Your guess, {guess['guess']}, {how}: its training error is {guess['error']:.3g} at size "
        f"{guess['size']}, against {chosen['error']:.3g} at size {chosen['size']}."
    )
