"""How each column of a frame is coded as numbers."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lsjm.data.labels import as_labels, show
from lsjm.data.text import TRUTH, clean, is_code, is_text, look_alikes, parse_numbers
from lsjm.model.families import CATEGORICAL
from lsjm.model.views import Labels

_DATES = "dates or times, to be converted to numbers"


class Column(NamedTuple):
    """Numbers, or the index of each value in `levels`. The family is None until it is guessed."""

    values: np.ndarray
    family: str | None
    levels: Labels = None


def encode(column: pd.Series, family: str | None, marks: Any = None) -> Column | str:
    """The column as numbers, or the reason for leaving it out. `marks` mean a missing value."""
    if column.dtype == object and not column.map(pd.api.types.is_scalar).all():
        return "lists or mappings"
    if marks is not None:
        column = column.mask(column.isin(marks))
    if isinstance(column.dtype, pd.CategoricalDtype):
        if family in ("gaussian", "poisson"):
            return encode(column.astype(object), family, marks)
        levels = as_labels(column.cat.categories, what="level")
        ranked = "ordinal" if column.cat.ordered and len(levels) > 2 else None
        if family is None and column.isna().all():
            return "no values"
        return _coded(column.cat.codes.to_numpy(), levels, family or ranked, column.name)
    if column.dtype.kind in "mM":
        if family is not None:
            raise ValueError(f"Column {column.name!r} holds dates. Convert them to numbers first.")
        return _DATES
    text = clean(column, marks) if is_text(column) else column
    if family is None and text.isna().all():
        return "no values"
    if family is None and column.dtype.kind in "iu" and column.abs().max() >= 2**53:
        return "numbers as long as identifiers"
    if not is_text(column):
        return Column(column.to_numpy(float, na_value=np.nan), family)
    codes, found = pd.factorize(text, sort=True)
    # Numerals such as 02139, or too long for a float, name things and do not measure them.
    are_codes = family == CATEGORICAL or (family is None and any(map(is_code, found)))
    numbers = None if are_codes else parse_numbers(column.mask(text.isna()))
    if numbers is not None:
        if not (len(found) and all(word.lower() in TRUTH for word in found)):
            return Column(numbers, family)
        # Yes and no keep the user's spelling, so that imputed cells match the observed ones.
        spelled = (column[numbers == k].head(1).tolist() for k in (0, 1))
        seen = [each[0] if each else bool(k) for k, each in enumerate(spelled)]
        return Column(numbers, family or "bernoulli", tuple(seen))
    if family not in (None, "bernoulli", CATEGORICAL):
        raise ValueError(
            f"Column {column.name!r} holds text such as {show(found[:2])}, so it cannot be "
            f"{family}. For ranks, pass it as an ordered pandas Categorical."
        )
    if family is None:
        if all(re.match(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}", word) for word in found):
            return _DATES
        if len(found) > max(3, 0.8 * (codes >= 0).sum()):
            return f"{len(found):,} distinct texts, like an identifier"
        if twins := look_alikes(list(found)):
            raise ValueError(
                f"Column {column.name!r} has levels that differ only in letter case or "
                f"punctuation: {show(twins)}. Spell them alike, or pass "
                f"families={{{column.name!r}: 'categorical'}} to keep them apart."
            )
    return _coded(codes, as_labels(found, what="level"), family, column.name)


def _coded(codes: np.ndarray, levels: Any, family: str | None, name: Hashable) -> Column:
    family = family or ("bernoulli" if len(levels) <= 2 else CATEGORICAL)
    if family == "bernoulli" and len(levels) > 2:
        raise ValueError(
            f"Column {name!r} has the levels {show(levels)}, and a bernoulli column has two. Use "
            "'categorical' or 'ordinal'."
        )
    return Column(np.where(codes < 0, np.nan, codes), family, levels)
