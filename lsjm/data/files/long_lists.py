"""Long, regular edge lists, parsed block by block without a Python object for each cell."""

import contextlib
import itertools
from typing import Any

import numpy as np
import pandas as pd

from lsjm.data.edges import EdgeTable, default_names, from_frame, named_ends
from lsjm.data.files.sheets import Sheet
from lsjm.data.text import is_number, simple_name, strip
from lsjm.data.threads import in_pieces, in_threads
from lsjm.data.ties import Reading

LEAST_BYTES = 2**14
"""Shorter files are tidied cell by cell, as are those that turn out not to be regular."""
BLOCK_BYTES = 2**22


def read_long_list(sheet: Sheet, reading: Reading) -> EdgeTable | None:
    """The sheet's edges, or None unless it is plainly a long list with one edge on each line."""
    if len(sheet.text) < LEAST_BYTES or not 2 <= len(sheet.first) <= 8 or sheet.holds("\xa0"):
        return None
    for as_names, as_text in itertools.product((False, True), repeat=2):
        with contextlib.suppress(ValueError, OverflowError):
            frame = _frame(sheet, reading, as_names, as_text)
            break
    else:
        return None
    return from_frame(frame, reading)


def _frame(sheet: Sheet, reading: Reading, as_names: bool, as_text: bool) -> pd.DataFrame:
    first, header = sheet.first, _has_header(sheet.first, reading)
    guessed = header is None
    # If the ends below are numbers, words above them are a header. Names need checking later.
    header = not (as_names or all(map(is_number, first[:2]))) if guessed else header
    names = first if header else default_names(len(first))
    ends: Any = named_ends(names) or names[:2]
    ends = (reading.source, reading.target) if reading.source else ends
    _require(len(set(names)) == len(names) and all(names[1:]) and all(ends))
    _require(not (guessed and header and any(map(is_number, first[:2]))))
    # Layers are labels, so they keep their spelling.
    layers = {"layer", simple_name(reading.layer)}
    others = {k: as_text or simple_name(x) in layers for k, x in enumerate(names) if x not in ends}
    blocks = _blocks(sheet.text, sheet.start if header else sheet.top)
    columns = _columns(sheet, blocks, list(map(names.index, ends)), as_names, others)
    frame = pd.DataFrame({name: x for name, x in zip(names, columns) if name}, copy=False)
    if as_names and header:
        # Tables that were pasted together repeat their header.
        _require(not all(end in frame[end].cat.categories for end in ends))
    elif as_names and guessed:
        recurs = frame.iloc[1:, :2].isin(first[:2]).any(axis=None)
        # pandas numbers the columns that have no names.
        _require((recurs or all(map(is_number, first[:2]))) and first[:2] != ["0", "1"])
    return frame


def _has_header(first: list[str], reading: Reading) -> bool | None:
    """Whether the user or the names say that the first row is a header. None if neither does."""
    if named_ends(first) is not None or reading.source is not None:
        return reading.header is not False
    could_be_matrix = not all(first) or (reading.two_mode and len(first) > 3)
    _require(not could_be_matrix)
    return reading.header


def _blocks(text: bytes, start: int) -> list[slice]:
    cuts = [text.find(b"\n", at) + 1 for at in range(start + BLOCK_BYTES, len(text), BLOCK_BYTES)]
    cuts = sorted({start, *filter(None, cuts), len(text)})
    return [slice(*pair) for pair in zip(cuts, cuts[1:])]


def _columns(
    sheet: Sheet, blocks: list[slice], ends: list[int], as_names: bool, as_text: dict[int, bool]
) -> list[Any]:
    """The two ends as whole numbers or names, and the other columns as numbers or text."""
    texts, numbers = ([k for k in as_text if as_text[k] == wanted] for wanted in (True, False))

    def parse(block: slice) -> list[np.ndarray]:
        text = sheet.text[block]
        codes = np.frombuffer(b"\n" + text + b"\n", np.uint8)
        # A block must not end inside quotes.
        _require(b'"' not in text or text.count(b'"') % 2 == 0)
        types: dict[int, Any] = dict.fromkeys(texts, object)
        types |= dict.fromkeys(ends, _name_type(codes)) if as_names else {}
        missing = dict.fromkeys(numbers, ["", "NA"]) or None
        frame = sheet.parse(
            text, dtype=types, na_values=missing, na_filter=bool(missing), low_memory=False
        )
        _require(isinstance(frame.index, pd.RangeIndex))
        columns = [np.asarray(frame[k], types.get(k)) for k in frame]
        if len(types) < len(columns):
            _require(_has_plain_numerals(text, codes, sheet.separator))
            _require(all(columns[k].dtype.kind in "if" for k in numbers))
        for k in texts:
            columns[k] = strip(columns[k])
        for k in ends:
            columns[k] = _trimmed(columns[k]) if as_names else _narrowed(columns[k])
        return columns

    columns = in_threads(np.concatenate, list(zip(*in_threads(parse, blocks))))
    if as_names:
        columns[ends[0]], columns[ends[1]] = _categories([columns[k] for k in ends])
    return columns


def _require(regular: Any) -> None:
    if not regular:
        raise ValueError("This list needs the general reader.")


def _has_plain_numerals(text: bytes, codes: np.ndarray, separator: str) -> bool:
    """No field is like 007 or +7, which no number would keep, or 1.000 among semicolons."""
    if b"+" in text or (separator == ";" and b"." in text):
        return False
    digit = codes - ord("0") < 10
    before = codes[:-2][(codes[1:-1] == ord("0")) & digit[2:] & ~digit[:-2]]
    return not np.isin(before, list(b'\n\t ,;|-"')).any()


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    _require(numbers.dtype.kind == "i")
    narrow = numbers.astype(np.int32)
    if np.array_equal(narrow, numbers):
        return narrow
    _require(np.abs(numbers).max() < 10**18)  # Longer numerals are text in a short file too.
    return numbers


def _name_type(codes: np.ndarray) -> str:
    """Bytes of a width that holds any line, unless one long line would waste much memory."""
    lengths = np.diff(np.flatnonzero(codes == ord("\n")))
    _require(lengths.max() <= max(64, 4 * lengths.mean()))
    return f"S{-(-lengths.max() // 8) * 8}"


def _trimmed(names: np.ndarray) -> np.ndarray:
    """The names in the fewest 8-byte words. One that is empty, or over two lines, is irregular."""
    lengths = np.strings.str_len(names)
    _require(lengths.all() and lengths.max(initial=0) < names.itemsize)
    return names.astype(f"S{-(-lengths.max(initial=1) // 8) * 8}")


def _categories(ends: list[np.ndarray]) -> list[pd.Categorical]:
    """Both ends over one list of distinct names, told apart by a hash that is then checked."""
    names = np.concatenate(ends)
    words = names.view(np.uint64).reshape(len(names), -1)

    def digest(piece: slice) -> np.ndarray:
        hashes = words[piece, 0]
        for word in words[piece, 1:].T:
            hashes = pd.util.hash_array(hashes) + word
        return hashes

    hashes = np.concatenate(in_pieces(digest, len(names)))
    codes, distinct = pd.factorize(hashes, size_hint=min(len(names), 2**20))
    # The codes are in order of first appearance.
    found = names[np.searchsorted(np.maximum.accumulate(codes), np.arange(len(distinct)))]
    if words.shape[1] > 1:
        _require(all(in_pieces(lambda at: (found[codes[at]] == names[at]).all(), len(names))))
    labels = np.array([name.decode().strip() for name in found.tolist()], object)
    merged, labels = pd.factorize(labels)
    codes, kind = codes if len(labels) == len(found) else merged[codes], pd.CategoricalDtype(labels)
    return [pd.Categorical.from_codes(part, dtype=kind) for part in np.split(codes, 2)]
