"""Text tables: one row per sample, under any title, comments and header."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from lisa_noise.constants import AET, XYZ
from lisa_noise.errors import InputError
from lisa_noise.readers.columns import Column, columns_contents, time_columns
from lisa_noise.readers.contents import Contents, channel_name
from lisa_noise.readers.times import SECONDS, TIME_WORDS, names_time, words

# In this order, since a comma may be a decimal mark, and spaces may be padding.
SEPARATORS = (";", "\t", "|", ",", " ")
PREAMBLE = 1000  # lines within which the numbers must start
SPECIMENS = 5  # of the last of those lines show what a row of data looks like
TERSE = 3  # letters: a line of such short words is a header, and no title

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([ed][+-]?\d+)?|[+-]?inf", re.IGNORECASE)
DATE = re.compile(r"\d{4}-\d\d-\d\d.*")
BLANKS = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--"}
COMMENT_MARKS = "#%!/"
# A comment runs from # to the end of the line. The group keeps quoted text, and what spreadsheets
# write in place of a number: #N/A, #VALUE! and its kin, and #### for a narrow column.
COMMENT = re.compile(r'("[^"\n]*"|#N/A|#[A-Z/0]+[!?]|##+(?=[,;\t] *[-+.\d]))|#.*')


@dataclass(frozen=True)
class _Layout:
    first: int  # the line on which the numbers start
    separator: str
    decimal: str


def text_contents(path: Path, dt: float | None, channels: Sequence[str] | None) -> Contents:
    """Find where the numbers start and what separates them, and let pandas parse the rest."""
    text = path.read_text(encoding="utf-8-sig")
    head = text.split("\n", PREAMBLE)[:PREAMBLE]
    layout = _layout(head)
    table = pd.read_csv(
        io.BytesIO(_without_comments(text).encode()),
        sep=r"\s+" if layout.separator == " " else layout.separator,
        decimal=layout.decimal,
        header=None,
        skiprows=layout.first,
        skipinitialspace=True,
        na_values=[spelling for blank in BLANKS for spelling in (blank, blank.upper())],
        low_memory=False,
    )
    labels = _header(head[: layout.first], layout.separator, table.shape[1])
    is_blank = table.isna().all(axis=1)
    columns = _columns(table[~is_blank], labels)
    if is_blank.any() and not time_columns(columns, dt):
        # Without times, only the count of the rows keeps the samples in their places.
        columns = _columns(table.loc[: table.last_valid_index()], labels)
    return columns_contents(columns, {}, dt, channels)


def _without_comments(text: str) -> str:
    return COMMENT.sub(r"\1", text) if "#" in text else text


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _count_numbers(cells: Sequence[str]) -> int:
    """A header such as "t,1,2,3", or a row of units such as "s,1,1,1", counts for none."""
    if cells and (cells[0].lower() in TIME_WORDS or cells[0].lower() in SECONDS):
        return 0
    return sum(bool(NUMBER.fullmatch(cell) or DATE.fullmatch(cell)) for cell in cells)


def _separator(row: str) -> str:
    return next((mark for mark in SEPARATORS if mark in row.strip()), " ")


def _layout(lines: Sequence[str]) -> _Layout:
    """The last lines show what data look like, and the data start at the first such line."""
    stripped = (_without_comments(line).strip(" ") for line in lines)
    rows = {number: row for number, row in enumerate(stripped) if row}
    last_rows = [row for row in rows.values() if re.search(r"\d", row)][-SPECIMENS:]
    specimen = max(
        last_rows, key=lambda row: _count_numbers(_split(row, _separator(row))), default=""
    )
    separator = _separator(specimen)
    width = len(_split(specimen, separator))
    count = _count_numbers(_split(specimen, separator))
    if not count:
        raise InputError(
            "it is neither HDF5, netCDF, .npy nor .npz, and as text it has no row of numbers in "
            f"its first {PREAMBLE:,} lines."
        )

    def is_data(cells: list[str], under_header: bool) -> bool:
        """A damaged first row counts too, so that it is reported and not skipped as a title."""
        found = _count_numbers(cells)
        blanks = sum(cell.lower() in BLANKS for cell in cells)
        if not count <= len(cells) <= width:
            return False
        if not found:
            return all(cell.lower() == "nan" for cell in cells)
        return under_header or found > count / 2 or found + blanks == len(cells)

    under_header = False
    for first, row in rows.items():  # noqa: B007 (the specimen ends the loop at the latest)
        cells = _split(row, separator)
        if is_data(cells, under_header):
            break
        under_header = len(cells) == width and names_time(cells[0]) and not _count_numbers(cells)
    has_commas = any("," in row for number, row in rows.items() if number >= first)
    return _Layout(first, separator, "," if has_commas and separator != "," else ".")


def _header(lines: Sequence[str], separator: str, count: int) -> list[str]:
    """The labels: a line above the numbers with `count` cells, best of all one that names time."""
    candidates = [cells for line in lines[::-1] for cells in _readings(line, separator, count)]
    for cells in candidates:
        if any(not TIME_WORDS.isdisjoint(words(cell)) for cell in cells):
            return cells
    if candidates:
        is_terse = all(len(cell) <= TERSE for cell in candidates[0])
        uncommented = any(line.strip()[:1] not in COMMENT_MARKS for line in lines)
        if is_terse or (uncommented and separator != " "):
            return candidates[0]
    return [""] * count


def _readings(line: str, separator: str, count: int) -> list[list[str]]:
    """The ways to read `line` as `count` labels. A comment may have a separator of its own."""
    if not line.startswith("\t"):
        line = re.sub(rf"(?i)^\s*[{COMMENT_MARKS}]*\s*(columns\s*[:=]\s*)?", "", line)
    readings = []
    for mark in dict.fromkeys((separator, ",", " ")):
        if mark == " ":
            cells = _split(re.sub(r" +(?=[(\[])", "", line), mark)  # "time [s]" is one label
        else:
            cells = _split(line, mark)
            if mark == separator and not any(cells[count:]):
                cells = (cells + [""] * count)[:count]
        if len(cells) == count and sum(map(bool, cells)) > count / 2:
            readings.append(cells)
    return readings


def _columns(table: pd.DataFrame, labels: Sequence[str]) -> list[Column]:
    """All but notes, the empty column of a final comma, and the row numbers that pandas writes."""
    columns = []
    for number, (label, (_, cells)) in enumerate(zip(labels, table.items(), strict=True), 1):
        is_needed = channel_name(label) in XYZ + AET or label.lower() in TIME_WORDS
        if is_needed or any(re.match(r"\W*\d", str(cell)) for cell in cells.dropna()):
            values = _numbers(cells, label or f"column {number}")
            unit = "s" if _holds_dates(cells) else ""
            columns.append(Column(label, values.__getitem__, len(values), unit=unit))
    if len(columns) > 2 and not columns[0].label and columns[1].label:
        counts_rows = np.all(np.diff(columns[0].rows(slice(None))) == 1)
        if counts_rows or any(names_time(column.label) for column in columns):
            return columns[1:]
    return columns


def _holds_dates(cells: pd.Series) -> bool:
    return any(DATE.fullmatch(str(cell).strip()) for cell in cells.iloc[:2])


def _numbers(cells: pd.Series, label: str) -> np.ndarray:
    """A column as floats. ISO dates become seconds since 1970."""
    if cells.dtype.kind in "fiub":
        return cells.to_numpy(dtype=float)
    text = cells.fillna("").astype(str).str.strip()
    is_blank = text.str.lower().isin(BLANKS)
    if _holds_dates(cells):
        dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        _check_cells(text, dates.notna() | is_blank, label, "an ISO date")
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    _check_cells(text, text.str.fullmatch(NUMBER) | is_blank, label, "a number")
    plain = text.mask(is_blank, "nan").str.lower().str.replace("d", "e").str.replace(",", ".")
    return plain.to_numpy(dtype=float)


def _check_cells(text: pd.Series, valid: pd.Series, label: str, needed: str) -> None:
    if not valid.all():
        row = int(np.argmin(valid.to_numpy()))
        raise InputError(
            f"data row {row + 1} has {text.iloc[row]!r} in {label}, but {needed} is needed. "
            "Correct it, or delete the row."
        )
