"""Labels and numbers out of columns that may hold text."""

import contextlib
import re
import unicodedata
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.labels import show

MISSING = frozenset(("", "na", "n/a", "nan", "null", "#n/a", "<na>", ".", "-", "?"))
TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|all):?")
ROW_NUMBER_NAMES = ("", "unnamed0", "index", "level0", "rownr", "rowid", "rownames", "row")
LABEL_NAMES = ("node", "nodeid", "id", "vertex", "vertexnames")
WEAK_LABEL_NAMES = ("name", "label")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_WHOLE = r"0|-?[1-9][0-9]{0,17}"
_AS_FLOAT = r"(0|[1-9][0-9]{0,14})\.0+|[0-9](\.[0-9]+)?[eE]\+(0[0-9]|1[0-4])"


def to_pandas(frame: Any) -> pd.DataFrame:
    """A pandas frame from a pandas or Polars one, without needing Arrow."""
    if hasattr(frame, "iloc"):
        return frame

    def convert(column: Any) -> Any:
        kind = type(column.dtype).__name__
        if kind == "Enum":
            return pd.Categorical(column.to_list(), column.dtype.categories.to_list(), ordered=True)
        if kind == "Categorical":
            return pd.Categorical(column.to_list())
        if column.dtype.is_integer() and column.null_count():
            return pd.array(column.to_list())
        return column.to_numpy()

    return pd.DataFrame({name: convert(frame[name]) for name in frame.columns})


def has_default_index(frame: pd.DataFrame) -> bool:
    index = frame.index
    return (
        index.name is None and index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(index)))
    )


def is_row_numbers(column: pd.Series) -> bool:
    """Whether a column is the row numbers that R, pandas and Polars write, under their names."""
    if simple_name(column.name) not in ROW_NUMBER_NAMES and column.name not in ("X", "...1"):
        return False
    is_whole = column.dtype.kind in "iu" or all(re.fullmatch(_WHOLE, str(x)) for x in column)
    return is_whole and column.is_unique


def simple_name(name: Hashable) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).lower()


def find_column(frame: pd.DataFrame, name: Hashable, argument: str) -> Hashable:
    """The column that the user named, whatever its case, or gave the number of."""
    if name in frame.columns:
        return name
    if type(name) is int and 0 <= name < frame.shape[1]:
        return frame.columns[name]
    alike = [column for column in frame.columns if simple_name(column) == simple_name(name)]
    if len(alike) != 1:
        raise ValueError(
            f"{argument}={name!r} is not a column. The columns are {show(frame.columns, 20)}."
        )
    return alike[0]


def is_number(cell: str) -> bool:
    """Whether a cell is a numeral in some spelling, or missing."""
    return cell.lower() in MISSING or bool(_NUMBER.fullmatch(cell))


def is_code(cell: str) -> bool:
    """Whether a numeral says more than a float can keep, as 007 and one of 19 digits do."""
    return cell.isdigit() and len(cell) > 1 and (cell[0] == "0" or len(cell) > 15)


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind in "OUST" and not isinstance(column.dtype, pd.CategoricalDtype)


def exact_labels(labels: Any) -> Any:
    """Labels from a file: integers if all are, without leading zeros, and else the text."""
    index = pd.Index(labels)
    if not len(index) or index.inferred_type != "string" or not is_number(index[-1]):
        return index
    lines = "\n".join(index.tolist()) + "\n"
    if lines.count("\n") == len(index) and re.fullmatch(f"(?:(?:{_WHOLE})\n)*+", lines):
        return index.astype("int64")
    whole = index.str.fullmatch(_WHOLE)
    # R writes node 100000 as 1e+05, and pandas writes 7 as 7.0 once its column has had a gap.
    rest = index[~whole]
    if not rest.str.fullmatch(_AS_FLOAT).all() or (rest.astype(float).to_numpy() % 1).any():
        return index
    numbers = pd.Index([int(x if exact else float(x)) for x, exact in zip(index, whole)])
    if numbers.nunique() < index.nunique():
        twins = index[numbers.isin(numbers[~whole]) & numbers.isin(numbers[whole])].unique()
        raise ValueError(
            f"The labels {show(sorted(twins, key=float), 2)} spell one number in two ways. Spell "
            "them alike, or pass a frame of text if they are different nodes."
        )
    return numbers


def look_alikes(names: list[Any], exactly: bool = False) -> list[Any]:
    """Names that differ only as typing does. If `exactly`, only in their type or outer spaces."""
    folded = [str(x).strip() for x in names]
    if not exactly:
        folded = [unicodedata.normalize("NFKC", x).casefold().removesuffix(".") for x in folded]
    if len(set(folded)) == len(folded):
        return []
    return [x for x, twin in zip(names, pd.Index(folded).duplicated(keep=False)) if twin]


def doubtful_marks(cells: set[str]) -> set[str]:
    """The marks of a missing value that look like a column's levels, as NA does beside EU."""

    def shape(cell: str) -> str:
        return re.sub(r"[-+]+", "+", re.sub("[A-Z]", "A", re.sub("[a-z]", "a", cell)))

    marks = {cell for cell in cells if cell.lower() in ("na", "-")}
    levels = (x for x in cells if marks and x.lower() not in MISSING and x.lower() not in TRUTH)
    shapes = set(map(shape, levels))
    return {mark for mark in marks if shape(mark) in shapes}


def clean(column: pd.Series, marks: Any = None) -> pd.Series:
    """Text without outer spaces, and with the usual marks and any further `marks` as NaN."""
    codes, found = pd.factorize(column)
    cells = [str(cell).strip() for cell in found]
    usual = {cell for cell in cells if cell.lower() in MISSING} - doubtful_marks(set(cells))
    marks = usual.union(marks or ())
    cleaned = np.array([*(np.nan if x in marks else x for x in cells), np.nan], object)
    return pd.Series(cleaned[codes], column.index, object, column.name)


def parse_numbers(
    column: pd.Series, decimal_comma: bool = False, width: int | None = None
) -> np.ndarray | None:
    """The column as floats, or None if it holds words. A stray word among numbers is an error.

    With `width`, the column is a matrix of that width, row after row.
    """
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    cells = column.to_numpy(object)
    # Most columns are plain numerals. Python would also take 1_2 for one.
    with contextlib.suppress(TypeError, ValueError):
        if not (decimal_comma or "_" in "".join(cells)):
            return np.where((cells == "") | (cells == "NA"), "nan", cells).astype(float)
    codes, distinct = pd.factorize(column)
    text = clean(pd.Series(np.asarray(distinct, object))).astype("string")
    given = text.notna().to_numpy()
    truth = text.str.lower().map(TRUTH, na_action="ignore").to_numpy(float, na_value=np.nan)
    if given.any() and not np.isnan(truth[given]).any():
        return np.append(truth, np.nan)[codes]
    plain = _plain_numerals(text, column.name, decimal_comma)
    numbers = pd.to_numeric(plain, errors="coerce").to_numpy(float, na_value=np.nan)
    stray = np.append(given & np.isnan(numbers), False)[codes]
    if not stray.any():
        return np.append(numbers, np.nan)[codes]
    if stray.sum() > 0.5 * np.append(given, False)[codes].sum():
        return None
    row = int(np.argmax(stray))
    if width:
        raise ValueError(
            f"Row {row // width + 1}, column {row % width + 1} of the matrix has "
            f"{column.iloc[row]!r}. Write a number, or NA if the pair is unobserved."
        )
    raise ValueError(
        f"Column {column.name!r} holds numbers, but row {row + 1} has {column.iloc[row]!r}. "
        "Correct it, or leave it empty if it is missing. For an attribute with such levels, pass "
        f"families={{{column.name!r}: 'categorical'}}."
    )


def _plain_numerals(text: pd.Series, name: Hashable, decimal_comma: bool) -> pd.Series:
    """Take out units, thousands separators and decimal commas, if the whole column is clear."""
    for unit in "%$€£":
        if text.dropna().str.contains(unit, regex=False).all():
            text = text.str.replace(unit, "").str.strip()
    text = text.str.replace("−", "-").str.replace(r"(?<=\d)[\s'’](?=\d{3}\b)", "", regex=True)
    marked = text[text.str.fullmatch(r"[-+]?[\d.,]*[.,]\d+([eE][-+]?\d+)?").fillna(False)]
    if not len(marked) or not (decimal_comma or marked.str.contains(",").any()):
        return text

    def fits(group: str, point: str) -> bool:
        pattern = rf"[-+]?([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d*)(\{point}\d+)?([eE][-+]?\d+)?"
        return bool(marked.str.fullmatch(pattern).all())

    english, continental = fits(",", "."), fits(".", ",")
    if english and continental:
        where = "the matrix" if name is None else f"column {name!r}"
        raise ValueError(
            f"In {where}, {marked.iloc[0]!r} could have a decimal mark or a thousands "
            "separator. Save the numbers with a decimal point and no separator, or read the file "
            "with pandas and pass the frame."
        )
    if continental:
        return text.str.replace(".", "").str.replace(",", ".")
    return text.str.replace(",", "") if english else text
