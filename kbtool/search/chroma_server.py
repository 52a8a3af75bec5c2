"""A team's vectors on a Chroma server: one collection a model, which only ever grows.

A vector's key is the digest of its text, and a search names the keys that it may return. So members never undo each
other's work, need no lock, and each sees only their own checkout. This speaks Chroma's HTTP interface itself, because
Chroma's client has no time limit, and takes a second to import.
"""

import ssl
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from kbtool.errors import KbError
from kbtool.search.address import TOKEN_VARIABLE, Address
from kbtool.search.database import Damaged
from kbtool.search.vectors import HNSW, KEYS_A_CALL, batches

if TYPE_CHECKING:
    from kbtool.search.embedders import Vectors

CONNECT_SECONDS = 5
ANSWER_SECONDS = 30  # storing one batch takes a second or two, also behind other members' batches
_COLLECTIONS = "tenants/default_tenant/databases/default_database/collections"
_VECTORS_A_REQUEST = 100  # as JSON, under the 1 MB that proxies commonly allow
_ADVICE = "Check the URL and the server, or pass `--chroma-url none` to use an index on this machine."
_Answer = TypeVar("_Answer", bound=BaseModel)


class _Limits(BaseModel):
    max_batch_size: int


class _Collection(BaseModel):
    id: str


class _Held(BaseModel):
    ids: list[str]


class _Nearest(BaseModel):
    ids: tuple[list[str]]
    distances: tuple[list[float]]


class _Done(BaseModel):
    pass


class Connection:
    """Raises `Damaged` where starting again may help, and `KbError` where it cannot."""

    def __init__(self, address: Address) -> None:
        self._address, plain = address, address.url.startswith("http:")
        try:
            self._client = httpx.Client(
                base_url=f"{address.url}/api/v2/",
                headers={"Authorization": f"Bearer {address.token}"} if address.token else {},
                timeout=httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS),
                trust_env=not (plain and address.on_this_machine),  # a proxy would be handed the token unencrypted
            )
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            advice = "Check the URL, $SSL_CERT_FILE and the proxy variables."
            raise KbError(self._about(f"cannot be asked ({type(error).__name__})", advice)) from error

    def _about(self, fault: str, advice: str = _ADVICE) -> str:
        return f"The Chroma server at {self._address.url} {fault}. {advice}"

    def _quoted(self, text: object) -> str:
        """Another program's words, which may repeat the request."""
        said = str(text).replace(self._address.token, "…") if self._address.token else str(text)
        return "".join(filter(str.isprintable, said))[:200]

    def _send(self, path: str, body: Any) -> httpx.Response:
        try:
            return self._client.get(path) if body is None else self._client.post(path, json=body)
        except httpx.TimeoutException:
            raise KbError(self._about("does not answer in time")) from None
        except (httpx.ConnectError, ssl.SSLError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = "Check the host's name, or set $SSL_CERT_FILE to your authority's certificate."
                raise KbError(self._about("has a certificate that is not trusted", advice)) from None
            raise KbError(self._about(f"cannot be reached ({self._quoted(error)})")) from None
        except (httpx.HTTPError, UnicodeError) as error:
            raise Damaged(self._about(f"broke off ({self._quoted(error)})")) from None

    def ask(self, path: str, body: Any, answer: type[_Answer]) -> _Answer:
        response = self._send(path, body)
        status = f"HTTP {response.status_code}"
        if response.status_code in (401, 403):
            raise KbError(
                self._about(f"refuses access ({status})", f"Set ${TOKEN_VARIABLE} to a token that it accepts.")
            )
        if response.is_redirect:
            raise KbError(self._about(f"redirects ({status})", "Give the URL that it leads to."))
        try:
            if response.is_success:
                return answer.model_validate_json(response.content)
            message = response.json()["message"]
        except (ValidationError, ValueError, LookupError, TypeError):
            raise KbError(self._about(f"does not answer as Chroma 1.x does ({status})")) from None
        raise Damaged(self._about(f"fails ({status}: {self._quoted(message)})"))

    def check(self) -> None:
        """Before anything is sent, so that a mistyped URL gets no data."""
        self.ask("pre-flight-checks", None, _Limits)


class ChromaServer:
    shared = True

    def __init__(self, address: Address, model: str) -> None:
        self._server, self._name = Connection(address), f"kbtool-{model}"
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

    def add(self, keys: Sequence[str], vectors: "Vectors") -> None:
        """Chroma passes over a key that another member has added meanwhile."""
        for at in range(0, len(keys), _VECTORS_A_REQUEST):
            part = slice(at, at + _VECTORS_A_REQUEST)
            self._server.ask(
                f"{self._collection}/add", {"ids": keys[part], "embeddings": vectors[part].tolist()}, _Done
            )

    def settle(self, version: str | None) -> None:
        self._version = version

    def discard(self) -> None:
        self._version = None

    def nearest(self, vector: "Vectors", count: int, keys: Sequence[str] | None) -> dict[str, float]:
        asked = {"query_embeddings": vector.tolist(), "n_results": count, "ids": keys, "include": ["distances"]}
        answer = self._server.ask(f"{self._collection}/query", asked, _Nearest)
        return dict(zip(answer.ids[0], answer.distances[0], strict=False))
