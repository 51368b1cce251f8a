"""One list of checks on a fitted model and its rows, which every route runs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from fewterms._diagnostics import formulas, rows
from fewterms._diagnostics.rows import Case, TrainingRows
from fewterms._model.candidate import Candidate, Note, Weight
from fewterms._model.fitted import FittedModel

# Each yields sentences. They stand in this order among those of one weight.
CHECKS: dict[str, tuple[Weight, Callable[[Case], Iterable[str]]]] = {
    "pole": (Weight.WARNING, formulas.poles_near_the_rows),
    "separation": (Weight.WARNING, rows.separation),
    "row order": (Weight.WARNING, rows.residuals_in_row_order),
    "influence": (Weight.WARNING, rows.one_deciding_row),
    "drowned": (Weight.WARNING, rows.drowned),
    "stray input": (Weight.WARNING, rows.stray_inputs),
    "lack of fit": (Weight.WARNING, rows.replicates_miss_together),
    "few events": (Weight.WARNING, rows.too_few_events),
    "proportionality": (Weight.WARNING, rows.proportional_effects),
    "blanks": (Weight.REMARK, rows.imputation),
    "noise": (Weight.REMARK, rows.noise),
    "outliers": (Weight.REMARK, rows.outliers),
    "groups": (Weight.REMARK, rows.groups),
    "shrunken": (Weight.REMARK, formulas.shrunken),
    "group constants": (Weight.REMARK, formulas.group_constants),
    "outcome": (Weight.REMARK, formulas.what_it_gives),
    "dates": (Weight.ANSWER, formulas.dates),
    "stand-in": (Weight.REMARK, formulas.stand_ins),
    "units": (Weight.REMARK, formulas.unlisted_units),
}
# These need no rows, so they are run when they are asked for, on a saved model too.
MODEL_CHECKS: dict[str, tuple[Weight, Callable[[FittedModel], Iterable[str]]]] = {
    "inseparable": (Weight.WARNING, formulas.inseparable),
    "limits": (Weight.WARNING, formulas.limits),
}


@np.errstate(all="ignore")
def diagnosed(candidates: Sequence[Candidate], table: TrainingRows) -> list[Candidate]:
    """With their notes and their constants' units, and with outliers by their rows' positions."""
    found = []
    for each in candidates:
        case = Case(each, table)
        notes = (
            Note(kind, weight, text)
            for kind, (weight, check) in CHECKS.items()
            for text in check(case)
        )
        model = replace(each.model, units=table.units and table.units.of_parameters(each.model))
        outliers = tuple(table.positions[list(each.outliers)].tolist())
        # The verdict has been given, and a fitted model holds only what is saved.
        model = replace(model, is_plain_to_see=False)
        estimates = each.estimates and replace(each.estimates, is_plain_to_see=False)
        found.append(
            replace(each.noted(*notes), model=model, estimates=estimates, outliers=outliers)
        )
    return found


def sentences(candidate: Candidate, *, without: Collection[str] = ()) -> list[str]:
    """Its notes but for those of some kinds, the weightiest first."""
    with np.errstate(all="ignore"):
        checks = MODEL_CHECKS.items()
        own = [
            Note(k, weight, text)
            for k, (weight, check) in checks
            for text in check(candidate.model)
        ]
    notes = sorted([*candidate.notes, *own], key=lambda note: -note.weight)
    return [note.text for note in notes if note.kind not in without]
