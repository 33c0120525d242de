"""Text tables: one row per sample, under any title, comments and header."""

import csv
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from lisa_noise.constants import AET, XYZ
from lisa_noise.errors import InputError
from lisa_noise.readers.arrays import Column, columns_record
from lisa_noise.readers.contents import Contents, channel_name
from lisa_noise.readers.times import SECONDS, TIME_WORDS

ENCODING = "utf-8-sig"
SEPARATORS = (
    ";",
    "\t",
    "|",
    ",",
    " ",
)  # in this order: a comma may be a decimal mark, and spaces may be padding
PREAMBLE = 1000  # lines within which the numbers must start
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([ed][+-]?\d+)?|[+-]?inf", re.IGNORECASE)
DATE = re.compile(r"\d{4}-\d\d-\d\d.*")
BLANKS = {"", "nan", "na", "n/a", "null", "none", "-", "--"}


def text_record(path: Path, dt: float | None, channels: Sequence[str] | None) -> Contents:
    """Find where the numbers start and what separates them, and let pandas parse the rest."""
    with path.open(encoding=ENCODING) as file:
        head = [line.rstrip("\n") for line in islice(file, PREAMBLE)]
    first, separator = _layout(head)
    table = pd.read_csv(
        path,
        encoding=ENCODING,
        sep=r"\s+" if separator == " " else separator,
        decimal=","
        if separator != "," and any("," in line.split("#")[0] for line in head[first:])
        else ".",
        header=None,
        skiprows=first,
        comment="#",
        skipinitialspace=True,
        na_values=[spelling for blank in BLANKS for spelling in (blank, blank.upper())],
        low_memory=False,
    ).dropna(how="all")
    labels = _header(head[:first], separator, table.shape[1])
    columns = []
    for label, (position, cells) in zip(labels, table.items(), strict=True):
        if channel_name(label) in XYZ + AET or _has_numbers(
            cells
        ):  # not notes, nor the empty column of a final comma
            values = _numbers(cells, label or f"column {position + 1}")
            columns.append(Column(label, values.__getitem__, len(values)))
    if (
        len(columns) > 2 and not columns[0].label and columns[1].label
    ):  # the row numbers that pandas writes
        columns = columns[1:]
    return columns_record(columns, {}, dt, channels)


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]


def _layout(lines: Sequence[str]) -> tuple[int, str]:
    """The first line of data, and its separator. The last lines show what data look like."""

    def numbers(line: str, separator: str) -> int:
        cells = _split(line, separator)
        is_header = any(cell.lower() in TIME_WORDS or cell.lower() in SECONDS for cell in cells[:1])
        return (
            0
            if is_header
            else sum(bool(NUMBER.fullmatch(cell) or DATE.fullmatch(cell)) for cell in cells)
        )

    rows = {i: text for i, line in enumerate(lines) if (text := line.split("#")[0].strip(" "))}
    last = [
        (row, next((mark for mark in SEPARATORS if mark in row.strip()), " "))
        for row in list(rows.values())[-5:]
    ]
    sample, separator = max(last, key=lambda pair: numbers(*pair), default=("", " "))
    if not numbers(sample, separator):
        raise InputError(
            f"it is neither HDF5, .npy nor .npz, and as text it has no row of numbers in its first {PREAMBLE:,} lines."
        )
    count = numbers(sample, separator)

    def is_data(row: str) -> bool:
        """A damaged first row counts too, so that it is reported and not skipped as a title."""
        cells, found = _split(row, separator), numbers(row, separator)
        gaps = sum(cell.lower() in BLANKS for cell in cells)
        return (
            count <= len(cells) <= len(_split(sample, separator))
            and found > 0
            and (found > count / 2 or found + gaps == len(cells))
        )

    return next(i for i, row in rows.items() if is_data(row)), separator


def _header(lines: Sequence[str], separator: str, count: int) -> list[str]:
    """Column labels: the line above the numbers with one cell per column, best of all one that names the time."""
    candidates = []
    for line in reversed(lines):
        text = (
            re.sub(r"^\s*[#%!/]*\s*(columns\s*[:=]\s*)?", "", line, flags=re.IGNORECASE)
            if line[:1] != "\t"
            else line
        )
        for mark in dict.fromkeys((separator, ",", " ")):
            cells = _split(re.sub(r" +(?=[(\[])", "", text) if mark == " " else text, mark)
            cells = (
                (cells + [""] * count)[:count]
                if not any(cells[count:]) and mark == separator != " "
                else cells
            )
            if len(cells) == count and sum(map(bool, cells)) > count / 2:
                candidates.append(cells)
    for cells in candidates:
        if any(TIME_WORDS.intersection(re.findall(r"[a-z]+", cell.lower())) for cell in cells):
            return cells
    uncommented = [line for line in lines if line.strip() and line.lstrip()[0] not in "#%!/"]
    is_terse = bool(candidates) and all(len(cell) <= 3 for cell in candidates[0])
    return (
        candidates[0]
        if candidates and (is_terse or (uncommented and separator != " "))
        else [""] * count
    )


def _has_numbers(cells: pd.Series) -> bool:
    return any(re.match(r"\W*\d", str(cell)) for cell in cells.dropna())


def _numbers(cells: pd.Series, label: str) -> np.ndarray:
    """A column as floats. ISO dates become seconds since 1970."""
    if cells.dtype.kind in "fiub":
        return cells.to_numpy(dtype=float)
    text = cells.fillna("").astype(str).str.strip()
    if DATE.fullmatch(text.iloc[0]):
        dates = pd.to_datetime(text, format="ISO8601", utc=True)
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    text = text.mask(text.str.lower().isin(BLANKS), "nan")
    valid = (text.str.fullmatch(NUMBER) | (text == "nan")).to_numpy()
    if not valid.all():
        row = int(np.argmin(valid))
        raise InputError(
            f"data row {row + 1} has {text.iloc[row]!r} in {label}, but a number is needed. Leave a gap empty."
        )
    return text.str.lower().str.replace("d", "e").str.replace(",", ".").to_numpy(dtype=float)
