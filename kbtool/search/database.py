"""Opens and removes the index's SQLite files, and defines the error for a damaged Chroma."""

import sqlite3
from pathlib import Path

_BUSY_SECONDS = 60  # another process writes for moments only, but the machine may be loaded


class Damaged(Exception):
    """Chroma has lost what it was given, or cannot be read, and is to be filled again."""


def open_database(path: Path, schema: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False)
    try:
        connection.executescript(schema)
    except BaseException:
        connection.close()
        raise
    return connection


def remove_database(path: Path) -> None:
    path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
    path.unlink(missing_ok=True)
