"""A whole KernelWiki checkout, named by its root or by its wiki folder."""

import json
from pathlib import Path

import pytest

from tests.command_line import kbtool

RUNS = "open(__file__ + '.ran', 'w')\n"
FILES = {
    "README.md": "---\n[ not a page",
    "queries/by-repo.md": "[generated](gone.md)",
    "mkdocs.yml": "hooks: [hook.py]\n",
    "hook.py": RUNS,
    "artifacts/gemm.cu": "",
    "sources/blogs/one.md": "---\nid: blog-one\ntitle: A blog\nurl: https://example.org/one\n---\nText.",
    "wiki/kernels/gemm.md": """\
---
id: kernel-gemm
type: kernel
confidence: verified
architectures: [sm100]
sources: [blog-one]
---
See [the code](../../artifacts/gemm.cu) and [waves](waves.md#lanes--rows).

--8<-- "hook.py"
""",
    "wiki/kernels/waves.md": """\
---
id: waves
type: wiki-hardware
evidence_level: measured
architectures: [CDNA3, gfx942]
---
## Lanes & rows
""",
}


@pytest.fixture
def checkout(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "theirs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "theirs" / name).write_text(text)
    return tmp_path / "theirs"


@pytest.mark.parametrize("named", [".", "wiki"])
def test_it_lints_answers_and_builds_and_is_left_as_it_was(checkout, named, monkeypatch):
    def ran(*command):
        done = kbtool(*command, "--wiki", named, "--json")
        assert done.status == 0, done
        return json.loads(done.out)

    monkeypatch.chdir(checkout)
    before = set(checkout.parent.rglob("*"))
    assert [each["rule"] for each in ran("lint")["problems"]] == ["measured-without-claim"]
    hits = {hit["id"]: hit["evidence_level"] for hit in ran("query")["hits"]}
    assert hits == {"kernel-gemm": "spec", "waves": "anecdotal"} | ({"blog-one": "anecdotal"} if named == "." else {})
    assert "waves" not in [hit["id"] for hit in ran("query", "--arch", "b200")["hits"]]
    theirs = [hit["id"] for hit in ran("query", "--arch", "CDNA3")["hits"]]
    assert "waves" in theirs and "kernel-gemm" not in theirs
    assert "cdna3, gfx942\nFrom another wiki" in kbtool("show", "waves", "--wiki", named).out

    site = Path(ran("build", "--no-index")["site"]["folder"])
    assert set(checkout.parent.rglob("*")) == before
    page, agents = (site / "wiki/kernels/gemm/index.html").read_text(), (site / "llms.txt").read_text()
    assert 'href="../waves/#lanes-rows"' in page
    assert ("__file__" in page, "measured none" in page) == (False, True)
    assert ("A blog" if named == "." else "blog-one") in page
    assert "(wiki/kernels/waves.md): unverified; cdna3, gfx942" in agents
    assert f"{len(hits)} pages" in (site / "index.html").read_text()
    assert not [file for file in site.rglob("*.html") if "kb-measured" in file.read_text()]


def test_a_misnamed_vocabulary_is_pointed_out(checkout):
    (checkout / "wiki/Vocabulary.yml").write_text("extends: bundled")
    assert "Name it vocabulary.yaml" in kbtool("lint", "--wiki", checkout / "wiki").out
