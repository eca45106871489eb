"""Finding the table in a text file or workbook, whatever surrounds and separates it."""

import bz2
import collections
import contextlib
import csv
import dataclasses
import gzip
import io
import lzma
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from lsjm.data.labels import show
from lsjm.data.text import LABEL_NAMES, WEAK_LABEL_NAMES, strip

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SEPARATORS = ("\t", ";", ",", "|", " ")
_COMMENT = r"[ \t]*\"?(?:[#%]+(?:[ \t].*)?|%%.*|```\w*)"
_PLAIN_SPACES = np.frompyfunc(lambda cell: cell.replace("\xa0", " "), 1, 1)
# Before version 3.1, pandas can get a number's last digit wrong unless it is asked not to.
_EXACT = {"float_precision": "round_trip"} if pd.__version__.split(".") < ["3", "1"] else {}


def format_of(path: str | os.PathLike[str]) -> str:
    """The file's ending in lower case, without that of its compression."""
    endings = [ending.lower() for ending in Path(path).suffixes]
    return next((ending for ending in reversed(endings) if ending not in OPENERS), "")


@contextlib.contextmanager
def naming(path: str | os.PathLike[str], *errors: type[Exception]) -> Iterator[None]:
    """Say which file a parser's error is about."""
    try:
        yield
    except errors as error:
        raise ValueError(f"Could not read {path} as a {Path(path).suffix} file: {error}") from error


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    opener = OPENERS.get(Path(path).suffix.lower(), open)
    damage = (OSError, EOFError, zlib.error, lzma.LZMAError)
    with opener(Path(path).expanduser(), "rb") as file, naming(path, *damage):
        return file.read()


def read_text(path: str | os.PathLike[str]) -> str:
    return _decode(read_bytes(path))


def _decode(data: bytes) -> str:
    """Unicode as marked, or else UTF-8 or Windows-1252."""
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


@dataclasses.dataclass
class Sheet:
    """A file's table as unparsed UTF-8: its first row apart, since that may be a header."""

    first: list[str]
    text: bytes
    top: int
    """Where the first row begins in `text`."""
    start: int
    """Where the other rows begin."""
    separator: str
    comments: str
    notes: tuple[str, ...]
    path: str

    def holds(self, mark: str) -> bool:
        """Whether this text occurs under the first row."""
        code = mark.encode()
        # A single byte is found many times faster, and is usually enough to rule the mark out.
        return all(self.text.find(part, self.start) >= 0 for part in (code[:1], code))

    def parse(self, rows: bytes, **options: Any) -> pd.DataFrame:
        """Some of the rows, with columns numbered from 0."""
        try:
            return pd.read_csv(
                io.BytesIO(rows),
                sep=r"\s+" if self.separator == " " else self.separator,
                header=None,
                names=range(len(self.first)),
                index_col=None,
                skipinitialspace=True,
                keep_default_na=False,
                **_EXACT,
                **options,
            )
        except pd.errors.ParserError as error:
            above = self.text.count(b"\n", 0, self.start)
            cause = re.sub(r"(?<=line )\d+", lambda m: str(int(m[0]) + above), str(error))
            raise ValueError(f"{self.path} is not one table: {cause.strip()}") from None

    def cells(self, header: bool, numeric: Sequence[int] = ()) -> pd.DataFrame:
        """Every cell as stripped text, without empty rows and unnamed empty columns.

        Those of the `numeric` columns that hold only plain numerals come as floats, far sooner.
        """
        frame = self._with_numbers(numeric) if numeric else None
        if frame is None:
            frame = self.parse(self.text[self.start :], dtype=object, na_filter=False)
        columns, has_no_break = [frame[k].to_numpy() for k in frame], self.holds("\xa0")
        for k, column in enumerate(columns):
            if column.dtype == object:
                column = strip(
                    column if header else np.append(np.array(self.first[k], object), column)
                )
                columns[k] = _PLAIN_SPACES(column) if has_no_break else column
        filled = np.array([x != "" if x.dtype == object else ~np.isnan(x) for x in columns])
        rows = filled.any(0)
        if not rows.all() and any(column.dtype != object for column in columns):
            return self.cells(header)  # Only the text tells an empty row from a row of NA.
        kept = [k for k, name in enumerate(self.first) if (name and header) or filled[k].any()]
        frame = pd.DataFrame({k: columns[k][rows] for k in kept}, copy=False)
        return frame.set_axis([self.first[k] for k in kept], axis=1) if header else frame

    def _with_numbers(self, columns: Sequence[int]) -> pd.DataFrame | None:
        # Among semicolons, a point may be a thousands separator.
        if self.separator == ";" and self.holds("."):
            return None
        rows, missing = self.text[self.start :], ["", "NA"]
        top = self.parse(rows, nrows=100, na_values=missing)
        numbers = [k for k in columns if top[k].dtype.kind in "if" and top[k].notna().any()]
        types = dict.fromkeys(top, object) | dict.fromkeys(numbers, float)
        with contextlib.suppress(ValueError):
            return self.parse(rows, dtype=types, na_values=dict.fromkeys(numbers, missing))
        return None


def read_sheet(path: str | os.PathLike[str], sheet: str | None) -> Sheet:
    workbook = format_of(path) in WORKBOOKS
    text = _workbook_text(path, sheet).encode() if workbook else read_bytes(path)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _decode(text)).encode()
    if b"\0" in text:
        raise ValueError(
            f"{path} is not plain text. Unpack it if it is an archive, or export the table as CSV."
        )
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = text[:200_000].decode(errors="ignore").split("\n", 300)
    lines = lines if len(text) <= 200_000 or len(lines) < 3 else lines[:-1]
    used = [k for k, line in enumerate(lines[:300]) if re.search(r"[^\s,;|\"]", line)]
    comments = [k for k in used if re.fullmatch(_COMMENT, lines[k])]
    used = [k for k in used if k not in comments and not re.fullmatch('"?sep=."?', lines[k])]
    if not used:
        raise ValueError(f"{path} holds no table.")
    one_column = lines[used[0]].strip().lower() in LABEL_NAMES + WEAK_LABEL_NAMES
    separator = "," if workbook or one_column else _find_separator([lines[k] for k in used])
    rows = [_split(lines[k], separator) for k in used]
    width = _usual_width(rows)
    top = _first_table_row(rows, width)
    first, below = [cell.strip().replace("\xa0", " ") for cell in rows[top]], rows[top + 1 :]
    titles = [" ".join(filter(None, row)) for row in rows[:top]]
    notes: tuple[str, ...] = (f"skipped above the table: {show(titles)}",) if titles else ()
    if len(first) == width - 1 and any(row[-1] for row in below):
        # R's write.table gives the column of row names no heading.
        if len({row[0] for row in below}) < len(below):
            raise ValueError(
                f"Line {used[top] + 1} of {path} has {width - 1} fields, and the lines below have "
                f"{width}. Give every column a heading."
            )
        first.insert(0, "")
        notes += ("took the first column, which has no heading, as row names",)
    first += [""] * (width - len(first))
    if below and any(below[0][len(first) :]):
        raise ValueError(f"Line {used[top + 1] + 1} of {path} has more fields than the one above.")
    starts = [sum(len(line.encode()) + 1 for line in lines[: used[top] + k]) for k in (0, 1)]
    if any(text.find(mark, starts[1]) >= 0 for mark in b"#%`"):
        text = text[: starts[1]] + re.sub(f"(?m)^{_COMMENT}$".encode(), b"", text[starts[1] :])
    stated = "\n".join(lines[k] for k in comments if k < used[top])
    return Sheet(first, text, starts[0], starts[1], separator, stated, notes, str(path))


def _split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _usual_width(rows: list[list[str]]) -> int:
    """The commonest number of fields. The last rows win a tie, as titles come first."""
    return collections.Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _find_separator(lines: list[str]) -> str:
    """The separator that cuts most lines into the same number of fields. Spaces come last."""

    def agreement(separator: str) -> float:
        if not any(separator in line or (separator == " " and "\t" in line) for line in lines):
            return 0
        rows = [_split(line, separator) for line in lines]
        width = _usual_width(rows)
        return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0

    scores = {separator: agreement(separator) for separator in SEPARATORS}
    best = max(SEPARATORS[:-1], key=scores.__getitem__)
    return best if scores[best] >= 0.5 or scores[" "] < 0.5 else " "


def _first_table_row(rows: list[list[str]], width: int) -> int:
    """Titles are the rows at the top that are of another width, or mostly empty."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    for number, row in enumerate(rows[:10]):
        fits = len(row) == width or (len(row) >= max(width - 1, 2) and filled[number] <= width + 1)
        lone_heading = width == 2 and not row[0] and len(row) == 2
        if fits and (filled[number] >= max(min(usual, 2), usual / 2) or lone_heading):
            return number
    return 0


def _workbook_text(path: str | os.PathLike[str], sheet: str | None) -> str:
    file = io.BytesIO(read_bytes(path))
    with naming(path, ValueError, zipfile.BadZipFile):
        sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=str, keep_default_na=False)
    sheets = {name: table for name, table in sheets.items() if table.size}
    if sheet is None and len(sheets) == 1:
        sheet = next(iter(sheets))
    if sheet not in sheets:
        raise ValueError(f"{path} has the sheets {show(sheets, 20)}. Choose one with sheet=.")
    return sheets[sheet].to_csv(header=False, index=False, lineterminator="\n")
