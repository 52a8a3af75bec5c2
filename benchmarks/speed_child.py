"""What speed.py runs in a process of its own: `[--stand-in] index | python | mcp | KBTOOL_ARGUMENTS…`."""

import asyncio
import json
import os
import sys
import time
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from kbtool import Wiki
from kbtool.cli import main

QUESTIONS = Path(__file__).resolve().parents[1] / "wiki/questions.yaml"
FIRST = "loads the model and the index"
DIMENSIONS = 384


def use_stand_in() -> None:
    """A text's vector becomes the sum of a random vector a word. The model is still loaded, and all else is real."""
    import numpy as np

    from kbtool.search.embedders import OnnxEmbedder, Vectors

    @cache
    def of_word(word: str) -> Vectors:
        return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(DIMENSIONS, np.float32)

    def embed(self: OnnxEmbedder, texts: Sequence[str]) -> Vectors:
        sums = np.stack([np.sum([of_word(word) for word in text.lower().split()], axis=0) for text in texts])
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)

    OnnxEmbedder.embed = embed  # type: ignore[method-assign]


def questions() -> list[dict[str, Any]]:
    import yaml

    asked = yaml.safe_load(QUESTIONS.read_text(encoding="utf-8"))["questions"]
    return [{"text": each["query"], "arch": each.get("arch")} for each in asked]


def python_ms() -> list[float]:
    wiki, times = Wiki.open(), []
    wiki.query(FIRST)
    for question in questions():
        start = time.perf_counter()
        wiki.query(**question)
        times.append(1000 * (time.perf_counter() - start))
    return times


async def mcp_ms() -> list[float]:
    from mcp import Client, StdioServerParameters

    server = StdioServerParameters(command=sys.executable, args=["-m", "kbtool", "mcp"], env=dict(os.environ))
    times = []
    async with Client(server) as client:
        for question in ({"text": FIRST}, *questions()):
            start = time.perf_counter()
            if (result := await client.call_tool("query", question)).is_error:
                sys.exit(str(result.content))
            times.append(1000 * (time.perf_counter() - start))
    return times[1:]


if __name__ == "__main__":
    if sys.argv[1] == "--stand-in":
        del sys.argv[1]
        use_stand_in()
    if sys.argv[1] == "index":
        Wiki.open().refresh_index()
    elif sys.argv[1] in ("python", "mcp"):
        print(json.dumps(python_ms() if sys.argv[1] == "python" else asyncio.run(mcp_ms())))
    else:
        main()
