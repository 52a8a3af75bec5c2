"""Every vector that one model has made on this machine, by its passage's key. All wikis share them."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from kbtool.files import cache_folder
from kbtool.search.database import open_database, remove_database
from kbtool.search.embedders import Vectors
from kbtool.search.folders import writable

_FILE = "vectors.db"
_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB); PRAGMA synchronous = OFF"
_ASKED = "FROM vectors WHERE key IN (SELECT value FROM json_each(?))"
_LENGTH_TOLERANCE = 1e-4  # all vectors have length 1, so one that has not is damaged


class VectorCache:
    """Saves embedding a passage again when a Chroma is new, damaged or left torn by a kill."""

    def __init__(self, model: str, dimensions: int) -> None:
        self._folder = cache_folder() / "models" / model
        self._bytes = 4 * dimensions

    def _rows(self, columns: str, keys: Sequence[str]) -> list[tuple[str, bytes]]:
        """A read-only cache still gives what it has. What cannot be read is only made again."""
        rows: list[tuple[str, bytes]] = []
        for path in dict.fromkeys(folder / _FILE for folder in (self._folder, writable(self._folder))):
            with suppress(sqlite3.DatabaseError, UnicodeError), closing(_reader(path)) as database:
                rows += database.execute(f"SELECT {columns} {_ASKED}", [json.dumps(keys)])
        return rows

    def known(self, keys: Sequence[str]) -> set[str]:
        return {key for key, _ in self._rows("key, NULL", keys)}

    def read(self, keys: Sequence[str]) -> dict[str, Vectors]:
        rows = [(key, data) for key, data in self._rows("key, vector", keys) if isinstance(data, bytes)]
        vectors = {key: np.frombuffer(data, np.float32) for key, data in rows if len(data) == self._bytes}
        with np.errstate(all="ignore"):
            return {key: vector for key, vector in vectors.items() if abs(vector @ vector - 1) < _LENGTH_TOLERANCE}

    def write(self, vectors: Mapping[str, Vectors]) -> None:
        path = writable(self._folder) / _FILE
        try:
            _write(path, vectors)
        except (sqlite3.DatabaseError, UnicodeError):
            remove_database(path)
            _write(path, vectors)


def _reader(path: Path) -> sqlite3.Connection:
    """Opens with `rw`, which makes no file, undoes a killed writer's work, and falls back to reading alone."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)


def _write(path: Path, vectors: Mapping[str, Vectors]) -> None:
    with closing(open_database(path, _SCHEMA)) as database, database:
        database.executemany("REPLACE INTO vectors VALUES (?, ?)", [(k, v.tobytes()) for k, v in vectors.items()])
