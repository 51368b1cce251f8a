"""Rows that sum up others: totals, means, standard deviations.

No list of words knows them in every language, and no word proves that a row is one. So `Marks` has
the rows whose label sets them apart, `Arithmetic` tests a row against the statistics of other rows,
and `Search` weighs the two by the row's place. The less a label says, the more must add up.
"""

import math
import re
import warnings
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._tables.columns import ColumnReader, TypedColumn, cell_texts
from fewterms._tables.spelling import last_digit, stands_for_number
from fewterms._tables.table import Table

_FEWEST_ROWS = 3
_COLUMNS_READ = 20
_ROWS_ALWAYS_SEARCHED = 20_000
_TOTAL = r"(?:(?:grand|sub|overall) ?-?)?(?:totals?|sum|summe|gesamt|mean|average|avg)"
# These are also names: of a person, a state, a scenario or a standard.
_OTHER = r"median|min|max|minimum|maximum|count|sd|std|st\.? ?dev|standard deviation"
_IS_TOTAL = re.compile(rf"{_TOTAL}\.?:?", re.IGNORECASE)
_IS_STATISTIC = re.compile(rf"(?:{_TOTAL}|{_OTHER})\.?:?", re.IGNORECASE)
_MENTIONS_TOTAL = re.compile(rf"\b{_TOTAL}\b", re.IGNORECASE)

SUM, MEAN = "sum", "mean"
# A row of data can easily equal these, so they prove nothing on their own.
ORDER_STATISTICS = ("minimum", "lower quartile", "median", "upper quartile", "maximum")
# One of many statistics agrees by chance more easily than one of the few that people mostly use.
_RIVALS = {SUM: 2, MEAN: 2, "SD": 4, "count": 4}
_SAMPLE_ROWS = 50
_RELATIVE_TOLERANCE = 1e-4

LONGEST_BLOCK = 16
_CONVINCING = 1e-3  # The chance of a coincidence below which a row is left out,
_SUSPICIOUS = 0.05  # and below which it is named in a note.
_MOST_MISSES = 30  # A table with subtotals shows one within its first few odd rows.
_FEWEST_SUMMED = 4  # For a row without a label: 3 follows 1 and 2 in any table.


def without_summaries(table: Table) -> Table:
    if len(table.rows) < _FEWEST_ROWS or not _is_worth_searching(table):
        return table
    columns = _columns(table)
    with np.errstate(all="ignore"):
        found = Search(Arithmetic(table, columns), Marks(table, columns))
        found.run()
    summaries = found.computed | found.labelled
    if table.options.rows is not None or table.options.keep_every_row:
        why = "" if table.options.keep_every_row else ", since --rows names it"
        return table.with_note(summaries, f"like a total or other summary, but kept{why}.")
    table = table.with_note(
        found.doubtful & ~summaries,
        "kept as data, but may be a total or other summary. If so, name the rows to use with "
        "--rows.",
    )
    table = table.with_note(
        found.labelled & ~found.computed,
        "taken for a summary by label and place, though the numbers do not prove it. --rows names "
        "the rows to use.",
    )
    return table.without(summaries, "a total or other summary")


def _is_worth_searching(table: Table) -> bool:
    """A long table is read twice only if a row at one of its ends stands out."""
    if len(table.rows) <= _ROWS_ALWAYS_SEARCHED:
        return True
    ends = np.ones(len(table.rows), dtype=np.bool_)
    ends[10 * LONGEST_BLOCK : -10 * LONGEST_BLOCK] = False
    sample = table.take(ends)
    marks = Marks(sample, _columns(sample))
    return bool((marks.apart | marks.incomplete)[[0, -1]].any())


def _columns(table: Table) -> list[TypedColumn]:
    reader, columns = ColumnReader(table), []
    for raw in islice(table.columns.values(), _COLUMNS_READ):
        with suppress(ValueError):  # An ambiguous column stops the reading only if it is used.
            columns.append(reader.as_found(raw))
    return columns


class Marks:
    """The rows whose labels differ from those of the rows around them."""

    def __init__(self, table: Table, columns: list[TypedColumn]) -> None:
        gaps = [rows.rows for rows in table.rows_left_out if rows.reason in ("empty", "a note")]
        self.after_gap = np.isin(table.rows - 1, [row for rows in gaps for row in rows])
        none = np.zeros_like(self.after_gap).copy
        self.apart = none()  # The label is unlike the others in its column, or is among numbers.
        self.named = none()  # It names a statistic, as "SD" and "North total" do.
        self.named_once = none()  # It is a statistic's name and no more, and no other row has it.
        self.called_total = none()  # Likewise, and hardly anything else goes by that name.
        self.unique = none()  # The row has a label of its own.
        self.incomplete = none()
        for position, column in enumerate(columns):
            self._add(column, is_first=position == 0)

    def _add(self, column: TypedColumn, *, is_first: bool) -> None:
        blank = column.blank
        if column.kind == "numbers":
            labels = {at: text for at, text in column.unread.items() if not stands_for_number(text)}
            self.apart[list(labels)] = True
        else:
            labels = {at: text for at, text in enumerate(column.values.tolist()) if text}
            self.apart[_unlike_the_others([text or "" for text in column.values.tolist()])] = True
        if blank.mean() < 0.5:
            self.incomplete[blank] = True
            self.apart[blank] |= is_first or column.kind != "numbers"
        counts = Counter(labels.values())
        names = {t for t in counts if _IS_STATISTIC.fullmatch(t) or _MENTIONS_TOTAL.search(t)}
        # Two rows in a row with the label "average" are members of a category.
        names -= {text for at, text in labels.items() if labels.get(at + 1) == text}
        self.unique[[at for at, text in labels.items() if counts[text] == 1]] = True
        for at, text in labels.items():
            if text in names:
                self.apart[at] = self.named[at] = True
                self.named_once[at] |= counts[text] == 1 and bool(_IS_STATISTIC.fullmatch(text))
                self.called_total[at] |= counts[text] == 1 and bool(_IS_TOTAL.fullmatch(text))


def _unlike_the_others(labels: list[str]) -> Bools:
    counts = Counter(labels)
    shape_of = {text: re.sub(r"[^\W\d]", "a", re.sub(r"\d+", "9", text)) for text in counts}
    shapes = np.array([shape_of[text] for text in labels], dtype=object)
    usual, count = Counter(shapes).most_common(1)[0]
    single = np.array([counts[text] == 1 for text in labels])
    if "9" in usual and count >= len(labels) / 2:  # Codes such as S1, S2, or dates.
        has_digits = np.array(["9" in shape for shape in shapes])
        return (shapes != usual) & (single | ~has_digits)
    if single.mean() > 0.5:  # Names, among which a repeated one is the exception.
        return ~single
    texts = np.array(labels, dtype=object)
    changes = np.concatenate([[True], texts[1:] != texts[:-1], [True]])
    alone = changes[:-1] & changes[1:]
    # In a column that is sorted into groups, a label between two groups belongs to neither.
    is_sorted = not {*texts[alone]} & {*texts[~alone]} and alone.mean() <= 0.5
    return alone if is_sorted else single


class Statistic(NamedTuple):
    name: str
    values: Floats
    rounding: Floats  # How far the rounding of the data may have moved each value.


class Match(NamedTuple):
    statistic: str
    chance: float  # That a row of data agrees as closely.
    cells: int
    is_complete: bool  # Whether every number in the row agrees.


class Arithmetic:
    def __init__(self, table: Table, columns: list[TypedColumn]) -> None:
        numeric = [c for c in columns if c.kind == "numbers" and (~c.blank).sum() > 2]
        self.values = np.array([c.values for c in numeric]).reshape(-1, len(table.rows)).T
        self._texts = [cell_texts(table.columns[column.name]) for column in numeric]
        self._sorted = [np.sort(c.values[~c.blank]) for c in numeric]
        levels = np.array([len(np.unique(values)) for values in self._sorted])
        # The mean of a few planned levels is itself a likely level: the centre of a design.
        self._planned = np.where(levels < 0.75 * len(table.rows), 1.0 / levels**2, 0.0)
        self._middle = np.array([np.median(values) for values in self._sorted])
        self._spread = np.array([np.abs(v - np.median(v)).mean() for v in self._sorted])
        steps = np.array([self._steps(row) for row in range(min(len(table.rows), _SAMPLE_ROWS))])
        # Whole numbers are counts or settings. Others may be rounded from what was summed.
        typical = np.sort(steps, axis=0)[len(steps) // 2]
        self._data_step = np.where(typical < 1, typical, 0.0)

    def _steps(self, row: int) -> Floats:
        cells = zip(self._texts, np.nan_to_num(self.values[row]).tolist(), strict=True)
        return np.array([last_digit(texts[row], value) for texts, value in cells])

    def statistics(self, rows: Ints) -> list[Statistic]:
        values = self.values[rows]
        n = (~np.isnan(values)).sum(axis=0).astype(np.float64)
        total = np.nansum(values, axis=0)
        mean = total / n
        with warnings.catch_warnings(action="ignore"):  # Of columns that are blank in these rows.
            quantile = np.nanquantile if np.isnan(values).any() else np.quantile
            quantiles = quantile(values, np.linspace(0, 1, 5), axis=0)
        # The sum of n rounding errors stays within 3.5 standard deviations of a step / sqrt(12).
        step, error = self._data_step, self._data_step / np.sqrt(n)
        found = [Statistic(SUM, total, n * error), Statistic(MEAN, mean, error)]
        found += [
            Statistic("count", np.where(n > 2, n, np.nan), 0 * n),
            Statistic("range", quantiles[4] - quantiles[0], step),
        ]
        found += map(Statistic, ORDER_STATISTICS, quantiles, [step / 2] * 5)
        for degrees in (n - 1, n):
            sd = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / degrees)
            factors = {"SD": 1.0, "SEM": n**-0.5, "CV": 1 / abs(mean), "CV%": 100 / abs(mean)}
            found += [Statistic(name, sd * f, error * f) for name, f in factors.items()]
            found.append(Statistic("variance", sd**2, 2 * sd * error))
        return found

    def match(self, row: int, statistics: list[Statistic]) -> Match | None:
        """The statistic that agrees with all numbers in a row, or as a sum with most of them."""
        cells, precision = self.values[row], self._steps(row) / 2
        by_name = {statistic.name: statistic.values for statistic in statistics}
        # The rows of a group share their dose, say, and each of their summaries repeats it.
        is_key = (by_name["range"] == 0) & (cells == by_name["minimum"])
        telling = ~np.isnan(cells) & ~is_key
        if not telling.any():
            return None
        values, rounding = np.array([(s.values, s.rounding) for s in statistics]).swapaxes(0, 1)
        tolerance = precision + rounding + _RELATIVE_TOLERANCE * np.abs(cells)
        agrees = (np.abs(values - cells) <= tolerance) & telling
        is_within = (cells >= by_name["minimum"]) & (cells <= by_name["maximum"])
        matches = []
        for statistic, agreeing, width in zip(statistics, agrees, tolerance, strict=True):
            is_complete = bool((agreeing == telling).all())
            # A row of totals often has a mean or a ratio where a sum makes no sense.
            if is_complete or (statistic.name == SUM and 2 * agreeing.sum() >= telling.sum()):
                # Rows may be sorted, and then lie nearer to each other than to the rest.
                nearby = np.where(is_within, 2 * width / by_name["range"], 0)
                chances = np.fmin(np.fmax(self._chances(cells, width), nearby), 1)
                rivals = _RIVALS.get(statistic.name, len(statistics))
                chance = min(float(chances[agreeing].prod()) * rivals, 1.0)
                matches.append(Match(statistic.name, chance, int(agreeing.sum()), is_complete))
        return min(matches, key=_rank, default=None)

    def _chances(self, cells: Floats, tolerance: Floats) -> Floats:
        """For each column, how often a cell of data lies this near to a given number."""
        nearby = [
            (np.diff(np.searchsorted(values, [cell - width, cell + width]))[0] - 1) / len(values)
            for values, cell, width in zip(self._sorted, cells, tolerance, strict=True)
        ]
        smooth = tolerance / np.maximum(self._spread, np.abs(cells - self._middle))
        return np.max([nearby, smooth, self._planned], axis=0)

    def continues_series(self, row: int, rows: Ints) -> bool:
        """Whether a row that equals the sums could be the next of a series, as 8 after 1, 1, 2, 4.

        If the columns are in proportion, a sum in one of them is a sum in all.
        """
        values, cells = np.nan_to_num(self.values[rows]), self.values[row]
        filled = ~np.isnan(cells) & (cells != 0)
        shares = values[:, filled] / cells[filled]
        return not filled.any() or bool(
            shares.max() > 1 / 3 and np.ptp(shares, axis=1).max() < 0.05
        )

    def first_running_sum(self, start: int) -> int | None:
        """The first row that equals, in every column, the sum of the rows from `start` to it."""
        values = np.nan_to_num(self.values[start:])
        above = values.cumsum(axis=0) - values
        rounding = self._data_step * np.sqrt(np.arange(len(values)))[:, None]
        equal = (np.abs(above - values) <= rounding + _RELATIVE_TOLERANCE * np.abs(values)).all(1)
        found = np.flatnonzero(equal[3:] & values[3:].any(axis=1))
        return start + 3 + int(found[0]) if len(found) else None


def _rank(match: Match) -> tuple[bool, bool, float]:
    return not match.is_complete, match.statistic in ORDER_STATISTICS, match.chance


Matches = dict[int, Match]


class Search:
    def __init__(self, arithmetic: Arithmetic, marks: Marks) -> None:
        self._arithmetic = arithmetic
        self._marks = marks
        self._height = len(marks.apart)
        self.computed = np.zeros_like(marks.apart)  # Their numbers follow from other rows.
        self.labelled = np.zeros_like(marks.apart)  # Label and place say more than their numbers.
        self.doubtful = np.zeros_like(marks.apart)  # These stay, unless they are one of the above.

    def run(self) -> None:
        rows = np.arange(self._height)
        self._between_groups()
        self._unlabelled_subtotals()
        for order in (rows, rows[::-1]):
            self._at_the_end(order)
        self._by_label_alone()

    def _data(self, rows: Ints) -> Ints:
        return rows[~(self.computed | self.labelled)[rows]]

    def _matches(self, block: Ints, reference: Ints, *, all_or_none: bool = False) -> Matches:
        matches = {}
        if len(reference) > 1:
            statistics = self._arithmetic.statistics(reference)
            for row in block.tolist():
                if match := self._arithmetic.match(row, statistics):
                    matches[row] = match
                elif all_or_none:
                    return {}
        return matches

    def _chance(self, matches: Matches) -> float:
        """That a block agrees by coincidence. A label such as "Mean" makes that less likely."""
        chance = 1.0
        for row, match in matches.items():
            if self._marks.named_once[row]:
                chance *= match.chance * _CONVINCING
            elif match.statistic not in ORDER_STATISTICS:
                chance *= match.chance * (_SUSPICIOUS if self._marks.named[row] else 1.0)
        return chance

    def _best_matches(self, block: Ints, before: list[Ints], others: list[Ints]) -> Matches:
        """The first rows of a block may be data, and then belong with the rows `before` it."""
        tries = [self._matches(block, reference) for reference in others]
        for cut in range(len(block)):
            tries += [self._matches(block[cut:], np.append(rows, block[:cut])) for rows in before]
        return min(filter(_are_distinct, tries), key=self._chance, default={})

    def _between_groups(self) -> None:
        """Subtotals, below their groups or above them."""
        edges = np.flatnonzero(np.diff(self._marks.apart, prepend=False, append=False))
        starts, stops = edges[::2], edges[1::2]
        blocks: list[tuple[Ints, Matches]] = []
        last_summary = misses = 0
        for index, (start, stop) in enumerate(zip(starts, stops, strict=True)):
            if stop == self._height or stop - start > LONGEST_BLOCK or misses > _MOST_MISSES:
                continue
            previous = stops[index - 1] if index else 0
            following = starts[index + 1] if index + 1 < len(starts) else self._height
            before = [np.arange(first, start) for first in {previous, last_summary}]
            block = np.arange(start, stop)
            matches = self._best_matches(block, before, [np.arange(stop, following)])
            if self._chance(matches) < 0.5:
                blocks.append((block, matches))
                last_summary = stop
            else:
                misses += 1
        # Weak agreements add up, if most of the odd rows have one.
        together = math.prod(self._chance(matches) for _, matches in blocks)
        are_regular = len(blocks) > max(3 * misses, 1) and together < _CONVINCING**2
        for block, matches in blocks:
            if are_regular or self._chance(matches) < _CONVINCING**2:
                self._accept(block, matches, self._marks.named)
            elif self._chance(matches) < _CONVINCING / self._marks.apart.sum():
                self.doubtful[list(matches)] = True

    def _unlabelled_subtotals(self) -> None:
        start = 0
        while self._arithmetic.values.shape[1] > 1 and not self.computed[start:].any():
            row = self._arithmetic.first_running_sum(start)
            if row is None or not self._is_plain_total(row, np.arange(start, row)):
                return
            self.computed[row] = True
            start = row + 1

    def _is_plain_total(self, row: int, reference: Ints) -> bool:
        match = self._matches(np.array([row]), reference).get(row)
        return (
            match is not None
            and (match.statistic, match.is_complete) == (SUM, True)
            and match.cells > 1
            and match.chance < _SUSPICIOUS
            and len(reference) >= _FEWEST_SUMMED
            and not self._arithmetic.continues_series(row, reference)
        )

    def _accept(self, block: Ints, matches: Matches, plausible: Bools) -> int:
        """Rows that follow a summary in its block are statistics too, if that is `plausible`.

        Gives the position in the block of the first summary.
        """
        first = min(block.tolist().index(row) for row in matches)
        self.computed[list(matches)] = True
        self.labelled[block[first:]] |= plausible[block[first:]]
        self.labelled[block] |= self._marks.called_total[block]
        self.doubtful[block[first:]] = True
        return first

    def _at_the_end(self, order: Ints) -> None:
        """The last rows in this order: a footer, or totals on top."""
        marks, is_footer = self._marks, order[0] == 0
        odd = marks.apart | marks.incomplete
        if is_footer and len(gaps := np.flatnonzero(marks.after_gap)):
            odd[gaps[-1] :] |= self._height - gaps[-1] <= min(LONGEST_BLOCK, self._height / 2)
        if size := min(_length_of_last_run(odd[order]), LONGEST_BLOCK):
            block, rest = order[-size:], order[:-size]
            group = rest[np.flatnonzero(np.append(True, marks.apart[rest]))[-1] :]
            references = (self._data(rest), rest[~marks.apart[rest]], group)
            before = list({len(rows): rows for rows in references}.values())
            matches = self._best_matches(block, before, [])
            if self._chance(matches) < self._needed_at_the_end(block, matches):
                first = self._accept(block, matches, marks.apart if is_footer else marks.named)
                for rows in before:  # The last group's summaries, and then the whole table's.
                    more = self._matches(block[first:], np.append(rows, block[:first]))
                    if self._chance(earlier := self._matches(block[:first], rows)) < _CONVINCING:
                        more |= earlier
                    self.computed[list(more)] = True
                return
            if self._chance(matches) < _SUSPICIOUS / size:
                for row, match in matches.items():
                    # Fitting a mean does little harm, but a sum or a deviation is an outlier.
                    is_harmful = match.statistic not in (MEAN, *ORDER_STATISTICS)
                    has_label = marks.apart[row] and marks.unique[row]
                    self.labelled[row] = has_label and is_harmful and match.cells > 1
                    self.doubtful[row] = has_label
        self._without_marks(self._data(order))

    def _needed_at_the_end(self, block: Ints, matches: Matches) -> float:
        rows, marks = list(matches), self._marks
        if marks.named_once[rows].any() or (self.computed.any() and block[-1] > 0):
            return _SUSPICIOUS
        has_label = (marks.unique & marks.apart)[rows].any() or marks.after_gap[rows].any()
        is_sum = any(match.statistic == SUM for match in matches.values())
        if has_label or (is_sum and not marks.named[rows].any()):
            return _CONVINCING / len(block)
        return _CONVINCING**2

    def _without_marks(self, order: Ints) -> None:
        """Rows that look like data are summaries only if each of them adds up in every column."""
        for size in range(min(LONGEST_BLOCK, len(order) - _FEWEST_SUMMED), 0, -1):
            block, rest = order[-size:], order[:-size]
            matches = self._matches(block, rest, all_or_none=True)
            kinds = {match.statistic for match in matches.values() if match.is_complete}
            if len(kinds) < size or kinds <= set(ORDER_STATISTICS):
                continue
            chance, first = self._chance(matches), matches[block[0]]
            if size > 1:
                is_summary = chance < _CONVINCING**2
            elif first.statistic == MEAN:
                is_summary = chance < _CONVINCING**2 and bool(self._marks.unique[block[0]])
            else:
                is_summary = self._is_plain_total(int(block[0]), rest)
            if is_summary:
                self.computed[block] = True
                return
            if first.cells > 1 and chance < (_SUSPICIOUS if SUM in kinds else _CONVINCING):
                self.doubtful[block] = True

    def _by_label_alone(self) -> None:
        """A total may be out of date, or weighted. At the very end, its label is enough."""
        marks, rows = self._marks, self._data(np.arange(self._height))
        size = _length_of_last_run((marks.named & marks.unique)[rows])
        block = rows[max(len(rows) - size, 2) :]
        if marks.called_total[block].any():
            self.labelled[block[marks.named_once[block].argmax() :]] = True
        self.doubtful[block] = True
        self.doubtful[marks.called_total] = True


def _are_distinct(matches: Matches) -> bool:
    """Rows of data that resemble each other all agree with the same statistic. Summaries do not."""
    kinds = [match.statistic for match in matches.values()]
    return 2 * len(set(kinds)) >= len(kinds)


def _length_of_last_run(flags: Bools) -> int:
    return int(np.append(flags[::-1], False).argmin())
