import json
from pathlib import Path

import pytest

from kbtool.pages.schema import SECTIONS
from tests.command_line import kbtool

NAMES = {
    "pitfall": ("wiki\\memory\\Bank conflicts in tiles.md", "wiki/memory/Bank-conflicts-in-tiles.md"),
    "skill": ("memory/tiling", "wiki/memory/tiling/index.md"),
    "pattern": ("Spills", "wiki/patterns/register-spills.md"),
    "api-definition": ("nvcuda::wmma::mma_sync", "wiki/apis/mma_sync.md"),
    "hardware": ("H200", "wiki/hardware/sm90.md"),
}


def test_every_type_of_page_lints_as_drafted(project):
    for kind in SECTIONS:
        name, path = NAMES[kind]
        assert json.loads(kbtool("new", kind, name, "--json").out) == {"created": [path]}
        assert "TODO" in Path(path).read_text()
    assert kbtool("lint").out == "0 errors, 0 warnings\n"
    assert "bottlenecks: [bank-conflicts]  # TODO" in Path(NAMES["pitfall"][1]).read_text()
    assert '"nvcuda::wmma::mma_sync"' in Path(NAMES["api-definition"][1]).read_text()


def test_a_title_stays_text(project):
    kbtool("new", "pitfall", "123", "--title", 'error: "@id@" # µs', "--bottleneck", "Spills")
    [hit] = json.loads(kbtool("query", "--bottleneck", "register-spills", "--json").out)["hits"]
    assert (hit["id"], hit["title"]) == ("123", 'error: "@id@" # µs')


def test_a_drafted_probe_compiles(project):
    kbtool("new", "probe", "wide-loads", "--title", "Loads: wide")
    assert "TODO" in Path("probes/wide-loads/kernels.cu").read_text()
    assert "Loads: wide" in kbtool("probe", "--list").out
    assert kbtool("lint", "--compile", "probes/wide-loads").out == "0 errors, 0 warnings\n"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("pitfall ../outside", "no place inside the wiki"),
        ("pitfall /outside", "no place inside the wiki"),
        (f"pitfall {'x' * 300}", "no place inside the wiki"),
        ("pitfall linked/page", "outside"),
        ("skill other/Example-Strided-Access", "is taken by wiki/examples/"),
        ("pitfall a --bottleneck spils", "Did you mean 'spills'"),
        ("hardware voodoo", "Unknown architecture"),
        ("probe example-stride", "already there"),
        ("probe a.b", "could not refer"),
        ("probe ../outside", "could not refer"),
    ],
)
def test_a_bad_name_writes_nothing(project, arguments, said):
    Path("wiki/linked").symlink_to(project / "site")
    before = set(project.parent.rglob("*"))
    ran = kbtool("new", *arguments.split())
    assert (ran.status, said in ran.err) == (2, True)
    assert set(project.parent.rglob("*")) == before


def test_with_no_wiki_it_points_to_init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "kbtool init" in kbtool("new", "pitfall", "a").err
