"""Checks of a fitted formula: where it is valid, what it gives, and what its constants mean."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.wording import first_few
from fewterms._diagnostics.rows import Case
from fewterms._expression.building import subtrees
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_bounds
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CODES, COMPARISONS, CONSTANT, NUMBER, VARIABLE
from fewterms._model.constraints.bounds import Pole, poles, slices
from fewterms._model.fitted import FittedModel
from fewterms._model.profiles import LEVELS
from fewterms._posterior.domain import Domain

_SHRUNKEN = (
    "The constants are shrunken, not the closest fit to these rows: the rows establish no law, and "
    "modest constants predict new ones better."
)
_UNPROVED = (
    "The rows establish this formula, but it could not be proved bounded between and near them. "
    "Check its values before you use it there."
)
_TRADED_OFF = 0.99  # the correlation of two estimates
_MOST_BOXES = 500
_NEAR_ZERO = 1e-6  # of the lowest dose
_DUPLICATE_CORRELATION = 0.99
_FEWEST_ROWS_TO_COMPARE, _MOST_ROWS_TO_COMPARE = 10, 2000


def poles_near_the_rows(case: Case) -> Iterable[str]:
    """A found formula has one only if the rows establish it. The user's own is never refused."""
    X, encoding, tree = case.data.X, case.table.encoding, case.model.tree
    if case.candidate.has_pole:
        domain = Domain.of(X, seed=0)
        found = poles(tree, X, domain.columns.users(domain.boxes[0]))
        return list(dict.fromkeys(_on_pole(each, X, encoding) for each in found)) or [_UNPROVED]
    if case.candidate.guess and _may_blow_up(tree, X, encoding):
        return ["With these constants the formula may be undefined or blow up between the rows."]
    return []


def _on_pole(pole: Pole, X: Floats, encoding: Encoding) -> str:
    opening = "The rows establish this formula, but it is infinite or undefined"
    if not pole.places:
        short = [float(f"{value:.6g}") for value in pole.part.values]
        part = Expression._from_tree(pole.part._replace(values=np.array(short)), encoding)
        side = {1: "above 0, as in every row", -1: "below 0, as in every row", 0: "away from 0"}
        return f"{opening} if {part} reaches 0. It is valid only while that is {side[pole.side]}."
    column = pole.part.used_columns[0]
    name, low, high = encoding.names[column], X[:, column].min(), X[:, column].max()
    where = f"{opening} at {name} = {first_few([f'{each:.6g}' for each in pole.places])}"
    if any(low < each < high for each in pole.places):
        return f"{where}, between the rows. It is valid only away from there."
    limits = [f"above {each:.6g}" for each in pole.places if each <= low][-1:]
    limits += [f"below {each:.6g}" for each in pole.places if each >= high][:1]
    return f"{where}. It is valid only for {name} {' and '.join(limits)}."


def _may_blow_up(tree: Tree, X: Floats, encoding: Encoding) -> bool:
    """Each set of labels has a box of its own."""
    labelled = [at for at in tree.used_columns if encoding.columns[encoding.sources[at]].levels]
    numeric = tree._replace(
        codes=np.where(np.isin(tree.codes - VARIABLE, labelled), NUMBER, tree.codes)
    )
    kinds = (
        np.unique(X[:, labelled], axis=0, return_inverse=True)[1]
        if labelled
        else np.zeros(len(X), int)
    )
    for kind in range(min(kinds.max() + 1, _MOST_BOXES)):
        rows = X[kinds == kind]
        box = np.array([rows.min(axis=0), rows.max(axis=0)])
        # At a zero dose, 1/(1 + ec50/x) passes through infinity to its limit, as that row showed.
        doses = np.where(rows > 0, rows, box[1]).min(axis=0)
        box[0] = np.where((box[0] == 0) & (doses < box[1]), _NEAR_ZERO * doses, box[0])
        if not np.isfinite(numpy_bounds(tree, *slices(box, numeric))).all():
            return True
    return False


def shrunken(case: Case) -> Iterator[str]:
    if case.candidate.is_shrunken and len(case.model.tree.used_columns):
        yield _SHRUNKEN


def group_constants(case: Case) -> Iterator[str]:
    summary = case.model.groups
    for column, spreads in groupby(summary.spreads if summary else (), lambda each: each.column):
        if summary and not len(summary.form.tree.used_columns) and not case.candidate.guess:
            yield f"The level differs with {column}, but no other column reliably explains more."
        if case.table.pool == "auto" and (pooled := [e.constant for e in spreads if e.is_pooled]):
            yield (
                f"The groups of {column} are too small to stand alone, so {_listed(pooled)} "
                f"{'is' if len(pooled) == 1 else 'are'} pooled: pulled toward the groups' mean."
            )
    if case.table.by and not summary and len(case.model.tree.used_columns):
        yield f"No constant reliably differs with {case.table.by}: one curve serves all the groups."


def what_it_gives(case: Case) -> Iterator[str]:
    model, data, encoding = case.model, case.data, case.table.encoding
    if data.exposure is not None:
        yield "The formula is a rate: the expected count for an exposure of 1."
    if not (gives := model.likelihood.gives) and data.censored is not None:
        yield (
            f"{np.count_nonzero(data.censored):,} of {len(data.y):,} values are only limits. The "
            "formula is for the true value, which lies beyond them."
        )
    if gives and not model.form.is_mean and model.tree.used_columns.size:
        used = np.unique(encoding.sources[model.tree.used_columns]).tolist()
        row = describe_row(data.median_row, encoding, used)
        yield f"The formula is the {gives}: 1 for a typical row, with {row}."


def dates(case: Case) -> Iterator[str]:
    """A constant that is taken from a date, or compared with one, is a date too."""
    form, encoding = case.model.form, case.table.encoding
    codes = form.tree.codes.tolist()
    owners = dict(zip(form.tree.constant_nodes.tolist(), form.owners, strict=True))
    for place in form.tree.used_columns.tolist():
        if (column := encoding.columns[encoding.sources[place]]).origin:
            yield f"{column.name} counts the days since {column.date_of(0)}."
            joins = {CODES[name] for name in ("sub", *COMPARISONS)}
            pairs = (range(at - 2, at) for at, code in enumerate(codes) if code in joins)
            sides = [
                pair
                for pair in pairs
                if sorted(codes[at] for at in pair) == [CONSTANT, VARIABLE + place]
            ]
            for number in (
                sorted({owners[at] for pair in sides for at in pair if at in owners})
                if form.names
                else ()
            ):
                days = [
                    form.parameters[number],
                    *case.model.parameter_intervals(LEVELS[0])[:, number],
                ]
                yield "{} is {} (90% interval {} to {}).".format(
                    form.parameter_names[number], *map(column.date_of, days)
                )


def describe_row(row: Floats, encoding: Encoding, positions: Sequence[int]) -> str:
    """These columns of an encoded row, as in "age 62, site north"."""
    parts = []
    for position in positions:
        column, values = encoding.columns[position], row[encoding.sources == position]
        if not column.levels:
            parts.append(f"{column.name} {values[0]:.10g}")
        else:
            level = column.indicated_levels[values.argmax()] if values.any() else column.levels[0]
            parts.append(f"{column.name} {level}")
    return ", ".join(parts)


def stand_ins(case: Case) -> Iterable[str]:
    groups = case.model.groups
    columns = (groups.form if groups else case.model.form).tree.used_columns
    return on_duplicates(case.data.X, case.table.encoding, columns)


def on_duplicates(X: Floats, encoding: Encoding, columns: Ints) -> tuple[str, ...]:
    """The columns outside these that might do as well as one of them."""
    alike, names = near_duplicates(X, columns), encoding.names
    return tuple(
        f"{names[column]} is nearly duplicated by {first_few(others)}, which might do as well."
        for column in columns.tolist()
        if (others := [names[other] for other in alike[column] if other not in columns])
    )


@np.errstate(all="ignore")
def near_duplicates(X: Floats, columns: Ints) -> dict[int, list[int]]:
    """For each of these columns, all that are almost a straight line in it. X may have blanks."""
    X = X[:: -(-len(X) // _MOST_ROWS_TO_COMPARE)]
    X = X / np.fmax.reduce(np.abs(X))  # Against overflow.
    known = 1.0 * ~np.isnan(X)
    X = np.nan_to_num(X - np.nansum(X, axis=0) / known.sum(axis=0))
    own, is_known = X[:, columns].T, known[:, columns].T
    counts, a, b = is_known @ known, own @ known, is_known @ X
    spreads = (own**2 @ known - a**2 / counts) * (is_known @ X**2 - b**2 / counts)
    closeness = np.where(spreads > 0, np.abs(own @ X - a * b / counts) / np.sqrt(spreads), 0.0)
    is_alike = (closeness > _DUPLICATE_CORRELATION) & (counts >= _FEWEST_ROWS_TO_COMPARE)
    return {
        at: np.flatnonzero(row).tolist() for at, row in zip(columns.tolist(), is_alike, strict=True)
    }


def unlisted_units(case: Case) -> Iterator[str]:
    """Those that the table of constants does not show."""
    if case.table.units is None:
        return
    formula, encoding = case.model.tree, case.table.encoding
    carriers = case.table.units.carriers(formula)
    parts, said = subtrees(formula), []
    for node, unit in sorted(carriers.items()):
        if formula.codes[node] == NUMBER:
            said.append(f"the number {formula.values[node]:.6g} is in {unit}")
        elif formula.codes[node] != CONSTANT:
            short = [float(f"{value:.4g}") for value in parts[node].values]
            part = Expression._from_tree(
                Tree.of(zip(parts[node].codes, short, strict=True)), encoding
            )
            what = "the whole formula" if node + 1 == formula.size else part
            said.append(f"{what} has an unwritten factor of 1, in {unit}")
    if said:
        yield f"For the units to balance, {'; '.join(dict.fromkeys(said))}."


def inseparable(model: FittedModel) -> list[str]:
    names, takes_part = np.array(model.form.parameter_names), model.flat_directions != 0
    notes = [
        _inseparable(names[each].tolist(), model) for each in _linked(takes_part @ takes_part.T)
    ]
    is_open = _open_ends(model)
    if is_open.any():
        directions = model.covariance_root / model.standard_errors.clip(1e-300)[:, None]
        are_traded = np.abs(directions @ directions.T) > _TRADED_OFF
        for each in _linked(are_traded & is_open.any(axis=0)):
            if len(each) > 1:
                notes.append(
                    f"The data can hardly separate {_listed(names[each].tolist())}: a change in "
                    "one is made up by the rest. Measure over a wider range, or fix one of them."
                )
    return notes


def limits(model: FittedModel) -> list[str]:
    """Constants that the data do not bound, and those that the user's bounds hold."""
    names, values, notes = np.array(model.form.parameter_names), model.form.parameters, []
    for side, lacks in zip(("lower", "upper"), _open_ends(model), strict=True):
        if lacks.any():
            notes.append(f"The data set no {side} limit on {_listed(names[lacks].tolist())}.")
    for side, limits in zip(("lower", "upper"), model.form.limits, strict=True):
        if held := names[values == limits].tolist():
            notes.append(
                f"The {side} bound holds {_listed(held)}: the data alone would go past it, and "
                "the standard errors ignore it."
            )
    return notes


def _open_ends(model: FittedModel) -> Bools:
    """`[lower or upper, parameter]`, but not of those that are wholly arbitrary."""
    return np.isinf(model.parameter_intervals(LEVELS[0])) & ~model.flat_directions.any(axis=1)


def _inseparable(names: list[str], model: FittedModel) -> str:
    if (gives := model.likelihood.gives) and len({name.partition("[")[0] for name in names}) == 1:
        listed = _listed(names)
        return (
            f"The formula gives only the {gives}, so a common factor is idle: {listed} may be "
            "scaled at will."
        )
    if len(names) == 1:
        return f"The data say nothing about {names[0]}: any value near this one fits as well."
    return (
        f"The data cannot separate {_listed(names)}: only a combination of them is determined, so "
        "their values are arbitrary. Fix one of them, or simplify the formula."
    )


def _linked(links: Bools) -> list[list[int]]:
    if not links.any():
        return []
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(links, directed=False)[1]
    involved = dict.fromkeys(labels[links.any(axis=0)].tolist())
    return [np.flatnonzero(labels == label).tolist() for label in involved]


def _listed(names: list[str]) -> str:
    if not 1 < len(names) <= 8:
        return first_few(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
