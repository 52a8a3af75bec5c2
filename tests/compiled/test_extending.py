"""A team's wiki with `extends: bundled`. A little wiki stands in for the bundled one, so that tests can upgrade it."""

import pytest

from kbtool import Wiki
from kbtool.compiled.cache import load_catalog, wiki_cache
from kbtool.files import bundled_folder
from kbtool.pages import folder
from tests.command_line import kbtool
from tests.little_wiki import FILES, PAGE, SPEC, VOCABULARY, LittleWiki, Team, row

OURS = "wiki/ours.md"


@pytest.fixture
def bundled(tmp_path, monkeypatch):
    made = LittleWiki(tmp_path / "kbtool")
    monkeypatch.setattr(folder, "bundled_folder", lambda: made.folder)
    folder.bundled_wiki.cache_clear()
    yield made
    folder.bundled_wiki.cache_clear()


@pytest.fixture
def team(tmp_path, bundled):
    made = Team(tmp_path / "team")
    made.write(VOCABULARY, "extends: bundled\nbottlenecks:\n  memory:\n    children: [zeppelin]\n")
    page = FILES[PAGE].replace("Narrow loads", "Secret copy").replace("[narrow-access]", "[zeppelin, scalar-loads]")
    links = "[by id](bundled:narrow#fix) and [by path](memory/narrow.md#cause)"
    made.write(OURS, page.replace("claims:", "related: [narrow]\nclaims:").replace("Count the loads.", links))
    return made


def site(team):
    ran = kbtool("build", "--no-index", "--strict", "--wiki", team.root)
    assert ran.status == 0, ran.err
    return lambda address: (team.folder / "site/public" / address / "index.html").read_text()


def test_one_catalog_holds_both(team, bundled):
    assert team.lint() == []
    wiki = Wiki.open(team.root, model="none")
    hits = wiki.query(bottleneck="memory-bound")
    assert [(hit.id, hit.evidence_level, hit.path) for hit in hits] == [
        ("ours", "measured", str(team.folder / OURS)),
        ("narrow", "measured", str(bundled.folder / PAGE)),
    ]
    assert hits[0].bottlenecks == ["zeppelin", "narrow-access"]
    assert "run 2× as fast" in hits[0].text
    assert hits[0].text.endswith("`kbtool probe copy --wiki bundled`.")
    assert {hit.id for hit in wiki.query("the copy is slow")} == {"ours", "narrow"}
    bundled.measure(300)
    assert "run 3× as fast" in wiki.show("ours").text


@pytest.mark.parametrize("saved", ["\ufeffExtends: Bundled\r\n", "extends:\n  - 'bundled'  # all of it\n"])
def test_one_line_is_a_wiki(team, saved):
    (team.folder / OURS).unlink()
    team.write(VOCABULARY, saved)
    assert (team.lint(), [hit.id for hit in Wiki.open(team.root).query()]) == ([], ["narrow"])


def test_lint_reports_only_the_teams_files(team, bundled):
    bundled.edit(PAGE, "## Symptom", "## Signs")
    bundled.edit(SPEC, "claims:", "claims:\n  wrong: {says: No., expr: gain < 1, cards: [sm90]}")
    assert bundled.lint()
    team.edit(OURS, "[by id](bundled:narrow#fix)", "[a](bundled:narow) [b](bundled:narrow#fx)")
    assert team.places() == [(OURS, 14, "broken-anchor"), (OURS, 14, "broken-link")]
    assert team.lint()[1].message.endswith("Did you mean 'narrow'?")
    team.edit(VOCABULARY, "bundled", "../other")
    assert (VOCABULARY, 1, "schema") in team.places()


def test_an_upgrade_that_takes_the_teams_names_breaks_nothing(team, bundled):
    bundled.write("wiki/ours.md", FILES[PAGE].replace("## Fix", "## Only here\nText.\n## Fix"))
    bundled.edit(PAGE, "Count the loads.", "See [it](../ours.md#only-here).")
    bundled.edit(VOCABULARY, "[scalar-loads]", "[scalar-loads, zeppelin]")
    assert [(each.rule, each.severity) for each in team.lint()] == [("hides-bundled", "warning")]
    assert [hit.title for hit in Wiki.open(team.root).query(bottleneck="zeppelin")] == ["Secret copy"]
    assert 'href="../../ours/"' in site(team)("wiki/memory/narrow")
    team.edit(OURS, "title:", "id: ours\ntitle:")
    assert team.lint() == []


def test_each_side_keeps_its_own_probe_of_one_name(team):
    for name in (SPEC, "probes/copy/kernels.cu"):
        team.write(name, FILES[name])
    team.measure(rows=[row(1, 500), row(4, 100)])
    wiki, html = Wiki.open(team.root), site(team)
    assert "run 5× as fast" in wiki.show("ours").text
    assert wiki.show("ours").text.endswith("`kbtool probe copy`.")
    assert "run 2× as fast" in wiki.show("narrow").text
    assert "probes/bundled-copy/#value-gain" in html("wiki/memory/narrow")
    assert ("--wiki" in html("probes/bundled-copy"), "--wiki" in html("probes/copy")) == (True, False)
    for link in ('href="../memory/narrow/#fix">by id', 'href="../memory/narrow/#cause">by path'):
        assert link in html("wiki/ours")


def test_private_pages_stay_out_of_all_that_is_bundled(team, bundled):
    assert [entry.private for entry in load_catalog(team.root).entries] == [True, False]
    assert b"Secret" not in (wiki_cache(bundled.root) / "catalog.json").read_bytes()
    ran = kbtool("build", "--wiki", team.root, "--out", bundled_folder() / "site/public")
    assert (ran.status, "belongs to the bundled wiki" in ran.err) == (2, True)


@pytest.mark.parametrize("extends", ["extends: bundled\n", ""])
def test_a_catalog_without_private_pages_keeps_the_words(team, extends):
    team.write(VOCABULARY, f"{extends}operators: [warp-drive]\n")
    team.write("wiki/narrow.md", "# Secret too")
    catalog = load_catalog(team.root, private=False)
    assert [entry.title for entry in catalog.entries] == ["Narrow loads"]
    assert catalog.vocabulary.canonical("operators") == ["elementwise", "warp-drive"]
