import json
import shutil

import pytest

from kbtool import KbError, Wiki
from kbtool.compiled.cache import load_catalog, wiki_cache
from kbtool.compiled.reader import WikiReader
from kbtool.evidence.records_folder import user_results
from tests.command_line import kbtool
from tests.little_wiki import A100, H100, KERNELS, PAGE, RECORD, SPEC, VOCABULARY


def shown(wiki, arch=None):
    return Wiki.open(wiki.root).show("narrow", arch)


@pytest.mark.parametrize(
    ("asked", "gain", "card"),
    [
        (None, "2×", "H200"),
        ("h100", "3×", "H100"),
        ("hopper", "2×", "H200"),
        ("H20", "2×", "H200"),
        ("8.0", "4×", "A100"),
        ("RTX 4090", "2×", "H200"),
    ],
)
def test_values_come_from_the_card_asked_for_else_the_h200(wiki, asked, gain, card):
    wiki.measure(300, on=H100)
    wiki.measure(400, on=A100)
    text = shown(wiki, asked).text
    assert f"run {gain} as fast" in text
    assert text.splitlines()[-1].startswith(f"Measured on NVIDIA {card}")
    assert text.endswith("`kbtool probe copy`.")


def test_a_pinned_value_ignores_the_card_asked_for(wiki):
    wiki.measure(300, on=H100)
    wiki.edit(PAGE, "{{ copy.gain }}", "{{copy.gain@H100}} or {{ copy.gain }}")
    assert "run 3× or 2× as fast" in shown(wiki, "h200").text


def test_code_is_never_filled_in(wiki):
    code = "`{{ copy.gain }}`\n\n```\n{{ copy.gain }}\n```\n\n    {{ copy.gain }}\n"
    wiki.edit(PAGE, "Count the loads.", code)
    assert code in shown(wiki).text


def test_a_stale_record_gives_neither_values_nor_the_level(wiki):
    assert shown(wiki).evidence_level == "measured"
    wiki.edit(KERNELS, "x[i]", "-x[i]")
    assert shown(wiki).evidence_level == "anecdotal"
    assert "run [not measured] as fast" in shown(wiki).text


def test_the_users_record_is_shown_and_is_not_linted(wiki):
    opened = Wiki.open(wiki.root)
    wiki.measure(50, into=user_results("copy"))
    for hit in (opened.show("narrow"), opened.query(bottleneck="memory")[0]):
        assert ("run 0.500× as fast" in hit.text, hit.evidence_level) == (True, "anecdotal")
    assert wiki.lint() == []


def test_the_users_record_cannot_satisfy_lint(wiki):
    (wiki.folder / RECORD).unlink()
    wiki.measure(into=user_results("copy"))
    assert shown(wiki).evidence_level == "measured"
    assert [rule for _, _, rule in wiki.places()] == ["measured-without-claim", "unknown-value"]


def test_an_open_wiki_sees_every_kind_of_edit(wiki):
    opened = Wiki.open(wiki.root)
    wiki.edit(PAGE, "Narrow loads", "Thin loads")
    assert opened.show("narrow").title == "Thin loads"
    wiki.edit(SPEC, "unit: ×", "unit: times, decimals: 1")
    assert "run 2.0 times as fast" in opened.show("narrow").text
    wiki.edit(VOCABULARY, "narrow-access: [scalar-loads]", "thin: [narrow-access]")
    assert opened.show("narrow").bottlenecks == ["thin"]
    (wiki.folder / PAGE).rename(wiki.root / "moved.md")
    assert [hit.id for hit in opened.query()] == ["moved"]


def test_only_changed_pages_are_read_again(wiki, monkeypatch):
    load_catalog(wiki.root)
    read, page = [], WikiReader.page
    monkeypatch.setattr(WikiReader, "page", lambda reader, path: read.append(path.name) or page(reader, path))
    wiki.write("wiki/new.md", "# New")
    assert len(load_catalog(wiki.root).entries) == 2
    assert read == ["new.md"]


def test_an_edited_probe_costs_only_the_pages_that_name_it(wiki, monkeypatch):
    wiki.write("wiki/other.md", "# Other")
    load_catalog(wiki.root)
    read, page = [], WikiReader.page
    monkeypatch.setattr(WikiReader, "page", lambda reader, path: read.append(path.name) or page(reader, path))
    wiki.measure(90)
    assert (shown(wiki).evidence_level, read) == ("anecdotal", ["narrow.md"])
    shutil.rmtree(wiki.folder / "probes")
    assert load_catalog(wiki.root).runs == {}


def test_a_cache_that_is_damaged_and_still_json_is_not_believed(wiki):
    expected, path = shown(wiki), wiki_cache(wiki.root) / "catalog.json"
    path.write_text(path.read_text().replace('"title"', '"titlf"'))
    assert shown(wiki) == expected


def test_a_damaged_or_unwritable_cache_changes_nothing(wiki, monkeypatch):
    expected = shown(wiki)
    (wiki_cache(wiki.root) / "catalog.json").write_text('{"shared')
    assert shown(wiki) == expected
    monkeypatch.setenv("KBTOOL_CACHE", str(wiki.folder / PAGE))
    assert shown(wiki) == expected


def test_a_mistyped_card_is_refused_on_a_page_without_values(wiki):
    wiki.edit(PAGE, "{{ copy.gain }}", "twice")
    with pytest.raises(KbError, match="Did you mean 'hopper'"):
        shown(wiki, "hoper")


def test_show_command(wiki):
    wiki.edit(PAGE, "title:", "requires_sm: '>=8.0'\nsources: {title: Guide, header: a.h}\ntitle:")
    wiki.edit(PAGE, "The copy", "\x1b[2JThe copy")
    out = kbtool("show", "NARROW", "--wiki", wiki.root).out
    assert out.startswith("# Narrow loads\nnarrow · pitfall · measured · >=8.0 · narrow-access\n")
    assert out.endswith("Source: Guide (a.h)\n")
    assert "\x1b" not in out
    assert json.loads(kbtool("show", "narrow", "--wiki", wiki.root, "--json").out) == {"hits": [dict(shown(wiki))]}
    ran = kbtool("show", "narow", "--wiki", wiki.root)
    assert ran == (2, "", "error: There is no page 'narow'. Did you mean 'narrow'?\n")
