"""Text files such as CSV and TSV: reading them, and writing one that no spreadsheet runs."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise, takewhile

import numpy as np
from charset_normalizer import from_bytes

from fewterms._common.limits import MAX_CELLS, MAX_ROWS, check_table_size
from fewterms._tables.names import fold
from fewterms._tables.spelling import is_number, is_quantity
from fewterms._tables.table import Grid, NumberedRow, build_grid

SPACES = " "
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_SEPARATORS = (",", ";", "\t", "|", SPACES)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_EXCEL_HINT = re.compile(r'"?sep=([^\r\n"])"?(?=[\r\n])')
_QUOTED = re.compile(r'"[^"]*"')
_WORD = re.compile(r'"([^"]*)"(?!\S)|\S+')
_WIDE_GAP = re.compile(r"\s{2,}|\t")
_PHRASE = re.compile(r"\S+(?: \S+)*")
_STARTS_AS_NUMBER = re.compile(r"[-+.]?\d")
_SAMPLE_LINES = 300
_SAMPLE_CELLS_IN_A_ROW = 30

Span = tuple[int, int]

_FORMULA_STARTS = tuple("=+-@\t\r＝＋－＠")
_SIGNED_NUMBER = re.compile(r"[-+][\d., ]*(?:\d[eE][-+]?\d+)?%?")
# A spreadsheet in another locale splits at these, which would start a new cell.
_OTHER_SEPARATOR = re.compile(r"[;\t\r]")


def decode(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The text, and a note if its encoding is a guess other than UTF-8."""
    if encoding:
        try:
            return data.decode(encoding), []
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} cannot read the file: {error}.") from None
    # Judged as prose, a table of digits and symbols is noise, and some UTF-8 files then pass for
    # Windows-1252. These settings leave only the question of which encoding the bytes are valid in.
    match = from_bytes(data, cp_isolation=[*_ENCODINGS], steps=1, chunk_size=1, threshold=10).best()
    if match is None:
        raise ValueError(
            "The file is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding with --encoding."
        )
    name = _ENCODINGS.get(match.encoding, match.encoding)
    note = f"The file was read as {name}. If names look garbled, name its encoding with --encoding."
    return str(match), [] if name == "UTF-8" else [note]


def read_delimited(text: str, separator: str | None, expected: Collection[str]) -> Grid:
    if text.count("\0", 0, 1000) > min(len(text), 1000) / 4:
        raise ValueError("The file is not text, or it needs a flag such as --encoding utf-16-le.")
    # Padding from fixed-width exports, a second byte-order mark, the DOS end of file.
    text = text.replace("\0", "").lstrip("\ufeff").rstrip("\x1a")
    if hint := _EXCEL_HINT.match(text):
        separator, text = separator or hint[1], text[hint.end() :]
    if separator is None:
        sample = list(islice(filter(str.strip, _lines(text)), _SAMPLE_LINES))
        separator = max(_SEPARATORS, key=lambda candidate: _plausibility(sample, candidate))
        if separator == SPACES and _is_one_column(sample, expected):
            separator = "\t"
    _check_size(text, separator)
    if separator == SPACES:
        return build_grid(_aligned_rows(_lines(text)), separator)
    return build_grid(_separated_rows(_lines(text), separator), separator)


def _is_one_column(lines: list[str], expected: Collection[str]) -> bool:
    """Whether the spaces lie inside the cells, as in `150 g` or `New York` below a single name."""
    header, *cells = (line.strip() for line in lines)
    wanted = set(map(fold, expected))
    if fold(header) not in wanted:
        return " " not in header and all(map(is_quantity, cells))
    rows = list(map(_split_at_spaces, cells))
    return not any(sum(map(is_number, row)) > 1 or wanted & set(map(fold, row)) for row in rows)


def _check_size(text: str, separator: str) -> None:
    """Counting is a hundred times faster than parsing, so a table that is too large goes first."""
    end = "\n" if "\n" in text else "\r"
    fields = 0 if separator == SPACES else text.count(separator)
    if text.count(end) <= MAX_ROWS and fields <= MAX_CELLS:
        return
    if '"' in text:
        text = _QUOTED.sub("_", text)
    empty = sum(text.count(end + gap + end) for gap in ("", "\r", "\r\r"))
    rows = max(text.count(end) - empty, 1)
    check_table_size(rows, 1 + (fields and text.count(separator)) // rows)


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _plausibility(lines: list[str], separator: str) -> float:
    """High when a separator gives rows of one width, names above them, and numbers in them."""
    rows = _sample_rows(lines, separator)
    if not rows:
        return 0.0
    width = _usual_width(rows)[1]
    regular = [row[:_SAMPLE_CELLS_IN_A_ROW] for row in rows if len(row) == width]
    cells = [cell.strip() for row in regular[1:][-20:] for cell in row]
    # A whole line `1 a`, or a word `1,a`, may be two cells.
    is_value = is_quantity if width > 1 and separator != SPACES else is_number
    numbers = sum(map(len, filter(is_value, cells))) / max(sum(map(len, cells)), 1)
    named = width > 1 and any(len(row) >= max(2, width - 1) and _is_wordy(row) for row in rows)
    # Spaces also occur inside cells, so they have to win clearly.
    prior = (1.0 if named else 0.5) * (0.7 if separator == SPACES else 1.0)
    return prior * (len(regular) / len(rows)) ** 0.5 * (0.25 + numbers)


def _usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The size and width of the largest block: it counts rows of several cells, and numbers."""
    sizes: Counter[int] = Counter()
    for row in rows:
        sizes[len(row)] += (len(row) > 1) + len(list(takewhile(_STARTS_AS_NUMBER.match, row[:3])))
    return max(((size, width) for width, size in sizes.items()), default=(0, 1))


def _is_wordy(row: list[str]) -> bool:
    cells = [cell for cell in row[:_SAMPLE_CELLS_IN_A_ROW] if cell.strip()]
    return sum(any(map(str.isalpha, cell)) for cell in cells) > len(cells) / 2


def _sample_rows(lines: list[str], separator: str) -> list[list[str]]:
    if separator == SPACES:
        return [_split_at_spaces(line) for line in lines]
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The full reading reports it, if this separator still wins.
        for line in lines:  # One at a time, so that a stray quote spoils only its own.
            rows.extend(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return rows


def _separated_rows(lines: Iterable[str], separator: str) -> Iterator[NumberedRow]:
    record: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    number = 1
    try:
        for row in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
            if len(record) > 1:  # A stray quote would swallow the rows after it without a word.
                next(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
            yield number, row
            number += len(record)
            record.clear()
    except csv.Error:
        raise ValueError(
            f"Line {number} has a quotation mark that is never closed, or an overlong cell."
        ) from None


def _split_at_spaces(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [word[0] if word[1] is None else word[1] for word in _WORD.finditer(line)]


def _aligned_rows(lines: Iterable[str]) -> Iterator[NumberedRow]:
    """Split at spaces. Where that gives too many cells or too few, go by the alignment."""
    lines = iter(lines)
    head = list(islice(lines, _SAMPLE_LINES))
    sample = [line for line in head if line.strip()]
    phrases = (row for line in sample if len(row := _WIDE_GAP.split(line.strip())) > 1)
    width = max(_usual_width(map(_split_at_spaces, sample)), _usual_width(phrases))[1]
    extents = _extents(sample, width)
    for number, line in enumerate(chain(head, lines), start=1):
        yield number, _split(line, width, extents)


def _extents(lines: list[str], width: int) -> list[Span]:
    """Where each column starts and ends, if the gaps between them run straight down."""
    words = (list(_WORD.finditer(line.expandtabs())) for line in lines)
    full = [[word.span() for word in row] for row in words if len(row) == width]
    if len(full) < 3:
        return []
    spans = np.array(full[len(full) // 4 :])  # A title may have as many words by chance.
    extents = list(zip(spans[:, :, 0].min(axis=0), spans[:, :, 1].max(axis=0), strict=True))
    return extents if all(left[1] < right[0] for left, right in pairwise(extents)) else []


def _split(line: str, width: int, extents: list[Span]) -> list[str]:
    words, phrases = _split_at_spaces(line), _WIDE_GAP.split(line.strip())
    if len(words) == width + 1 and words[0].endswith(("#", ":")):  # A header behind `#` or `Data:`.
        return words[1:]
    line = line.expandtabs()
    if len(phrases) == width:
        return phrases if len(words) != width else words
    if not extents:
        return words
    starts_with_blank = line[: extents[0][1]].isspace()
    if not starts_with_blank and (len(words) == width or len(phrases) == 1):
        return words
    return _split_by_position(line, extents)


def _split_by_position(line: str, extents: list[Span]) -> list[str]:
    """Give each phrase to the nearest column; one that spans several is split into words."""
    starts, ends = np.array(extents).T
    cells = [""] * len(extents)
    for phrase in _PHRASE.finditer(line):
        spanned = ((starts < phrase.end()) & (ends > phrase.start())).sum()
        for piece in _WORD.finditer(line, *phrase.span()) if spanned > 1 else [phrase]:
            distances = np.maximum(starts - piece.end(), piece.start() - ends)
            cells[distances.argmin()] += " " + piece[0].strip('"')
    return cells


def format_table(rows: Iterable[Sequence[str]], separator: str = ",") -> str:
    text = io.StringIO()
    plain, quoted = (
        csv.writer(text, delimiter=separator, lineterminator="\n", quoting=quoting)
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    )
    for row in rows:
        writer = quoted if _OTHER_SEPARATOR.search("".join(row)) else plain
        writer.writerow(map(_inert, row))
    return text.getvalue()


def _inert(cell: str) -> str:
    """An apostrophe marks as text what a spreadsheet would take for a formula."""
    is_formula = cell.startswith(_FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
