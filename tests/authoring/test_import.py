import html
import json
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kbtool import Wiki
from kbtool.authoring.importing.text import inline, prose
from kbtool.pages.markdown import outline
from kbtool.pages.page import VALUE_REFERENCE
from tests.command_line import kbtool

PATTERNS = """\
# Lessons of our softmax work
owner: kernel team
constraints:
  - id: mask_the_tail
    name: Mask the last block
    severity: critical
    description: |
      The last block reads past the row.
      ```python
      tl.load(..., mask=
      ```
patterns:
  - id: keep_float32
    name: Keep float64 out of {{ row.sum }} µ
    evidence_level: measured
    description: Write <script>alert(1)</script> as {{ a.b }}, see [this](gone.md) # and ticket 39
    rationale: |
      ## Measured
      It took 12 ms.
    pattern_before: acc = tl.zeros(..., tl.float64)
    pattern_after: acc = tl.zeros(..., tl.float32)
    expected_speedup: 1.10
    applies_to: softmax
    odd_field: {deep: [off, 010]}
  - id: ../../keep float32
    name: Wide GRF mode
  - id: index
    description: No name.
"""
FLOAT32 = Path("wiki/imported/ours/keep-float32.md")


@pytest.fixture
def file(project):
    (path := project.parent / "theirs/kb/ours.yaml").parent.mkdir(parents=True)
    path.write_text(PATTERNS, encoding="utf-8")
    return path


def imported(*arguments):
    ran = kbtool("import", *arguments, "--json")
    assert ran.status == 0, ran.err
    return json.loads(ran.out)


def hits(**filters):
    found = Wiki.open().query(limit=99, **filters)
    return {hit.id.removeprefix("imported."): hit for hit in found if hit.id.startswith("imported.")}


def test_pages_lint_and_build_and_their_text_stays_text(file):
    imported(file)
    assert kbtool("lint", "--compile", "wiki/imported").out == "0 errors, 0 warnings\n"
    assert kbtool("build", "--strict", "--no-index").status == 0
    page = next(Path("site/public").rglob("*keep-float32/index.html")).read_text(encoding="utf-8")
    assert "<script>alert" not in page
    assert "as {{ a.b }}, see [this](gone.md)" in html.unescape(page)


def test_nothing_is_dropped_and_nothing_is_measured(file):
    imported(file)
    found = hits()
    assert {id: hit.type for id, hit in found.items()} == {
        "ours": "skill",
        "ours.mask-the-tail": "pitfall",
        "ours.keep-float32": "skill",
        "ours.keep-float32-2": "skill",
        "ours.index-2": "skill",
    }
    assert {hit.evidence_level for hit in found.values()} == {"anecdotal"}
    for kept in ("1.10", "off", "010", "and ticket 39", "odd field", "row.sum", "tl.float64", "12 ms", "ours.yaml"):
        assert kept in found["ours.keep-float32"].text
    assert "Lessons of our softmax work" in found["ours"].text
    assert "kernel team" in found["ours"].text
    assert list(hits(bottleneck="fp64")) == ["ours.keep-float32"]


def test_intel_patterns_answer_for_no_nvidia_card_unless_told(file):
    imported(file)
    assert set(hits()) - set(hits(arch="h200")) == {"ours.keep-float32-2"}
    assert hits()["ours.keep-float32-2"].title == "Wide GRF mode (Intel XPU)"
    file.write_text(f"# For Intel XPU\n{PATTERNS}", encoding="utf-8")
    imported(file, "--into", "imported/xpu")
    imported(file, "--into", "imported/tried", "--arch", "sm90")
    assert {id.partition(".")[0] for id in hits(arch="h200")} == {"ours", "tried"}


def test_source_credit_and_licence_come_from_the_checkout(file):
    theirs = file.parents[1]
    (theirs / "LICENSE").write_text("Their terms.")
    git = ["git", "-C", theirs, "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
    for step in ("init", "remote add origin https://me:secret@github.com/some/kb.git", "add .", "commit -m a"):
        subprocess.run([*git, *step.split()], check=True, capture_output=True)
    imported(theirs / "kb")
    text = FLOAT32.read_text(encoding="utf-8")
    assert re.search(r'"https://github.com/some/kb/blob/\w{40,}/kb/ours.yaml"', text)
    assert "Credit: some/kb." in text
    assert FLOAT32.with_name("LICENSE.txt").read_text() == "Their terms."


def test_importing_again_keeps_edited_and_moved_pages(file):
    imported(file)
    FLOAT32.write_text(edited := FLOAT32.read_text(encoding="utf-8") + "Ours.\n", encoding="utf-8")
    FLOAT32.with_name("mask-the-tail.md").rename("wiki/moved.md")
    file.write_text(f"{PATTERNS}  - id: later\n", encoding="utf-8")
    again = imported(file)
    assert (again["created"], again["kept"]) == (["wiki/imported/ours/later.md"], [FLOAT32.as_posix()])
    assert "wiki/moved.md" in again["unchanged"]
    assert FLOAT32.read_text(encoding="utf-8") == edited


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_people_save_them_read_the_same(file, encoding):
    imported(file)
    file.write_text(PATTERNS, encoding=encoding, newline="\r\n")
    assert len(imported(file)["unchanged"]) == 5


@pytest.mark.parametrize(
    "text",
    [
        "# a list\n- {id: one, rationale: Because.}\n",
        "Patterns:\n  ID: one\n  Rationale: Because.\n",
        "patterns:\n  one: {rationale: Because.}\n",
        "id: one\nrationale: Because.\n",
        "shared: &shared {why: Because.}\npatterns: [{<<: *shared, id: one}]\n",
    ],
)
def test_other_shapes(file, text):
    file.write_text(text)
    imported(file)
    assert "## Why\n\nBecause." in hits()["ours.one"].text


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ("patterns: [", "", "Broken YAML"),
        ("patterns:\n- id: a\n  name: b\n  name: c\n", "", "bad.yaml:4: 'name' is already set"),
        ("", "", "holds no patterns"),
        ("gpu: h200\n", "", "holds no patterns"),
        ("patterns: &a [*a]\n", "", "expands"),
        (PATTERNS, "--into ../out", "no place inside the wiki"),
        (PATTERNS, "--arch voodoo", "Unknown architecture"),
        (PATTERNS, "--source javascript:1", "no web address"),
    ],
)
def test_bad_input_imports_nothing(file, text, options, said):
    (bad := file.with_name("bad.yaml")).write_text(text, encoding="utf-8")
    ran = kbtool("import", file, bad, *options.split())
    assert (ran.status, said in ran.err, Path("wiki/imported").exists()) == (2, True, False)


PIECES = [*"`*_\\[]()<>{}#-=|&~!:.1a \n\r\t", "{{ a.b }}", "```", "<b>", "&amp;", "](a)", "\n    ", "\n- ", "\n\n"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(TEXTS)
def test_no_text_becomes_markup(text):
    markdown = f"{prose(text)}\n\n## End"
    found = outline(markdown)
    assert ([each.text for each in found.headings], found.links) == (["End"], [])
    assert not VALUE_REFERENCE.search(found.prose)
    assert set(re.findall(r"<(\w+)", PARSER.render(markdown))) <= {"p", "ul", "ol", "li", "pre", "code", "h2"}
    [_, line, _] = PARSER.parse(inline(f"{text} end"))
    shown = "".join(each.content for each in line.children)
    assert re.sub(r"[\s`]", "", shown) == re.sub(r"[\s`]", "", f"{text} end")
