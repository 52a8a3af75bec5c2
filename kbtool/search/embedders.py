"""Text to unit vectors: the default model through ONNX, any other through sentence-transformers."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kbtool.compiled.cache import digest
from kbtool.errors import KbError
from kbtool.files import cache_folder, write_atomic

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # what sentence-transformers uses for this model; the tokenizer's own default would change the vectors
_FILES = ("onnx/model.onnx", "tokenizer.json")
_BATCH_TOKENS = 400  # fewer spend their time reading the weights; more fall out of the processor's cache
_PATIENCE_SECONDS = 5  # for the hub to answer at all
_SAMPLE = "Which model is this?"
_SAMPLE_STEP = 0.01  # far above the rounding in which processors differ, and under what training changes

Vectors = NDArray[np.float32]


class ModelUnavailable(KbError):
    """The default model is not on this machine and cannot be downloaded."""


class Embedder(Protocol):
    """Turns texts into vectors of length 1, one row per text."""

    def embed(self, texts: Sequence[str]) -> Vectors: ...


def default_model_files(*, download: bool) -> list[str]:
    """The paths of the model and its tokenizer. They are remembered, because the hub's client is slow to import."""
    remembered = cache_folder() / "model.json"
    with suppress(OSError, ValueError, TypeError):
        paths = json.loads(remembered.read_bytes())
        if len(paths) == len(_FILES) and all(Path(path).is_file() for path in paths):
            return list(paths)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    paths = [try_to_load_from_cache(DEFAULT_MODEL, name) for name in _FILES]
    if not all(isinstance(path, str) for path in paths):
        if not download:
            return []
        try:
            # One quick question first: a download retries for a long time on a host with no network.
            get_hf_file_metadata(hf_hub_url(DEFAULT_MODEL, _FILES[-1]), timeout=_PATIENCE_SECONDS)
            paths = [hf_hub_download(DEFAULT_MODEL, name) for name in _FILES]
        except Exception as error:  # the hub's client raises its HTTP library's errors, which differ by version
            raise ModelUnavailable(
                f"The model {DEFAULT_MODEL} cannot be downloaded ({type(error).__name__}), so this searches by keywords"
                " alone. Copy the Hugging Face cache from a machine that has it, or set KBTOOL_MODEL=none."
            ) from error
    with suppress(KbError):
        write_atomic(remembered, json.dumps(paths))
    return list(map(str, paths))


class OnnxEmbedder:
    """Embeds with the default model, which needs no PyTorch."""

    def __init__(self) -> None:
        model, tokenizer = default_model_files(download=True)
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # only read on import
        import onnxruntime
        from tokenizers import Tokenizer

        # A batch to each core is quicker than all cores on one batch, and does not spin on a busy machine.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._tokenizer = Tokenizer.from_file(tokenizer)
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # both libraries raise plain Exception
            folder = Path(tokenizer).parents[2]
            raise ModelUnavailable(
                f"The model is damaged, so this searches by keywords alone. Delete {folder}."
            ) from error
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.no_padding()

    def embed(self, texts: Sequence[str]) -> Vectors:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        if len(tokens) == 1:
            return self._embed_batch(tokens)
        order = sorted(range(len(tokens)), key=lambda at: -len(tokens[at]))  # so that little of a batch is padding
        batches: list[list[list[int]]] = []
        for at in order:
            if not batches or (len(batches[-1]) + 1) * len(batches[-1][0]) > _BATCH_TOKENS:
                batches.append([])
            batches[-1].append(tokens[at])
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with ThreadPoolExecutor(cores) as pool:
            vectors = np.concatenate(list(pool.map(self._embed_batch, batches)))
        return vectors[np.argsort(order)]

    def _embed_batch(self, tokens: list[list[int]]) -> Vectors:
        ids, mask = np.zeros((2, len(tokens), max(map(len, tokens))), np.int64)
        for row, each in enumerate(tokens):
            ids[row, : len(each)] = each
            mask[row, : len(each)] = 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        pooled = (self._session.run(None, inputs)[0] * mask[..., None]).sum(axis=1)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)


class SentenceTransformerEmbedder:
    """Embeds with any model that sentence-transformers can load."""

    def __init__(self, name: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise KbError(f"The model '{name}' needs kbtool's `sentence-transformers` extra. Install it.") from error
        try:
            self._model = SentenceTransformer(name)
        except Exception as error:  # it passes on the errors of several libraries
            reason = str(error).partition("\n")[0]
            raise KbError(f"Cannot load the model '{name}': {reason} Check its name, or leave --model out.") from error

    def embed(self, texts: Sequence[str]) -> Vectors:
        vectors = self._model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)


def load_embedder(model: str | None) -> Embedder:
    return OnnxEmbedder() if model in (None, DEFAULT_MODEL) else SentenceTransformerEmbedder(str(model))


class Model(NamedTuple):
    """A loaded embedder, with what tells its vectors from those of other models."""

    embedder: Embedder
    fingerprint: str
    """Of what it computes. A name would not do: members keep one model in different folders, or two under one name."""
    dimensions: int


def load_model(name: str | None) -> Model:
    embedder = load_embedder(name)
    (sample,) = embedder.embed([_SAMPLE])
    rounded = [round(each / _SAMPLE_STEP) for each in sample.tolist()]
    return Model(embedder, digest([str(rounded)]), len(sample))
