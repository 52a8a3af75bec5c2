"""A wiki's pages in SQLite: their words, and the passages that stand for them. Callers hold the index's lock."""

import json
import os
import sqlite3
import weakref
from collections.abc import Collection
from pathlib import Path

from kbtool.compiled.cache import digest
from kbtool.compiled.catalog import Catalog, Entry
from kbtool.search.database import open_database
from kbtool.search.keywords import KEYWORD_SCHEMA, KeywordIndex
from kbtool.search.passages import passages

TABLES_FILE = "pages.db"
_SCHEMA = f"""
{KEYWORD_SCHEMA}
CREATE TABLE IF NOT EXISTS entries (row INTEGER PRIMARY KEY, id TEXT UNIQUE, digest TEXT);
CREATE TABLE IF NOT EXISTS passages (key TEXT, entry TEXT, section INTEGER, text TEXT);
CREATE INDEX IF NOT EXISTS by_key ON passages (key, entry, section);
CREATE INDEX IF NOT EXISTS by_entry ON passages (entry, key);
CREATE TABLE IF NOT EXISTS state (key TEXT);
"""
_CACHE_KIB = 65_536  # holds the keywords of 3,000 pages, which the default 2 MiB does not


def _digest(entry: Entry, version: str) -> str:
    """A hash of all that a page's words and passages are made from."""
    lists = ("\1".join(each) for each in (entry.asked_as, entry.errors, entry.operators, entry.languages))
    texts = (text for section in entry.sections for text in section)
    return digest([version, entry.type, entry.title, entry.func_name or "", *lists, *texts])


class Tables:
    """Keeps a wiki's keywords and passages in step with its catalog, and finds the pages of a passage."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / TABLES_FILE
        self._database = open_database(self._path, _SCHEMA)
        self._opened = self._identity()
        self.close = weakref.finalize(self, self._database.close)
        self._database.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self.keywords = KeywordIndex(self._database)

    def _identity(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return os.getpid(), status.st_ino, status.st_mtime_ns, status.st_size

    def is_as_opened(self) -> bool:
        """Whether the file is unchanged, so that what SQLite has cached may serve the next query."""
        return self._identity() == self._opened

    def refresh(self, catalog: Catalog, key: str, version: str) -> None:
        """Rewrites the pages that changed, in one transaction, so that a kill leaves the tables as they were."""
        if self._database.execute("SELECT 1 FROM state WHERE key = ?", [key]).fetchone():
            return
        wanted = {id: _digest(entry, version) for id, entry in catalog.by_id.items()}
        with self._database as database:
            for row, id, stored in database.execute("SELECT row, id, digest FROM entries").fetchall():
                if wanted.get(id) == stored:
                    del wanted[id]
                else:
                    self.keywords.remove(row)
                    database.execute("DELETE FROM passages WHERE entry = ?", [id])
                    database.execute("DELETE FROM entries WHERE row = ?", [row])
            for id, fresh in wanted.items():
                row = database.execute("INSERT INTO entries (id, digest) VALUES (?, ?)", [id, fresh]).lastrowid
                self.keywords.add(row, catalog.by_id[id])
                rows = [(each.key, id, each.section, each.text) for each in passages(catalog.by_id[id])]
                database.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", rows)
            database.execute("DELETE FROM state")
            database.execute("INSERT INTO state VALUES (?)", [key])

    def _select(self, columns: str, where: str, among: Collection[str]) -> sqlite3.Cursor:
        question = f"SELECT {columns} FROM passages WHERE {where} IN (SELECT value FROM json_each(?))"
        return self._database.execute(question, [json.dumps(list(among))])

    def keys(self, entries: Collection[str] | None = None) -> set[str]:
        """The keys of the passages of some pages, or of all."""
        if entries is None:
            return {key for (key,) in self._database.execute("SELECT key FROM passages")}
        return {key for (key,) in self._select("key", "entry", entries)}

    def texts(self, keys: Collection[str]) -> dict[str, str]:
        texts = dict(self._select("key, text", "key", keys))
        if len(texts) != len(keys):
            raise sqlite3.DatabaseError("passages are missing")
        return texts

    def places(self, keys: Collection[str]) -> list[tuple[str, str, int]]:
        """The key, page and section of each. Pages may have a passage in common."""
        return self._select("key, entry, section", "key", keys).fetchall()
