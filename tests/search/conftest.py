"""A small wiki to search, through real Chroma and the real model."""

import os
import subprocess
import sys

import pytest
import yaml

from kbtool import Wiki

VOCABULARY = """
bottlenecks:
  memory: {aliases: [memory-bound], children: {register-spills: []}}
  compute: {}
  build: {}
"""
PAGES = {
    "spills": {
        "title": "A register cap makes the kernel spill",
        "bottlenecks": ["register-spills"],
        "asked_as": ["the kernel got slower after I added launch bounds"],
        "body": "Values that no longer fit in registers go to local memory.",
    },
    "strides": {
        "title": "Uncoalesced loads waste bandwidth",
        "bottlenecks": ["memory"],
        "evidence_level": "spec",
        "asked_as": ["each thread walks its own row and memory throughput is poor"],
        "body": "Neighbouring lanes read addresses that lie far apart.",
    },
    "doubles": {
        "title": "Double literals put float code on the FP64 units",
        "bottlenecks": ["compute"],
        "asked_as": ["single precision arithmetic is very slow on a gaming card"],
        "body": "A constant without its suffix widens the whole expression.",
    },
    "tensor-maps": {
        "title": "A tensor map needs aligned strides",
        "bottlenecks": ["memory"],
        "requires_sm": ">=9.0",
        "body": "TMA copies refuse a pitch that is no multiple of 16 bytes, in cuTensorMapEncodeTiled.",
    },
    "resources": {
        "title": "The block needs more registers than an SM has",
        "bottlenecks": ["build"],
        "errors": ["too many resources requested for launch"],
        "body": "Make the block smaller. Ask cudaMallocAsync for nothing.",
    },
    "cudaMalloc": {"type": "api-definition", "title": "cudaMalloc", "func_name": "cudaMalloc", "body": "Allocates."},
    "cudaMallocAsync": {
        "type": "api-definition",
        "title": "cudaMallocAsync",
        "func_name": "cudaMallocAsync",
        "body": "Allocates from a pool, in stream order, unlike cudaMalloc.",
    },
}


class Folder:
    def __init__(self, root):
        self.root = root
        self.embedded = []
        """How many passages each refresh of `open()`'s wikis embedded."""
        root.mkdir()
        (root / "vocabulary.yaml").write_text(VOCABULARY)
        for id, page in PAGES.items():
            self.write(id, **page)

    def write(self, id, body, **meta):
        front = yaml.safe_dump({"type": "pitfall", "evidence_level": "inferred"} | meta)
        path = self.root / f"{id}.md"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"---\n{front}---\n## Symptom\n\n{body}\n", encoding="utf-8")

    def open(self, **options):
        def note(step, done, total):
            if done == 0:
                self.embedded.append(total)

        return Wiki.open(self.root, progress=note, **options)

    def start(self, *arguments, python=(), env=None):
        command = [sys.executable, *python, "-m", "kbtool", *arguments, "--wiki", str(self.root)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, env=os.environ | (env or {}), text=True, **pipes)

    def run(self, *arguments, stdin="", **options):
        with self.start(*arguments, **options) as process:
            output = process.communicate(stdin)
        return subprocess.CompletedProcess(arguments, process.returncode, *output)


@pytest.fixture(autouse=True, scope="session")
def no_team_server():
    """No test asks the user's own server, or sends their token."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("KBTOOL_CHROMA_URL", "KBTOOL_CHROMA_TOKEN"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "wiki")


@pytest.fixture
def member(tmp_path, monkeypatch):
    """Makes another person's checkout, and switches to their empty cache."""

    def make(name):
        monkeypatch.setenv("KBTOOL_CACHE", str(tmp_path / f"{name}-cache"))
        return Folder(tmp_path / name)

    return make


@pytest.fixture(scope="module")
def wiki(tmp_path_factory):
    """For tests that change nothing."""
    home = tmp_path_factory.mktemp("shared-wiki")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("KBTOOL_CACHE", "KBTOOL_DATA"):
            patch.setenv(name, str(home / name))
        patch.delenv("KBTOOL_MODEL", raising=False)
        opened = Folder(home / "wiki").open()
        opened.refresh_index()
    return opened
