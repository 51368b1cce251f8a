"""Weighing a row's arithmetic, label and place. The less its label says, the more must add up."""

import math
from dataclasses import dataclass

import numpy as np

from fewterms._common.arrays import Bools, Ints
from fewterms._tables.summaries.arithmetic import MEAN, ORDER_STATISTICS, SUM, Arithmetic, Match
from fewterms._tables.summaries.marks import Marks

LONGEST_BLOCK = 16
_CONVINCING = 1e-3  # The chance of a coincidence below which a row is left out,
_SUSPICIOUS = 0.05  # and below which it is named in a note.
_MOST_MISSES = 30  # A table with subtotals shows one within its first few odd rows.
_FEWEST_SUMMED = 4  # For a row without a label: 3 follows 1 and 2 in any table.

Matches = dict[int, Match]


@dataclass(frozen=True)
class Summaries:
    computed: Bools  # Their numbers follow from other rows.
    labelled: Bools  # Their label and place speak for it more than their numbers.
    doubtful: Bools  # These stay.


class Search:
    def __init__(self, arithmetic: Arithmetic, marks: Marks) -> None:
        self._arithmetic = arithmetic
        self._marks = marks
        self._height = len(marks.apart)
        self._found = Summaries(*np.zeros((3, self._height), dtype=np.bool_))

    def run(self) -> Summaries:
        found, rows = self._found, np.arange(self._height)
        self._between_groups()
        self._unlabelled_subtotals()
        for order in (rows, rows[::-1]):
            self._at_the_end(order)
        self._by_label_alone()
        found.labelled[found.computed] = False
        found.doubtful[found.computed | found.labelled] = False
        return found

    def _data(self, rows: Ints) -> Ints:
        return rows[~(self._found.computed | self._found.labelled)[rows]]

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
                self._found.doubtful[list(matches)] = True

    def _unlabelled_subtotals(self) -> None:
        start = 0
        while self._arithmetic.values.shape[1] > 1 and not self._found.computed[start:].any():
            row = self._arithmetic.first_running_sum(start)
            if row is None or not self._is_plain_total(row, np.arange(start, row)):
                return
            self._found.computed[row] = True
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
        self._found.computed[list(matches)] = True
        self._found.labelled[block[first:]] |= plausible[block[first:]]
        self._found.labelled[block] |= self._marks.called_total[block]
        self._found.doubtful[block[first:]] = True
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
                    self._found.computed[list(more)] = True
                return
            if self._chance(matches) < _SUSPICIOUS / size:
                for row, match in matches.items():
                    # Fitting a mean does little harm, but a sum or a deviation is an outlier.
                    is_harmful = match.statistic not in (MEAN, *ORDER_STATISTICS)
                    has_label = marks.apart[row] and marks.unique[row]
                    self._found.labelled[row] = has_label and is_harmful and match.cells > 1
                    self._found.doubtful[row] = has_label
        self._without_marks(self._data(order))

    def _needed_at_the_end(self, block: Ints, matches: Matches) -> float:
        rows, marks = list(matches), self._marks
        if marks.named_once[rows].any() or (self._found.computed.any() and block[-1] > 0):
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
                self._found.computed[block] = True
                return
            if first.cells > 1 and chance < (_SUSPICIOUS if SUM in kinds else _CONVINCING):
                self._found.doubtful[block] = True

    def _by_label_alone(self) -> None:
        """A total may be out of date, or weighted. At the very end, its label is enough."""
        marks, rows = self._marks, self._data(np.arange(self._height))
        size = _length_of_last_run((marks.named & marks.unique)[rows])
        block = rows[max(len(rows) - size, 2) :]
        if marks.called_total[block].any():
            self._found.labelled[block[marks.named_once[block].argmax() :]] = True
        self._found.doubtful[block] = True
        self._found.doubtful[marks.called_total] = True


def _are_distinct(matches: Matches) -> bool:
    """Rows of data that resemble each other all agree with the same statistic. Summaries do not."""
    kinds = [match.statistic for match in matches.values()]
    return 2 * len(set(kinds)) >= len(kinds)


def _length_of_last_run(flags: Bools) -> int:
    return int(np.append(flags[::-1], False).argmin())
