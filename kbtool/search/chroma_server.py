"""A team's vectors on a Chroma server: one collection a model, which only ever grows.

A vector's key is the digest of its text, and a search names the keys that it may return. So members never undo each
other's work, need no lock, and each sees only their own checkout.
"""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from kbtool.search.address import Address
from kbtool.search.connection import Connection
from kbtool.search.embedders import Vectors
from kbtool.search.vectors import HNSW, KEYS_A_CALL, batches

_COLLECTIONS = "tenants/default_tenant/databases/default_database/collections"
_VECTORS_A_REQUEST = 100  # as JSON, under the 1 MB that proxies commonly allow


class _Collection(BaseModel):
    id: str


class _Held(BaseModel):
    ids: list[str]


class _Nearest(BaseModel):
    ids: tuple[list[str]]
    distances: tuple[list[float]]


class _Done(BaseModel):
    pass


class ChromaServer:
    """Stores and searches one model's vectors on a team's server."""

    shared = True

    def __init__(self, address: Address, model: str) -> None:
        self._server = Connection(address)
        self._name = f"kbtool-{model}"
        self._collection = ""
        self._version: str | None = None

    def holds(self, version: str) -> bool:
        """As far as this process knows. A search that names a lost key or collection fails, and so finds out."""
        return version == self._version

    def lacking(self, keys: set[str]) -> set[str]:
        self._server.check()
        wanted = {"name": self._name, "get_or_create": True, "configuration": {"hnsw": HNSW}}
        self._collection = f"{_COLLECTIONS}/{self._server.ask(_COLLECTIONS, wanted, _Collection).id}"
        lacking = set(keys)
        for batch in batches(sorted(keys), KEYS_A_CALL):
            lacking -= set(self._server.ask(f"{self._collection}/get", {"ids": batch, "include": []}, _Held).ids)
        return lacking

    def add(self, vectors: Mapping[str, Vectors]) -> None:
        """Chroma passes over a key that another member has added meanwhile."""
        for keys in batches(list(vectors), _VECTORS_A_REQUEST):
            added = {"ids": keys, "embeddings": [vectors[key].tolist() for key in keys]}
            self._server.ask(f"{self._collection}/add", added, _Done)

    def settle(self, version: str | None) -> None:
        self._version = version

    def discard(self) -> None:
        self._version = None

    def nearest(self, vector: Vectors, count: int, keys: Sequence[str] | None) -> dict[str, float]:
        asked = {"query_embeddings": vector.tolist(), "n_results": count, "ids": keys, "include": ["distances"]}
        answer = self._server.ask(f"{self._collection}/query", asked, _Nearest)
        return dict(zip(answer.ids[0], answer.distances[0], strict=False))
