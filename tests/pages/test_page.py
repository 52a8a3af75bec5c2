import time
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kbtool import Wiki
from kbtool.compiled.cache import load_catalog
from kbtool.documents import parse_yaml
from kbtool.pages.folder import find_wiki
from kbtool.pages.markdown import outline
from kbtool.pages.page import read_page
from kbtool.pages.schema import Frontmatter, read_vocabulary
from tests.little_wiki import FILES, PAGE, VOCABULARY

CLEAN = FILES[PAGE].replace("title:", "sources: [{title: A, url: 'https://example.org'}]\ntitle:")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"\n\n{CLEAN}",
        CLEAN.replace("---\n", "--- \n"),
        CLEAN.replace("evidence_level: measured", "Evidence-Level: Measured").replace("pitfall", "PITFALL"),
        CLEAN.replace("{title: A, url:", "{Title: A, URL:"),
        CLEAN.replace("[", "").replace("]", ""),
    ],
    ids=["bom-crlf", "utf-16", "blank-lines", "trailing-space", "case", "nested-case", "lone-values"],
)
def test_a_page_reads_the_same_however_it_was_saved(wiki, saved):
    def read(text):
        wiki.write(PAGE, text)
        page = read_page(wiki.folder / PAGE, wiki.root, strict=True)
        return page.meta, page.body, page.document.problems

    assert read(saved) == read(CLEAN)


def test_a_whole_page_in_capitals_reads_the_same(wiki):
    wiki.edit(PAGE, "title:", "remedies: [unroll, fast-math]\narchitectures: [sm90]\ntitle:")
    [clean] = load_catalog(wiki.root).entries
    for word in ("Symptom", "Fix", "narrow-access", "sm90", "remedies", "claims"):
        wiki.edit(PAGE, word, word.upper())
    wiki.edit(PAGE, "[unroll, fast-math]", "Unroll, FAST_MATH")
    (wiki.folder / PAGE).rename(wiki.root / "memory/narrow.MD")
    [loud] = load_catalog(wiki.root).entries
    assert (wiki.lint(), loud.applies_to(90), loud.applies_to(80)) == ([], True, False)
    assert replace(loud, file=clean.file, sections=clean.sections, scope=clean.scope) == clean


def test_lines_are_those_of_the_file(wiki):
    wiki.write(PAGE, "\r\n---\r\n\r\nTitle: A\r\n---\r\n\r\n\r\n## Fix\r\n{{ a.b }}")
    page = read_page(wiki.folder / PAGE, wiki.root, strict=True)
    assert (page.document.line("title"), page.outline.headings[0].line) == (4, 8)
    assert page.line_at(page.value_references[0].start()) == 9


def test_numbered_steps_do_not_split_a_single_pitfall(wiki):
    wiki.edit(PAGE, "## Fix", "## 1. A step\nDo it.\n## Fix")
    assert "The copy is slow." in Wiki.open(wiki.root).show("narrow").text


def test_anchors():
    headings = outline("# `__ldg` & [co](a.md)\n## Fix\n## Fix\n## Fix\n## Other {#own}\n").headings
    assert [each.anchor for each in headings] == ["__ldg-co", "fix", "fix_1", "fix_2", "own"]
    assert headings[-1].text == "Other"


@pytest.mark.parametrize(
    ("body", "prose"),
    [
        ("a `b` c ``d ` e`` f", "a c f"),
        ("a `b\nc` d", "a d"),
        (r"a \` b `c` d", r"a \` b d"),
        ("- a `\n- b `c`", "- a ` - b"),
        ("|a|\n|-|\n|b `|\n|c `d`|", "|a| |-| |b `| |c |"),
        ("- a\n  ```\n  b\n  ```\n\nc\n\n    d\n\n~~~\ne", "- a c"),
    ],
)
def test_code_is_blanked_in_place(body, prose):
    found = outline(body).prose
    assert (" ".join(found.split()), len(found)) == (prose, len(body))


def test_the_vocabulary_takes_other_case_plain_lists_and_lone_values():
    document = parse_yaml("Bottlenecks:\n  Memory:\n    Aliases: Slow RAM\n    children: [a_b]\noperators: [scan]", "")
    vocabulary = read_vocabulary(document)
    assert document.problems == []
    assert vocabulary.with_children(vocabulary.require("bottlenecks", "slow_ram")) == {"memory", "a-b"}
    assert vocabulary.canonical("operators") == ["scan"]


def test_which_wiki_is_found(wiki, monkeypatch):
    monkeypatch.chdir(wiki.folder)
    assert find_wiki(None) == find_wiki(".") == wiki.root != find_wiki("bundled")
    monkeypatch.setenv("KBTOOL_WIKI", "wiki/memory")
    assert (find_wiki(None), find_wiki("wiki")) == (wiki.root / "memory", wiki.root)
    monkeypatch.delenv("KBTOOL_WIKI")
    monkeypatch.chdir("probes")
    assert find_wiki(None) == find_wiki("bundled")


@pytest.mark.parametrize(
    "body",
    ["## a\n" * 8000, "{{ copy.gain }} " * 20_000, "# " + "[" * 100_000, "# a" + " " * 100_000 + "b", "1," * 50_000],
    ids=["headings", "values", "brackets", "spaces", "digits"],
)
def test_repetitive_pages_take_no_quadratic_time(wiki, body):
    wiki.edit(PAGE, "Load more at once.", f"a\n{body}")
    started = time.process_time()
    assert wiki.lint() == []
    assert time.process_time() - started < 5


VALUES = st.sampled_from(
    "|a|1|1.5|true|~|2026-01-01|[]|[a, 1]|[[a]]|{a: b}|[{url: 1}]|{1: 2}|*x|&x a|'>=8'|sm90|pitfall|measured|spec|"
    "copy.wide_wins|{when: a, share: 1}|{probe: copy, slow: copy, fixed: 1}|!!binary YQ==|!!set {a}|.nan".split("|")
)
KEYS = st.sampled_from([*Frontmatter.model_fields, "confidence", "symptoms", "url", "kernel_types", "1", "~"])
PARTS = st.sampled_from(
    "\n|\n\n|## P1: a|## Measured|# |`|```|{{|}}|{{ copy.gain }}|"
    "@|[a](|)|#|%00|../|> |- |\t|---|3 ms|\ue000|<a|\0".split("|")
)


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(PARTS | st.text("abé× :[", max_size=5), max_size=20), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_any_body_reads_the_same_from_windows(wiki, parts, encoding):
    def read(text):
        wiki.write(PAGE, text)
        page = read_page(wiki.folder / PAGE, wiki.root, strict=True)
        assert len(page.outline.prose) == len(page.body)
        return page.meta, page.body, page.outline

    text = CLEAN + "".join(parts)
    assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text)


@settings(max_examples=120, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(KEYS, VALUES, max_size=5), st.lists(PARTS | st.text(max_size=3), max_size=25), st.booleans())
def test_any_page_is_linted_and_leaves_the_others_readable(wiki, keys, parts, strict):
    text = "---\n" + "".join(f"{key}: {value}\n" for key, value in keys.items()) + "---\n" + "".join(parts)
    wiki.write("wiki/odd.md", text)
    wiki.write(VOCABULARY, FILES[VOCABULARY])
    if not strict:
        (wiki.folder / VOCABULARY).unlink()
    last_line = text.count("\n") + text.count("\r") + 1
    assert all(1 <= each.line <= last_line for each in wiki.lint(only=[wiki.root / "odd.md"]))
    assert "Narrow loads" in [hit.title for hit in Wiki.open(wiki.root).query(limit=50)]
