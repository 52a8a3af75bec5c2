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
from kbtool.lint.rules.detector_self_test import row_launch
from kbtool.metrics.counters import RAW
from kbtool.profiles.diagnosis import diagnose
from kbtool.profiles.model import KernelRun, Profile
from tests.recorded import recorded_launch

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
    """For each page with a detector and each card: the slow and the fixed launch, without and with the job's work."""
    source, found = Source(ROOT / "wiki", with_user_records=False), {}
    for page in source.pages:
        if page.meta.detectors and page.meta.pair:
            evidence = source.store.probes[page.meta.pair.probe]
            for record in evidence.current.values():
                rows, card = pair_rows(page.meta.pair, evidence, record), record.card
                if rows and all(row.counters for row in rows):
                    language = "triton" if page.meta.languages == ["triton"] else None
                    found[page.id, card.name] = [
                        [row_launch(row, card, language, with_work=with_work) for row in rows]
                        for with_work in (False, True)
                    ]
    assert len({id for id, _ in found}) >= 70
    return found


def one(catalog, launch, arch=None):
    return diagnose(Profile("ncu", [launch]), catalog, arch)[0]


def ids(report):
    return [finding.id for finding in report.findings]


def launch(arch="sm90", **metrics):
    return KernelRun("k", arch, counters={RAW[name]: value for name, value in metrics.items()})


def named(findings):
    return {id for finding in findings for id in (finding.id, *finding.refines)}


def test_each_cause_comes_first_with_its_readings_and_its_fix_clears_it(catalog, pairs):
    for (id, card), views in pairs.items():
        reports = [[one(catalog, each) for each in view] for view in views]
        right = [slow for slow, fixed in reports if id in named(slow.findings[:1]) - named(fixed.findings)]
        assert right, (id, card)
        finding = right[0].findings[0]
        assert finding.because and finding.fix and 0 < finding.score <= 1, id
        assert "\ue000" not in finding.text + finding.fix, id
        assert finding.id != id or (finding.gain > 1 and finding.gain_card == card), id


def test_busy_is_not_at_the_limit(catalog):
    slow, fixed = (one(catalog, recorded_launch("pair-global-memory", f"loads.{row}")) for row in ("slow", "fixed"))
    assert slow.metrics["memory_pct"] > 80
    assert (slow.verdict, slow.bottleneck, slow.sub_bottleneck) == ("findings", "memory", "uncoalesced-access")
    assert (fixed.verdict, fixed.limit, fixed.findings, fixed.next_command) == ("at-limit", "DRAM bandwidth", [], None)


def test_a_triton_kernel_gets_tritons_page_and_fix(catalog):
    cuda, triton = (one(catalog, recorded_launch("triton-rows", "wide.slow", each)) for each in ("cuda", "triton"))
    assert (ids(cuda)[0], ids(triton)[0]) == ("too-many-live-values", "triton-tile-spills")
    assert "num_warps" in triton.findings[0].fix and "launch_bounds" not in triton.findings[0].fix


@pytest.mark.parametrize(
    ("opcode", "share", "busy_pipe", "cause"),
    [
        ("op_I2FP", 0.18, "alu_pct", "int-to-float-dequantization"),
        ("op_I2F", 0.18, "special_pct", "int-to-float-dequantization"),
        ("op_I2FP", 0.01, "alu_pct", "mma-sync-on-hopper"),
        ("op_I2FP", 0.18, "fma_pct", "mma-sync-on-hopper"),
    ],
)
def test_conversions_explain_idle_tensor_cores_only_if_they_fill_their_pipe(catalog, opcode, share, busy_pipe, cause):
    product = recorded_launch("matmul-wgmma", "half_out.mma_sync")
    product.counters |= {RAW[opcode]: share * product.counters[RAW["instructions"]], RAW[busy_pipe]: 77}
    assert ids(one(catalog, product))[0] == cause


def test_a_spill_at_255_registers_is_not_blamed_on_a_cap(catalog):
    spilling = recorded_launch("register-pressure", "tile.large")
    assert spilling.counters[RAW["registers"]] == 255
    found = named(one(catalog, spilling).findings)
    assert "too-many-live-values" in found and "register-cap-spills" not in found


@pytest.mark.parametrize(
    ("name", "line", "language"),
    [
        ("triton_poi_fused_add_0", None, "triton"),
        ("softmax", "model.py:7", "triton"),
        ("softmax", "softmax.cuh:7", "cuda"),
        ("triton_like(float *)", None, "cuda"),
        ("softmax", None, None),
    ],
)
def test_the_language_is_inferred_only_where_the_file_tells(catalog, name, line, language):
    assert one(catalog, KernelRun(name, lines={"inst_executed": line} if line else {})).language == language


def test_any_subset_of_the_counters_can_be_diagnosed(catalog, pairs):
    chance = random.Random(0)
    for (slow, _), _ in pairs.values():
        kept = {name: value for name, value in slow.counters.items() if chance.random() < 0.5}
        report = one(catalog, KernelRun("k", slow.arch, counters=kept))
        assert ("duration_us" in report.metrics) == (RAW["duration_ns"] in kept)
        assert all(finding.because and 0 < finding.score <= 1 for finding in report.findings)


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
    timed = {"duration_ns": 1e6, "needed_bytes": 2.95e9}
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

    def run(pages, language=None, **metrics):
        (tmp_path / "wiki").mkdir(exist_ok=True)
        for id, page in pages.items():
            front = yaml.safe_dump({"id": id, "type": "pitfall", "title": id, "bottlenecks": ["memory"]} | page)
            fixes = f"## Fix\n\nMend {id}.\n\n## Fix in Triton\n\nTune {id}.\n"
            (tmp_path / f"wiki/{id}.md").write_text(f"---\n{front}---\n{fixes}")
        metrics = {"duration_ns": 500_000} | metrics
        rows = [
            ["ID", "Kernel Name", "CC", *(RAW[name] for name in metrics)],
            ["", "", "", *(UNITS.get(name, "%") for name in metrics)],
            ["0", "k", "9.0", *map(str, metrics.values())],
        ]
        (tmp_path / "report.csv").write_text("\n".join(",".join(map(json.dumps, row)) for row in rows))
        return Wiki.open(tmp_path / "wiki").diagnose(tmp_path / "report.csv", language=language)[0]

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


def test_a_refining_page_takes_the_general_ones_place_and_never_fires_alone(found):
    pages = {"general": detecting(share="0.7"), "special": detecting("l1_hit_pct < 10", None, refines=["general"])}
    (finding,) = found(pages, l2_hit_pct=1, l1_hit_pct=2).findings
    assert (finding.id, finding.refines, finding.score) == ("special", ["general"], 0.7)
    assert finding.because == ["l1_hit_pct = 2", "l2_hit_pct = 1"]
    assert ids(found(pages, l2_hit_pct=1, l1_hit_pct=50)) == ["general"]
    assert ids(found(pages, l2_hit_pct=50, l1_hit_pct=2)) == []


def test_pages_that_refine_each_other_end(found):
    pages = {id: detecting() for id in "ab"}
    for id, other in ("ab", "ba"):
        pages[id]["detectors"].append({"when": "l2_hit_pct < 10", "refines": [other]})
    assert len(found(pages, l2_hit_pct=1).findings) == 1


def test_a_small_share_needs_a_lower_least_share(found):
    pages = {"slight": detecting(share="0.1"), "last-step": detecting(share="0.1", least_share=0.08)}
    assert ids(found(pages, l2_hit_pct=1)) == ["last-step"]


def test_the_fix_is_in_the_kernels_language(found):
    pages = {"misses": detecting()}
    fixes = [found(pages, language, l2_hit_pct=1).findings[0].fix for language in (None, "cuda", "Triton")]
    assert fixes == ["Mend misses.", "Mend misses.", "Tune misses."]
    with pytest.raises(KbError, match="Choose cuda or triton"):
        found(pages, "rust")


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


PADDED = {"needed_flop": 1e9}


@pytest.mark.parametrize(
    ("id", "row", "given", "idle"),
    [
        ("strided-loads", "pair-global-memory loads.slow", {}, {"load_hit_pct": 85, "memory_pct": 10, "issue_pct": 47}),
        ("mma-sync-on-hopper", "matmul-wgmma half_out.mma_sync", {}, {"alu_pct": 56, "tensor_pct": 26}),
        ("tensor-cores-starved", "pair-matrix-product halves.starved", {}, {"issue_pct": 78}),
        ("tile-quantization", "matmul-wgmma half_out.tma_store", PADDED, {"dram_pct": 62, "tensor_pct": 20}),
    ],
)
def test_waste_in_a_unit_that_has_time_to_spare_is_no_finding(catalog, id, row, given, idle):
    kernel = recorded_launch(*row.split())
    kernel.counters |= {RAW[name]: value for name, value in given.items()}
    assert id in named(one(catalog, kernel).findings)
    kernel.counters |= {RAW[name]: value for name, value in idle.items()}
    assert id not in named(one(catalog, kernel).findings)


@pytest.mark.parametrize(("loop_share_pct", "rereads"), [(55, True), (98, False)])
def test_a_second_input_is_no_second_pass(catalog, loop_share_pct, rereads):
    """A norm's backward reads two rows for each that it writes, and all in one loop over its rows."""
    kernel = recorded_launch("softmax-ladder", "ladder.warp_per_row")
    loop = {"hot_is_loop": 1, "hot_share_pct": loop_share_pct, "hot_global_loads": 2, "hot_shuffles": 14}
    kernel.counters |= {RAW[name]: value for name, value in loop.items()}
    assert ("rereading-rows" in named(one(catalog, kernel).findings)) == rereads
