"""Candidates from any OpenAI-compatible endpoint."""

import re
from collections.abc import Callable
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel, NonNegativeInt, ValidationError

from kbagent.proposers import ProposerError
from kbagent.proposers.asking import AskingProposer
from kbagent.proposers.replies import Unusable
from kbagent.trials.folder import Trial, editing
from kbtool.errors import KbError
from kbtool.files import MAX_TEXT_BYTES

RETRIES = 3  # of time-outs, rate limits and server faults; the library backs off and obeys Retry-After
CONNECT_SECONDS = 10
SHOWN_ERROR_CHARS = 300
_OPENAI_URL = "https://api.openai.com/v1"
_NEXT_STEPS = {
    400: "If the prompt is too long, lower --tokens or give the server a longer context.",
    404: "Check --model, and that the base URL ends in /v1.",
    429: "That is a rate limit or a spent quota. Wait, or check the account.",
}


# The library does not check what a server sends, so these say what we rely on.
class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None


class _Completion(BaseModel):
    choices: list[_Choice]
    usage: _Usage | None = None


def _host(url: str) -> str:
    """The only part of a URL that is ever shown, since the others may hold a secret."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise KbError("The base URL is no web address. Write it like http://localhost:8080/v1.")


class ModelProposer(AskingProposer):
    """Asks a model behind an OpenAI-compatible endpoint for candidates."""

    def __init__(
        self, model: str, base_url: str | None, key: str, seconds: float, report: Callable[[str], None]
    ) -> None:
        if not model.strip():
            raise KbError("--model is empty. Name a model that the endpoint serves.")
        if not (key or base_url):
            raise KbError("--model needs an endpoint. Set OPENAI_API_KEY, or name a server with --base-url.")
        if not re.fullmatch(r"[!-~]*", key):
            raise KbError("OPENAI_API_KEY has a space or a character that no key has. Set it again.")
        super().__init__(model, report)
        self._key, self._seconds, self._host = key, seconds, _host(base_url or _OPENAI_URL)
        self._client = openai.OpenAI(
            base_url=base_url or _OPENAI_URL,
            api_key=key or "none",  # the library insists on one, and local servers ignore it
            timeout=openai.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS)),
            max_retries=RETRIES,
        )

    def _explain(self, error: openai.OpenAIError) -> str:
        if isinstance(error, openai.APITimeoutError):
            return f"{self._host} did not reply within {self._seconds:g} s, {RETRIES + 1} times. Raise --timeout."
        if not isinstance(error, openai.APIStatusError):
            return f"Cannot reach {self._host}. Check that the server is running, and the base URL."
        status = error.status_code
        if status in (401, 403):
            # Such answers quote parts of the key, so none of their text is shown.
            return f"{self._host} refused the key (HTTP {status}). Set OPENAI_API_KEY to one that may use this model."
        said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "nothing")
        said = " ".join((said.replace(self._key, "[key]") if self._key else said).split())[:SHOWN_ERROR_CHARS]
        step = _NEXT_STEPS.get(status, "Check the server, or try again later.")
        return f"{self._host} answered HTTP {status}: {said.rstrip('.')}. {step}"

    def _ask(self, prompt: str, trial: Trial) -> str:
        try:
            # One user message and no sampling options: all that every server and chat template accepts.
            response = self._client.chat.completions.with_raw_response.create(
                model=self._name, messages=[{"role": "user", "content": prompt}]
            )
            completion = _Completion.model_validate_json(response.http_response.content)
        except openai.OpenAIError as error:
            raise ProposerError(self._explain(error)) from None
        except ValidationError:
            raise Unusable("it is no chat completion (is the base URL right?)") from None
        if usage := completion.usage:
            # At once, since an unusable reply costs as much as a good one.
            with editing(trial.folder) as saved:
                saved.state.tokens.prompt += usage.prompt_tokens or 0
                saved.state.tokens.completion += usage.completion_tokens or 0
        if not completion.choices:
            return ""
        choice = completion.choices[0]
        content = choice.message.content or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        if choice.finish_reason == "length" or len(text.encode()) > MAX_TEXT_BYTES:
            raise Unusable("it was cut off at the length limit, so it must be shorter")
        return text
