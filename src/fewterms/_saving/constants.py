"""What a saved candidate holds about its constants besides their values: intervals and groups."""

from typing import Any

import numpy as np

from fewterms._model.form import Form
from fewterms._model.groups.layout import GroupSummary, Spread
from fewterms._model.profiles import LEVELS, Profile
from fewterms._saving.formulas import COLUMN_NAME
from fewterms._saving.kinds import FLAG, NUMBER, TEXT, Codec, Kind, ListOf, array_of, matrix, refuse

_MATRIX = ListOf(array_of(NUMBER), container=matrix)


def _read_profile(saved: dict[str, Any]) -> Profile:
    below, above = saved["below"], saved["above"]
    if below.shape != above.shape or below.size != len(below) * len(LEVELS):
        refuse(f"must reach below and above each constant at {len(LEVELS)} levels")
    reaches = np.stack([below, above], axis=1).reshape(-1, 2, len(LEVELS))
    return Profile(reaches, saved["flat_directions"])


PROFILE = Codec(
    dict.fromkeys(("below", "above", "flat_directions"), _MATRIX),
    lambda profile: {
        "below": profile.reaches[:, 0],
        "above": profile.reaches[:, 1],
        "flat_directions": profile.flat_directions,
    },
    _read_profile,
)

_SPREAD = Codec(
    {"constant": TEXT, "column": COLUMN_NAME, "spread": NUMBER, "p_value": NUMBER, "pooled": FLAG},
    lambda each: {
        "constant": each.constant,
        "column": each.column,
        "spread": each.deviation,
        "p_value": each.p_value,
        "pooled": each.is_pooled,
    },
    lambda saved: Spread(
        saved["constant"], saved["column"], saved["spread"], saved["p_value"], saved["pooled"]
    ),
)


def groups_of(form: Kind) -> Codec:
    return Codec(
        {"formula": form, "constants": ListOf(_SPREAD)},
        lambda groups: {"formula": groups.form, "constants": groups.spreads},
        lambda saved: GroupSummary(saved["formula"], saved["constants"]),
    )


def check_against(form: Form, profile: Profile | None, groups: GroupSummary | None) -> None:
    names = set(form.parameter_names)
    if any(len(ends) != 2 or not ends[0] < ends[1] for ends in (form.bounds or {}).values()):
        refuse("has bounds that are not a lower and a higher end")
    if profile is not None and {len(part) for part in profile} != {len(names)}:
        refuse("has a profile that does not match its constants")
    if groups is not None:
        shared = set(groups.form.parameter_names)
        if not {each.constant for each in groups.spreads} <= shared <= names:
            refuse("has groups that do not match its constants")
