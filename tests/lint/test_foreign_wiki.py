"""A wiki in the KernelWiki family's forms lints and answers as it is."""

import pytest

from kbtool import KbError, Wiki
from kbtool.lint.run import lint
from tests.command_line import kbtool

PAGES = {
    "README.md": "# Notes\n[pages](tiles/) [part](tiles.md#rows--columns)\n",
    "sources/guide.md": "---\nid: doc-guide\nurl: https://example.org/guide\nconfidence: verified\n---\nA guide.\n",
    "tiles.md": """\
---
id: technique-tiles
type: technique
confidence: source-reported
sources: [doc-guide]
symptoms: [register-pressure, cold-tiles]
architectures: [sm100, gfx942]
measured_on: {gpu: B200}
related: [traps-p2]
---
# Tiles
## Rows & columns
A template writes {{ tile.rows }}.
""",
    "tiles/pitfalls.md": """\
---
id: traps
evidence_level: measured
measured_on: H200-SXM
requires_sm: '>=3.0'
architectures: [sm90, sm90a]
---
# Traps
## P1: Big tiles
**Symptom**: register spills. **Cause**: size. **Fix**: shrink.
```text
## P9: not a heading
```
## P2. Odd tiles
**Problem**: bank conflicts. **Root cause**: stride. **Mitigation**: pad.
## Pitfall 3: Late tiles
**Trigger**: a zeppelin.
## 4. Lost tiles
Plain prose.
""",
}


@pytest.fixture
def root(tmp_path):
    for name, text in PAGES.items():
        (tmp_path / "theirs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "theirs" / name).write_text(text)
    return tmp_path / "theirs"


def test_only_the_measurement_draws_a_warning(root):
    assert [(each.line, each.rule, each.severity) for each in lint(root)] == [(3, "measured-without-claim", "warning")]
    assert kbtool("lint", "--wiki", root).status == 0


def test_every_heading_form_gives_a_pitfall_and_none_is_shown_as_measured(root):
    hits = Wiki.open(root).query(arch="a100", type="pitfall", limit=20)
    assert [(hit.id, hit.title, hit.evidence_level) for hit in hits] == [
        (f"traps-p{number}", f"{word} tiles", "anecdotal")
        for number, word in enumerate(["Big", "Odd", "Late", "Lost"], 1)
    ]
    assert "shrink" in hits[0].text
    assert "stride" not in hits[0].text
    assert [hit.bottlenecks for hit in hits[:2]] == [["register-spills"], ["bank-conflicts"]]


def test_their_types_and_words_are_filters(root):
    wiki = Wiki.open(root, model="none")
    [hit] = wiki.query(type="technique", bottleneck="cold-tiles", arch="b200")
    assert (hit.title, hit.evidence_level, hit.bottlenecks) == ("Tiles", "spec", ["register-spills", "cold-tiles"])
    assert "{{ tile.rows }}" in hit.text
    assert wiki.query(type="technique", arch="h200") == []
    assert wiki.query("zeppelin")[0].id == "traps-p3"


def test_asking_for_the_page_of_many_names_its_pitfalls(root):
    with pytest.raises(KbError, match="traps-p1 to traps-p4"):
        Wiki.open(root).show("traps")


def test_what_we_cannot_verify_is_a_warning(root):
    (root / "odd.md").write_text("---\narchitectures: warp9\nconfidence: verified\nsources: [doc-gone]\n---\n[a](b.md)")
    found = [(each.line, each.rule, each.severity) for each in lint(root, only=[root / "odd.md"])]
    assert found == [(2, "schema", "warning"), (3, "spec-without-source", "warning"), (6, "broken-link", "warning")]


def test_one_bad_page_is_an_error_and_leaves_the_rest_up(root):
    (root / "bad.md").write_text("---\ntitle: [\n---\n")
    assert [each.rule for each in lint(root) if each.severity == "error"] == ["yaml-syntax"]
    assert Wiki.open(root).show("traps-p4").title == "Lost tiles"


def test_a_repeated_number_would_hide_a_pitfall(root):
    (root / "tiles/pitfalls.md").write_text("## P1: One\na\n## P1: Two\nb\n")
    assert (3, "duplicate-id") in [(each.line, each.rule) for each in lint(root)]
