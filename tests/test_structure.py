"""Rules of the source that import-linter does not hold, and what the light commands load."""

import graphlib
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from tests.little_wiki import LittleWiki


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
