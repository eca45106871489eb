"""Saving results: a NumPy `.npz` archive of arrays, with a JSON description and no pickle."""

import dataclasses
import datetime
import json
import os
import shutil
import uuid
import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy.sparse

from lsjm.analysis.goodness import GoodnessOfFit
from lsjm.analysis.imputation import Imputation
from lsjm.analysis.validation import Selection, Validation
from lsjm.data.text import to_pandas
from lsjm.inference.result import Diagnostics, Fit, Info, Mixture
from lsjm.model.families import Kind
from lsjm.model.parameters import AttributeParameters, Gaussians, NetworkParameters, Uncertainty

VERSION = 2
"""Version 2 adds `Info.unobserved`, and a dispersion for counts. Both may be absent."""
RESULTS = (Fit, Gaussians, Imputation, Validation, Selection, GoodnessOfFit)
_PARTS = (NetworkParameters, AttributeParameters, Uncertainty, Kind, Info, Diagnostics, Mixture)
_CLASSES: dict[str, Any] = {cls.__name__: cls for cls in RESULTS + _PARTS}
_PLAIN = (str, int, float, bool, type(None))


def save(result: Any, path: str | os.PathLike[str]) -> None:
    """Write a fit or another result to one file. An existing file is replaced whole or not at all.

    It keeps that file's permissions.

    Example:
        >>> import lsjm, tempfile
        >>> fit = lsjm.fit_lsm(lsjm.datasets.karate().network)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(fit, f"{folder}/karate.lsjm")
        ...     load(f"{folder}/karate.lsjm").positions.shape
        (34, 2)
    """
    if not isinstance(result, RESULTS):
        raise TypeError(
            f"save(result, path) takes a fit or another result, not {type(result).__name__}."
        )
    arrays: dict[str, Any] = {}
    text = json.dumps({"format": "lsjm", "version": VERSION, "result": _encode(result, arrays)})
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot save to {path}: the folder {target.parent} does not exist."
        )
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "wb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            np.savez(file, description=np.frombuffer(text.encode(), np.uint8), **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. Arrays saved in float64 stay so even if JAX is in float32."""
    with open(Path(path).expanduser(), "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                description = json.loads(arrays["description"].tobytes())
                if description["version"] <= VERSION:
                    return _decode(description["result"], arrays)
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError, OSError) as error:
            cause = "is cut short or damaged, or was not written by lsjm.save"
            raise ValueError(f"{path} {cause} ({error}).") from error
    raise ValueError(
        f"{path} has format version {description['version']}, and this lsjm reads up to {VERSION}. "
        "Upgrade lsjm."
    )


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    def tagged(tag: str, *parts: Any) -> dict[str, Any]:
        return {tag: [x if type(x) in _PLAIN else _encode(x, arrays) for x in parts]}

    if type(value) in _PLAIN:
        return value
    if type(value) in _CLASSES.values():
        names = getattr(value, "_fields", None) or [x.name for x in dataclasses.fields(value)]
        return {type(value).__name__: {k: _encode(getattr(value, k), arrays) for k in names}}
    if isinstance(value, np.generic):
        return _encode(value.item(), arrays)
    if isinstance(value, np.ndarray | jax.Array) and value.dtype != object:
        arrays[name := f"array{len(arrays)}"] = np.asarray(value)
        return tagged("jax" if isinstance(value, jax.Array) else "numpy", name)
    if isinstance(value, tuple | list | np.ndarray):
        return tagged("tuple", *value)
    if isinstance(value, range):
        return tagged("range", value.start, value.stop, value.step)
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, datetime.timedelta):
        return tagged("duration", pd.Timedelta(value).value)
    for tag, cls in (
        ("timestamp", datetime.datetime),
        ("date", datetime.date),
        ("time", datetime.time),
    ):
        if isinstance(value, cls):
            return tagged(tag, value.isoformat())
    if isinstance(value, pd.Interval):
        return tagged("interval", value.left, value.right, value.closed)
    if isinstance(value, pd.Period):
        return tagged("period", str(value), value.freqstr)
    if scipy.sparse.issparse(value):
        rows = value.tocsr()
        return tagged("sparse", (rows.data, rows.indices, rows.indptr), rows.shape)
    if isinstance(value, pd.MultiIndex):
        levels = [value.get_level_values(k) for k in range(value.nlevels)]
        return tagged("levels", *levels)
    if isinstance(value, pd.Index | pd.Series):
        dtype, index = value.dtype, value.index if isinstance(value, pd.Series) else None
        numeric = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        kind = (
            (dtype.categories, dtype.ordered)
            if isinstance(dtype, pd.CategoricalDtype)
            else str(dtype)
        )
        return tagged(
            "column", value.to_numpy(None if numeric else object), kind, value.name, index
        )
    if hasattr(value, "columns"):
        frame = to_pandas(value)
        return tagged("frame", frame.index, frame.columns, *(pd.Index(frame[c]) for c in frame))
    raise TypeError(
        f"Cannot save a {type(value).__name__}. Use text, numbers, dates or tuples as labels."
    )


def _column(values: Any, kind: Any, name: Any, index: Any) -> Any:
    dtype = pd.CategoricalDtype(*kind) if isinstance(kind, tuple) else kind
    values = list(values) if isinstance(values, tuple) else values
    if index is None:
        return pd.Index(values, dtype, name=name, tupleize_cols=False)
    return pd.Series(values, index, dtype, name)


def _on_device(array: np.ndarray) -> Any:
    narrowed = array.dtype.kind == "f" and jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype
    return array if narrowed else jax.device_put(array)


def _decode(value: Any, arrays: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((tag, parts),) = value.items()
    if tag in _CLASSES:
        return _CLASSES[tag](**{name: _decode(part, arrays) for name, part in parts.items()})
    makers: dict[str, Any] = {
        "numpy": lambda name: arrays[name],
        "jax": lambda name: _on_device(arrays[name]),
        "tuple": lambda *items: items,
        "range": range,
        "timestamp": pd.Timestamp,
        "date": datetime.date.fromisoformat,
        "time": datetime.time.fromisoformat,
        "duration": pd.Timedelta,
        "interval": pd.Interval,
        "period": pd.Period,
        "sparse": scipy.sparse.csr_array,
        "levels": lambda *levels: pd.MultiIndex.from_arrays(levels),
        "column": _column,
        "frame": lambda index, names, *columns: (
            pd.DataFrame(
                {k: pd.Series(column, dtype=column.dtype) for k, column in enumerate(columns)}
            )
            .set_axis(index)
            .set_axis(names, axis=1)
        ),
    }
    return makers[tag](*(_decode(part, arrays) for part in parts))
