"""Rules of the source that import-linter does not hold, and what the light commands load."""

import ast
import graphlib
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import grimp
import pytest

from tests.little_wiki import LittleWiki

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def modules():
    paths = [*ROOT.glob("kbtool/**/*.py"), *ROOT.glob("agent/kbagent/**/*.py")]
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes()) for path in sorted(paths)}


@pytest.fixture(scope="module")
def classes(modules):
    return [(path, node) for path, tree in modules.items() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]


def test_every_module_has_a_docstring(modules):
    assert [path for path, tree in modules.items() if not ast.get_docstring(tree)] == []


def test_every_public_class_has_a_docstring(classes):
    assert [
        f"{path}: {node.name}" for path, node in classes if node.name[0] != "_" and not ast.get_docstring(node)
    ] == []


def test_no_class_name_is_defined_twice(classes):
    homes = defaultdict(list)
    for path, node in classes:
        homes[node.name].append(path)
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_no_module_is_in_an_import_cycle():
    """import-linter compares siblings, so it misses a module that imports its own package."""
    graph = grimp.build_graph("kbtool", "kbagent", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()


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
