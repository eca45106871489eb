"""Opening a file, compressed or not, and naming it in a parser's errors."""

import bz2
import contextlib
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

FilePath = str | os.PathLike[str]
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def format_of(path: FilePath) -> str:
    """The file's ending in lower case, without that of its compression."""
    endings = [ending.lower() for ending in Path(path).suffixes]
    return next((ending for ending in reversed(endings) if ending not in OPENERS), "")


@contextlib.contextmanager
def naming(path: FilePath, *errors: type[Exception]) -> Iterator[None]:
    """Say which file a parser's error is about."""
    try:
        yield
    except errors as error:
        raise ValueError(f"Could not read {path} as a {Path(path).suffix} file: {error}") from error


def read_bytes(path: FilePath) -> bytes:
    opener = OPENERS.get(Path(path).suffix.lower(), open)
    damage = (OSError, EOFError, zlib.error, lzma.LZMAError)
    with opener(Path(path).expanduser(), "rb") as file, naming(path, *damage):
        return file.read()


def decode(data: bytes) -> str:
    """Unicode as marked, or else UTF-8 or Windows-1252."""
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
