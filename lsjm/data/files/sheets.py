"""Finding the table in a text file or workbook, whatever surrounds and separates it."""

import collections
import csv
import dataclasses
import functools
import io
import re
import unicodedata
import zipfile
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.files.opening import FilePath, decode, format_of, naming, read_bytes
from lsjm.data.labels import show
from lsjm.data.text import LABEL_NAMES, MISSING, WEAK_LABEL_NAMES, is_number

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_COMMENT = r"[ \t]*\"?(?:[#%]+(?:[ \t].*)?|%%.*|```\w*)"
# Before version 3.1, pandas can get a number's last digit wrong unless it is asked not to.
_EXACT = {"float_precision": "round_trip"} if pd.__version__.split(".") < ["3", "1"] else {}


@dataclasses.dataclass
class Sheet:
    """A file's table as unparsed UTF-8. Its first row is kept apart, as it may be a header."""

    path: str
    first: list[str]
    below: pd.DataFrame
    """The next few hundred rows."""
    above: list[str]
    """The comments and titles over the table."""
    separator: str
    text: bytes
    lines: tuple[int, int]
    """How many lines precede the first row, and how many the second."""
    used: list[bool]
    """Which of the file's columns are not margins."""
    notes: tuple[str, ...]

    @property
    def commented_header(self) -> list[str] | None:
        """The line above the table, if it has a name for each column."""
        line = self.above[-1] if self.above else ""
        lines = re.sub(r"^\W*?[#%]+\s*(\w+:\s)?", "", line), line
        options = (_split([x], mark)[0] for x in lines for mark in (self.separator, ",", " "))
        fitting = (x for x in options if len(set(x)) == len(x) == len(self.first) and all(x))
        return next((names for names in fitting if not any(map(is_number, names))), None)

    @property
    def has_words_over_numbers(self) -> bool:
        below = (set(self.below[k]) for k, top in enumerate(self.first) if not is_number(top))
        return any(all(map(is_number, cells)) and not cells <= MISSING for cells in below)

    @property
    def is_from_r(self) -> bool:
        """R quotes all text, so a bare NA among quoted cells is its mark for a missing value."""
        return f'"{self.first[-1]}"'.encode() in self.text and b'"NA"' not in self.text

    def cells(
        self, skip_first: bool, labels: Collection[int] = (), numbers: Collection[int] = ()
    ) -> pd.DataFrame:
        """Every cell as stripped text, without empty rows or repeats of a skipped header.

        In a long file it pays to name the columns of `labels`, which come as categories, and
        those of `numbers`, which come as such if they hold only plain numerals.
        """
        places: Any = np.flatnonzero(self.used)
        # Among semicolons, a point may be a thousands separator.
        numbers = () if self.separator == ";" and b"." in self.text else numbers
        longest = max((len(x.encode()) for k in labels for x in self.below[k]), default=0)
        # Bytes of a fixed width are parsed several times sooner than Python's strings.
        for kind in (f"S{(longest + 12) // 8 * 8}", f"S{(longest + 36) // 8 * 8}", object):
            types = dict.fromkeys(range(len(self.used)), object) | {places[k]: kind for k in labels}
            frame = self._parse(skip_first, types, [places[k] for k in numbers])
            names: list[Any] = [np.asarray(frame.pop(places[k]), kind) for k in labels]
            shared: Any = self._tidy(np.concatenate(names or [[]]))
            if shared is not None:
                break
        columns = {
            places[k]: shared[at * len(frame) :][: len(frame)] for at, k in enumerate(labels)
        }
        for k, x in frame.items():
            columns[k] = x.array if x.dtype.kind in "biuf" else np.asarray(self._tidy(x.to_numpy()))
        blank: Any = np.array([pd.isna(x) | (x == "") for _, x in sorted(columns.items())])
        if not np.delete(blank, places, 0).all():
            raise ValueError(f"{self.path} has values in a column with no heading. Name it.")
        frame = pd.DataFrame(dict(enumerate(map(columns.get, places))), copy=False)
        spare = blank.all(0)
        if spare.any() and numbers and not labels:
            return self.cells(skip_first)  # Only the text tells an empty row from a row of NA.
        if skip_first:
            alike = frame[frame[0] == self.first[0]]
            spare[alike.index[(alike.to_numpy(object) == self.first).all(1)]] = True
        return frame[~spare].reset_index(drop=True) if spare.any() else frame

    def _parse(self, skip_first: bool, types: dict[int, Any], numbers: list[int]) -> pd.DataFrame:
        # Blank lines stand for those skipped, so that the parser's messages count from the top.
        skipped = self.lines[skip_first]
        try:
            return pd.read_csv(
                io.BytesIO(b"\n" * skipped + self.text.split(b"\n", skipped)[skipped]),
                sep=r"\s+" if self.separator == " " else self.separator,
                names=range(len(self.used)),
                dtype={k: kind for k, kind in types.items() if k not in numbers},
                na_values=dict.fromkeys(numbers, ["", "NA"]),
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=not numbers,
                **_EXACT,
            )
        except pd.errors.ParserError as error:
            raise ValueError(f"{self.path} is not one table: {str(error).strip()}") from None

    def _tidy(self, column: np.ndarray) -> pd.Categorical | None:
        """Text as stripped categories, or None if bytes were cut to fit or their hashes clash."""
        if column.dtype.kind == "S":
            words = column.view(np.uint64).reshape(-1, column.itemsize // 8)
            if (words[:, -1] >> 56).any():
                return None
            parts = [words[:, 0], *filter(np.any, words.T[1:])]
            hashes = functools.reduce(lambda x, y: pd.util.hash_array(x) + y, parts)
            codes = pd.factorize(hashes, size_hint=2**16)[0].astype(np.int32)
            # The codes are in order of first appearance.
            firsts = np.maximum.accumulate(codes).searchsorted(
                np.arange(codes.max(initial=-1) + 1, dtype=np.int32)
            )
            if any((part[firsts].take(codes) != part).any() for part in parts[1:]):
                return None
            found: Any = map(bytes.decode, column[firsts].tolist())
        else:
            codes, found = pd.factorize(column)
        cells = [str(cell).strip().replace("\xa0", " ") for cell in found]
        for cell in (x for x in cells if "\n" in x):
            if cell.count(self.separator) >= cell.count("\n") * (len(self.used) - 1):
                raise ValueError(
                    f"In {self.path}, a quote mark before {cell.splitlines()[0]!r} runs on over "
                    "the next rows. Close it or remove it."
                )
        merged, names = pd.factorize(np.array([*cells, ""], object))
        return pd.Categorical.from_codes(merged.astype(np.int32)[codes], pd.Index(names, object))


def read_sheet(path: FilePath, sheet: str | None) -> Sheet:
    workbook = format_of(path) in WORKBOOKS
    text = _workbook_text(path, sheet).encode() if workbook else read_bytes(path)
    if not text.isascii():
        text = unicodedata.normalize("NFC", decode(text)).encode()
    if b"\0" in text:
        raise ValueError(
            f"{path} is not plain text. Unpack it if it is an archive, or export the table as CSV."
        )
    text = (text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text) + b"\n"
    lines = text[: text.find(b"\n", 200_000) + 1 or None].decode().split("\n", 300)[:-1]
    filled = [k for k, line in enumerate(lines) if re.search(r"[^\s,;|\"]", line)]
    used = [k for k in filled if not re.fullmatch(f'{_COMMENT}|"?sep=."?', lines[k])]
    if not used:
        raise ValueError(f"{path} holds no table.")
    one_column = lines[used[0]].strip().lower() in LABEL_NAMES + WEAK_LABEL_NAMES
    separator = "," if workbook or one_column else _find_separator([lines[k] for k in used])
    rows = _split([lines[k] for k in used], separator)
    width = _usual_width(rows)
    top = _first_table_row(rows, width)
    first, below = rows[top], rows[top + 1 :]
    titles = [lines[k].strip(separator) for k in used[:top]]
    notes: tuple[str, ...] = (f"skipped above the table: {show(titles)}",) if titles else ()
    has_row_names = len(first) == width - 1 and any(row[-1] for row in below)
    starts, row_names = {x for row in below for x in row[:2]} - {""}, {row[0] for row in below}
    is_matrix = has_row_names and row_names <= set(first) and len(row_names) == len(below)
    for number, row in enumerate(rows[: top + (has_row_names and not is_matrix)]):
        words = " ".join(row).split()
        if words and (all(map(is_number, words)) or starts.intersection(row[:2])):
            raise _uneven(path, used[number], width, "Complete it, or start it with # to skip it.")
    if has_row_names:
        # R's write.table gives the column of row names no heading.
        is_split = (
            first[0].lower() in WEAK_LABEL_NAMES and separator == " " and '"' not in lines[used[-1]]
        )
        if len(row_names) < len(below) or is_split:
            raise _uneven(
                path, used[top], width, "Give every column a heading, and quote names with spaces."
            )
        first = ["", *first]
    width = max(width, len(first))
    for number, row in enumerate(below, top + 1):
        # Between spaces, nothing shows which field is missing.
        if any(row[width:]) or (separator == " " and len(row) < width):
            raise _uneven(path, used[number], width, "Quote names with spaces, and fill any gap.")
    if any(mark in text for mark in b"#%`"):
        text = re.sub(f"(?m)^{_COMMENT}$".encode(), b"", text)
    head = np.array([[*row, *[""] * width][:width] for row in (first, *below)], object)
    kept = (head != "").any(0)
    return Sheet(
        str(path),
        head[0, kept].tolist(),
        pd.DataFrame(head[1:, kept], dtype=object),
        [lines[k] for k in filled if k < used[top]],
        separator,
        text,
        (used[top], used[top] + 1 + "".join(first).count("\n")),
        kept.tolist(),
        notes,
    )


def _uneven(path: FilePath, line: int, width: int, remedy: str) -> ValueError:
    return ValueError(
        f"In {path}, line {line + 1} does not have the usual {width} fields. {remedy}"
    )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    lines = [line.replace("\t", " ").strip() if separator == " " else line for line in lines]
    rows = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    try:
        return [[cell.strip().replace("\xa0", " ") for cell in row] for row in rows]
    except csv.Error:  # A stray quote mark made a field too long. The parser will name it.
        return [line.split(separator) for line in lines]


def _usual_width(rows: list[list[str]]) -> int:
    """The commonest number of fields. The last rows win a tie, as titles come first."""
    return collections.Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _agreement(lines: list[str], separator: str) -> float:
    """The share of the lines that a separator cuts into the usual number of fields."""
    rows = _split(lines, separator)
    width = _usual_width(rows)
    return sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0


def _find_separator(lines: list[str]) -> str:
    """Spaces come last, as names have them too."""
    best = max("\t;,|", key=lambda separator: _agreement(lines, separator))
    if _agreement(lines, best) < 0.5:
        return " " if _agreement(lines, " ") >= 0.5 else best
    table = lines[next(k for k, line in enumerate(lines) if best in line) :]
    if best != "\t" or _agreement(table, " ") < 1:
        return best
    # Tabs may be mixed with spaces, from line to line or within each.
    cells = [[cell.split() for cell in line.split("\t")[:2]] for line in lines if "\t" in line]
    numerals = any(len(x) > 1 and all(map(is_number, x)) for row in cells for x in row)
    pairs = [ends for ends, rest in cells if len(ends) == 2 and rest and is_number(rest[0])]
    linked = len(pairs) >= len(cells) - 1 and {a for a, _ in pairs} & {b for _, b in pairs}
    untabbed = any("\t" not in x and all(map(is_number, x.split())) for x in lines[:1] if " " in x)
    return " " if numerals or linked or untabbed or _agreement(table, best) < 1 else best


def _first_table_row(rows: list[list[str]], width: int) -> int:
    """Titles are the rows at the top that are of another width, or mostly empty."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    for number, row in enumerate(rows[:10]):
        fits = len(row) == width or (len(row) >= max(width - 1, 2) and filled[number] <= width + 1)
        lone_heading = width == 2 and not row[0] and len(row) == 2
        if fits and (filled[number] >= max(min(usual, 2), usual / 2) or lone_heading):
            return number
    return 0


def _workbook_text(path: FilePath, sheet: str | None) -> str:
    file = io.BytesIO(read_bytes(path))
    with naming(path, ValueError, zipfile.BadZipFile):
        sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=str, keep_default_na=False)
    sheets = {name: table for name, table in sheets.items() if table.size}
    if sheet is None and len(sheets) == 1:
        sheet = next(iter(sheets))
    if sheet not in sheets:
        raise ValueError(f"{path} has the sheets {show(sheets, 20)}. Choose one with sheet=.")
    return sheets[sheet].to_csv(header=False, index=False, lineterminator="\n")
