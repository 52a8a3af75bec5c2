"""Which part of kbtool may import which, and what the light commands load."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import kbtool
from tests.little_wiki import LittleWiki

PACKAGE = Path(kbtool.__file__).parent
LAYERS = """errors wording progress decoding files documents expressions hardware metrics toolchain spec pages evidence
    compiled gpu profiles probing search wiki lint publish authoring cli""".split()


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = ["kbtool", *path.relative_to(PACKAGE).parts[: -node.level]] if node.level else []
            yield from ([*above, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """The layer, file and dotted name of every import, also of those inside functions."""
    files = [(path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path) for path in PACKAGE.rglob("*.py")]
    return [(layer, path.name, name) for layer, path in files if layer != "bundled" for name in imported(path)]


def test_every_part_has_its_place(imports):
    assert {layer for layer, _, _ in imports} - {"__init__", "__main__"} <= set(LAYERS)


def test_a_layer_imports_only_those_before_it(imports):
    homes = {"KbError": "errors", "occupancy": "hardware", "Wiki": "wiki"}
    ours = [
        (layer, file, homes.get(name[1], name[1]))
        for layer, file, name in imports
        if name[0] == "kbtool" and layer in LAYERS and name[1:]
    ]
    assert len(ours) > 100
    assert [each for each in ours if each[2] not in LAYERS[: LAYERS.index(each[0]) + 1]] == []


def test_only_gpu_and_toolchain_import_cuda(imports):
    assert {layer for layer, _, name in imports if name[0] == "cuda"} == {"gpu", "toolchain"}


def test_kbtool_never_imports_kbagent(imports):
    assert [each for each in imports if each[2][0] == "kbagent"] == []


def loaded_by(command, folder):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from kbtool.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *command], cwd=folder, capture_output=True, text=True, check=True
    )
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "kbtool.cli" in loaded
    return loaded


@pytest.mark.parametrize("command", ["lint", "probe --list", "show narrow", "query --bottleneck memory"])
def test_light_commands_load_nothing_heavy(tmp_path, command):
    LittleWiki(tmp_path)
    assert not loaded_by(command.split(), tmp_path) & {"chromadb", "mkdocs", "onnxruntime", "torch", "cuda.core"}


def test_diagnose_loads_no_parser_once_the_wiki_is_compiled(tmp_path):
    LittleWiki(tmp_path)
    command = ["diagnose", Path(__file__).parent / "profiles/fixtures/details.txt"]
    loaded_by(command, tmp_path)
    assert not loaded_by(command, tmp_path) & {"bs4", "yaml", "markdown_it"}
