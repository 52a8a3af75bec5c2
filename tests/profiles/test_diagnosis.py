"""Diagnosis through `Wiki.diagnose`: the bundled detectors on stored counters, and detectors of a small wiki."""

import json
import random
from pathlib import Path

import pytest
import yaml

from kbtool import KbError, Wiki
from kbtool.compiled.cache import load_catalog
from kbtool.compiled.entries import pair_rows
from kbtool.compiled.source import Source
from kbtool.metrics.counters import RAW
from kbtool.profiles.diagnosis import diagnose
from kbtool.profiles.model import Launch, Profile

ROOT = Path(__file__).parents[2]
UNITS = {"duration_ns": "ns"}


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("KBTOOL_CACHE", "KBTOOL_DATA"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        return load_catalog(ROOT / "wiki")


@pytest.fixture(scope="module")
def pairs():
    """For each page with a detector and each card: the slow kernel's launch and the fixed one's."""
    source, found = Source(ROOT / "wiki", with_user_records=False), {}
    for page in source.pages:
        if page.meta.detectors and page.meta.pair:
            evidence = source.store.probes[page.meta.pair.probe]
            for record in evidence.current.values():
                rows, card = pair_rows(page.meta.pair, evidence, record), record.card
                if rows and all(row.counters for row in rows):
                    found[page.id, card.name] = [Launch("k", card.arch, card.name, counters=r.counters) for r in rows]
    assert len(found) >= 40
    return found


def one(catalog, launch, arch=None):
    return diagnose(Profile("ncu", [launch]), catalog, arch)[0]


def ids(report):
    return [finding.id for finding in report.findings]


def launch(arch="sm90", **metrics):
    return Launch("k", arch, counters={RAW[name]: value for name, value in metrics.items()})


def test_each_cause_comes_first_and_its_fix_clears_it(catalog, pairs):
    for (id, card), (slow, fixed) in pairs.items():
        assert ids(one(catalog, slow))[:1] == [id], card
        assert id not in ids(one(catalog, fixed)), card


def test_each_finding_shows_its_readings_fix_and_gain(catalog, pairs):
    for (id, card), (slow, _) in pairs.items():
        finding = one(catalog, slow).findings[0]
        assert finding.because and finding.fix and 0.2 <= finding.score <= 1, id
        assert finding.gain > 1 and finding.gain_card == card and "\ue000" not in finding.text + finding.fix, id


def test_busy_is_not_at_the_limit(catalog, pairs):
    slow, fixed = (one(catalog, each) for each in pairs["strided-loads", "NVIDIA H200"])
    assert slow.metrics["memory_pct"] > 80
    assert (slow.verdict, slow.bottleneck, slow.sub_bottleneck) == ("findings", "memory", "uncoalesced-access")
    assert (fixed.verdict, fixed.limit, fixed.findings, fixed.next_command) == ("at-limit", "DRAM bandwidth", [], None)


def test_any_subset_of_the_counters_can_be_diagnosed(catalog, pairs):
    chance = random.Random(0)
    for slow, _ in pairs.values():
        kept = {name: value for name, value in slow.counters.items() if chance.random() < 0.5}
        report = one(catalog, Launch("k", slow.arch, counters=kept))
        assert ("duration_us" in report.metrics) == (RAW["duration_ns"] in kept)
        assert all(finding.because and 0.2 <= finding.score <= 1 for finding in report.findings)


def test_few_metrics_are_not_enough_evidence(catalog):
    report = one(catalog, launch(duration_ns=5e5, compute_pct=10, memory_pct=12))
    assert (report.verdict, report.bottleneck, report.findings) == ("not-enough-evidence", "latency", [])
    assert report.metrics == {"duration_us": 500, "compute_pct": 10, "memory_pct": 12}
    assert report.evidence == ["ncu summary"] and "ncu --set full" in report.next_command
    assert one(catalog, launch(duration_ns=5e5)).bottleneck is None


def test_no_bundled_detector_fires_on_no_counters(catalog):
    report = one(catalog, launch())
    assert (report.findings, report.metrics, report.evidence) == ([], {}, [])


def test_ceilings_are_those_of_the_very_card(catalog):
    timed = {"duration_ns": 1e6, "needed_bytes": 2.8e9}
    h100, h200 = (one(catalog, launch(**timed), card) for card in ("h100", "h200"))
    assert (h100.verdict, h200.verdict) == ("at-limit", "not-enough-evidence")
    assert h200.metrics["of_copy_pct"] < 75
    for unknown in (one(catalog, launch(**timed), "sm90"), one(catalog, launch("sm86", **timed), "h200")):
        assert "of_copy_pct" not in unknown.metrics and "measured ceilings" in unknown.notes[0]


def test_an_impossible_rate_is_no_limit(catalog):
    report = one(catalog, launch(duration_ns=1e5, needed_bytes=4e9), "h200")
    assert report.verdict == "not-enough-evidence" and "Check the time" in report.notes[0]


@pytest.fixture
def found(tmp_path):
    """Diagnoses a report of these metrics with a wiki of these pages."""

    def run(pages, **metrics):
        (tmp_path / "wiki").mkdir(exist_ok=True)
        for id, page in pages.items():
            front = yaml.safe_dump({"id": id, "type": "pitfall", "title": id, "bottlenecks": ["memory"]} | page)
            (tmp_path / f"wiki/{id}.md").write_text(f"---\n{front}---\n## Fix\n\nMend {id}.\n")
        metrics = {"duration_ns": 500_000} | metrics
        rows = [
            ["ID", "Kernel Name", "CC", *(RAW[name] for name in metrics)],
            ["", "", "", *(UNITS.get(name, "%") for name in metrics)],
            ["0", "k", "9.0", *map(str, metrics.values())],
        ]
        (tmp_path / "report.csv").write_text("\n".join(",".join(map(json.dumps, row)) for row in rows))
        return Wiki.open(tmp_path / "wiki").diagnose(tmp_path / "report.csv")[0]

    return run


def detecting(when="l2_hit_pct < 10", share="0.5", **more):
    return {"detectors": [{"when": when, "share": share, **more}]}


def test_a_page_alone_adds_a_detector(found):
    (finding,) = found({"misses": detecting(share="1 - l2_hit_pct / 20", proves=True)}, l2_hit_pct=5).findings
    assert (finding.id, finding.score, finding.certainty, finding.fix) == ("misses", 0.75, "proved", "Mend misses.")
    assert finding.because == ["l2_hit_pct = 5"]


def test_unknown_is_never_zero(found):
    pages = {"low": detecting(), "not-high": detecting("not l2_hit_pct > 10")}
    assert ids(found(pages, l2_hit_pct=0)) == ["low", "not-high"]
    assert ids(found(pages)) == ids(found(pages, l2_hit_pct="n/a")) == []


def test_ranking_is_by_share_with_a_cause_before_its_symptom(found):
    shares = {"cause": "0.3", "symptom": "0.9", "other": "0.6", "slight": "0.1"}
    pages = {id: detecting(share=share) for id, share in shares.items()}
    assert ids(found(pages, l2_hit_pct=1)) == ["symptom", "other", "cause"]
    pages["cause"] = detecting(share="0.3", explains=["symptom"])
    assert ids(found(pages, l2_hit_pct=1)) == ["cause", "symptom", "other"]


def test_scope_and_a_broken_detector_leave_the_others_working(found):
    pages = {"here": detecting(), "ampere": detecting() | {"requires_sm": "==8.0"}, "broken": detecting("no_such > 1")}
    assert ids(found(pages, l2_hit_pct=1)) == ["here"]


def test_a_wiki_without_detectors_says_so(found):
    report = found({"plain": {}}, l2_hit_pct=1)
    assert report.verdict == "not-enough-evidence" and "no detectors" in report.notes[-1]


def test_bad_arguments(tmp_path):
    (tmp_path / "page.md").write_text("# Only prose\n")
    wiki, details = Wiki.open(tmp_path), ROOT / "tests/profiles/fixtures/details.txt"
    for path in (None, 3, "a\0b", tmp_path, tmp_path / "missing.csv", tmp_path / "missing.cu", tmp_path / "page.md"):
        with pytest.raises(KbError):
            wiki.diagnose(path)
    with pytest.raises(KbError, match="Unknown architecture"):
        wiki.diagnose(details, arch="pentium")
