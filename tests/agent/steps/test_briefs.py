"""What a brief says of a profiled attempt, and which pages it sends. The counters are those of real records."""

import re

import pytest

from kbagent.backends.kinds import read_task
from kbagent.outcome import Outcome, Profiled
from kbagent.proposers.directions import plan_round
from kbagent.proposers.prompts import write_prompt
from kbagent.trials.engine import Engine
from kbagent.trials.folder import Settings, read_trial
from kbagent.trials.submitting import Submission
from kbtool.files import bundled_folder
from kbtool.metrics.counters import RAW
from kbtool.profiles.model import HotLine
from tests.recorded import recorded_launch


@pytest.fixture
def start(tmp_path, card, scale_task):
    """Starts a trial whose attempts have these profiles, each twice as fast as the last."""

    def run(*profiles, tokens=2000, **settings):
        waiting = list(profiles)

        class Recorded(Engine):
            def _evaluate(self, *_):
                times = {"samples_us": [1e3], "rival_samples_us": [2e3] if len(waiting) < len(profiles) else []}
                return [(Outcome(status="verified", card=card, profiled=waiting.pop(0), **times), "")]

        engine = Recorded(bundled_folder() / "wiki", lambda _: None, tokens=tokens)
        return engine, engine.start(read_task(scale_task / "task.yaml"), tmp_path / "scale.trial", Settings(**settings))

    return run


def profiled(probe, row, **more):
    return Profiled.of(recorded_launch(probe, row)).model_copy(update=more)


def sent(brief):
    return [id for id in brief.pages if f"({id}, " in brief.text]


def test_each_brief_of_the_hopper_ladder_names_the_next_rung(start, tmp_path):
    rungs = ["ladder.one_stage", "ladder.four_stages", "half_out.block_per_tile", "half_out.tma_store"]
    engine, first = start(*(profiled("matmul-wgmma", rung) for rung in rungs))
    later = [Submission({"kernel.cu": f"// {rung}"}) for rung in rungs[1:]]
    briefs = [first, *(engine.submit(tmp_path / "scale.trial", [each]) for each in later)]
    expected = [["no-copy-overlap"], ["barrier-bound-loop"], ["exposed-epilogue"], []]
    assert [brief.findings[:1] for brief in briefs] == [sent(brief)[:1] for brief in briefs] == expected
    assert "At the hardware limit: tensor core rate" in briefs[-1].text


def test_with_no_finding_it_says_so_and_sends_no_pitfall(start):
    hot = [HotLine("kernel.cu:3", 61, "long_scoreboard", "FMUL")]
    _, brief = start(profiled("pair-on-chip-memory", "banks.fixed", hot_lines=hot))
    assert (brief.findings, brief.pages) == ([], [])
    for said in ("No known pitfall applies", "Bottleneck: ", "Headroom: ", "kernel.cu:3: 61% of the samples"):
        assert said in brief.text


def test_a_focus_asks_for_pitfalls_that_were_not_found(start):
    assert sent(start(profiled("pair-on-chip-memory", "banks.fixed"), focus="memory")[1])


def test_the_shortest_brief_has_the_first_findings_page(start):
    assert sent(start(profiled("pair-on-chip-memory", "banks.slow"), tokens=300)[1]) == ["bank-conflicts"]


def test_a_librarys_kernel_is_named_as_one_and_gets_no_advice(start):
    _, brief = start(profiled("register-pressure", "tile.large", name="nvjet_hsh", is_library=True))
    assert "nvjet_hsh of attempt 0, which is a library's kernel" in brief.text
    assert (brief.findings, brief.pages) == ([], [])


def test_it_says_how_little_is_left_beside_a_library_call(start):
    _, brief = start(profiled("pair-on-chip-memory", "banks.slow", name="gelu", share_pct=20, library_pct={"gemm": 80}))
    assert "Diagnosed: gelu of attempt 0, with 20% of the GPU time." in brief.text
    assert "above all gemm, take 80%" in brief.text and "at most 1.25× as fast" in brief.text


def test_code_in_a_page_survives(start, small_wiki, tmp_path):
    page = small_wiki / "waiting.md"
    code = "```python\nmatmul[grid](a, b)\n```"
    page.write_text(
        page.read_text() + f"{code}\n\nLaunch `norm[(rows,)](x)`, as [the guide](https://example.org) says.\n"
    )
    engine, _ = start(profiled("pair-on-chip-memory", "banks.fixed"), focus="latency")
    engine.wiki = small_wiki
    text = engine.status(tmp_path / "scale.trial").text
    assert code in text and "Launch `norm[(rows,)](x)`, as the guide says." in text


def test_the_report_credits_only_the_pitfalls_that_were_named(start, kbtool, tmp_path):
    slow, folder = profiled("pair-on-chip-memory", "banks.slow"), tmp_path / "scale.trial"
    engine, first = start(slow, slow, slow)
    assert first.findings[0] == "bank-conflicts"
    engine.submit(folder, [Submission({"kernel.cu": "// one"})])
    engine.submit(folder, [Submission({"kernel.cu": "// two"}, pitfalls=["strided-loads"])])
    assert kbtool("trial", "finish", "--wiki", "bundled").status == 0
    report = (folder / "report.md").read_text()
    assert "strided-loads" in report and "bank-conflicts" not in report


def test_a_plain_brief_has_the_profilers_text_and_nothing_from_the_wiki(start, tmp_path):
    first = profiled("matmul-wgmma", "ladder.one_stage", details="OPT Est. Speedup: 40%")
    engine, brief = start(first, profiled("matmul-wgmma", "ladder.four_stages"), brief="plain")
    assert "OPT Est. Speedup: 40%" in brief.text
    assert (brief.findings, brief.pages, brief.recipes, brief.bottleneck) == ([], [], [], None)
    assert not any(word in brief.text for word in ("no-copy-overlap", "Bottleneck", "Headroom", "ceiling"))

    folder = tmp_path / "scale.trial"
    later = engine.submit(folder, [Submission({"kernel.cu": "// next"})])
    assert "gpu__time_duration" in later.text and not later.pages
    trial = read_trial(folder)
    directions = plan_round(trial, engine.catalog(), 3)
    assert [each.page for each in directions] == [None] * 3
    assert "pitfall" not in write_prompt(trial, engine.status(folder), directions[0]).lower()

    engine.brief = "wiki"
    assert engine.status(folder).findings[0] == "barrier-bound-loop"


def test_a_plain_brief_cites_no_page_for_a_rejection(start, tmp_path):
    engine, _ = start(profiled("matmul-wgmma", "ladder.one_stage"), brief="plain")
    rejected = Outcome(status="rejected", message="It gives NaN. See naive-softmax.", page="naive-softmax")
    engine._evaluate = lambda *_: [(rejected, "")]
    brief = engine.submit(tmp_path / "scale.trial", [Submission({"kernel.cu": "// next"})])
    assert "It gives NaN." in brief.text and "naive-softmax" not in brief.model_dump_json()
    assert read_trial(tmp_path / "scale.trial").attempt(1).outcome == rejected


def test_the_profilers_own_text_is_collected_for_a_plain_trial(fake_gpu, kbtool, scale_task):
    task = scale_task / "task.yaml"
    task.write_text(task.read_text().replace("1000000", "4096"))
    started = kbtool("trial", "start", scale_task, "--brief", "plain", "--json")
    assert "The stand-in profiler advises." in started.json["text"]


@pytest.mark.parametrize("kind", ["wiki", "plain"])
def test_the_prompt_after_a_rejection_shows_the_source_that_the_message_is_about(start, tmp_path, kind):
    engine, _ = start(profiled("matmul-wgmma", "ladder.one_stage"), brief=kind)
    engine._evaluate = lambda *_: [(Outcome(status="rejected", message="A race at kernel.cu:1."), "")]
    brief = engine.submit(tmp_path / "scale.trial", [Submission({"kernel.cu": "// nearly right"})])
    trial = read_trial(tmp_path / "scale.trial")
    [direction] = plan_round(trial, engine.catalog(), 1)
    prompt = write_prompt(trial, brief, direction)
    assert prompt.index("# The best so far") < prompt.index("which was rejected") < prompt.index("// nearly right")


def test_a_named_line_is_quoted_with_the_load_that_it_waits_for(start, scale_task):
    lines = (scale_task / "kernel.cu").read_text().split("\n")
    hot = [
        HotLine("kernel.cu:2", 61, "long_scoreboard", "FMUL", "LDG", "kernel.cu:1"),
        HotLine("kernel.cu:999", 9, None, "BRA"),
    ]
    _, brief = start(profiled("pair-on-chip-memory", "banks.fixed", hot_lines=hot))
    assert f"attempts/0/kernel.cu:1\n    2 | {lines[1].strip()}\n    1 | {lines[0].strip()}\n" in brief.text
    assert "at FMUL, waiting for LDG at " in brief.text and "999 |" not in brief.text


def test_it_gives_the_launch_and_the_totals(start):
    launch = recorded_launch("matmul-wgmma", "ladder.four_stages")
    _, brief = start(Profiled.of(launch))
    assert f"with {launch.counters['launch__registers_per_thread']:.0f} registers per thread" in brief.text
    assert "Blocks per SM: 1, limited by " in brief.text and "million warp instructions" in brief.text


def test_an_attempt_that_lost_is_compared_with_the_best(start, card, tmp_path):
    engine, first = start(profiled("pair-on-chip-memory", "banks.fixed"))
    times = {"samples_us": [3e3], "rival_samples_us": [1e3]}
    lost = Outcome(status="verified", card=card, profiled=profiled("pair-on-chip-memory", "banks.slow"), **times)
    engine._evaluate = lambda *_: [(lost, "")]
    brief = engine.submit(tmp_path / "scale.trial", [Submission({"kernel.cu": "// next"})])
    comparison = brief.text.partition("From attempt 0 to attempt 1, which did not win:")[2]
    assert re.search(r"[\d.]+ → [\d.]+ million shared memory wavefronts", comparison)
    assert "\n- bank-conflicts (proved" in comparison and brief.findings == []
    assert "did not win" not in first.text


@pytest.mark.parametrize(
    ("changes", "page"),
    [({"alu_pct": 95}, "instruction-pipes"), ({"l1_data_pct": 95, "shared_passes": 1e12}, "shared-memory-bandwidth")],
)
def test_the_unit_that_binds_gets_its_page(start, changes, page):
    kernel = profiled("pair-on-chip-memory", "banks.fixed")
    kernel.counters |= {RAW["dram_pct"]: 5, RAW["l2_pct"]: 5} | {RAW[name]: value for name, value in changes.items()}
    assert page in sent(start(kernel)[1])


PIPELINE = "// cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier, ldmatrix, wgmma.mma_async"


@pytest.mark.parametrize(
    ("source", "wrong", "pages"),
    [
        (PIPELINE, "348 of 4,194,304", ["missing-proxy-fence", "stage-released-early"]),
        (PIPELINE, "2,209 of 21,504", ["missing-proxy-fence", "stage-released-early"]),
        (PIPELINE, "4,000,000 of 4,194,304", []),
        ("// no shared memory", "348 of 4,194,304", []),
    ],
)
def test_a_few_wrong_elements_bring_the_races_that_the_source_can_have(start, tmp_path, source, wrong, pages):
    engine, _ = start(profiled("pair-on-chip-memory", "banks.fixed"))
    rejected = Outcome(status="rejected", message=f"'y' is wrong: {wrong} elements differ by more than the tolerance")
    engine._evaluate = lambda *_: [(rejected, "")]
    assert sent(engine.submit(tmp_path / "scale.trial", [Submission({"kernel.cu": source})])) == pages


def test_a_pipeline_that_passed_is_told_of_the_fence_before_its_next_change(start, tmp_path):
    engine, _ = start(*[profiled("pair-on-chip-memory", "banks.fixed")] * 2)
    brief = engine.submit(tmp_path / "scale.trial", [Submission({"kernel.cu": PIPELINE})])
    assert sent(brief) == ["missing-proxy-fence"]
    directions = plan_round(read_trial(tmp_path / "scale.trial"), engine.catalog(), 2)
    assert [each.page for each in directions] == [None, None]


def test_a_kernel_that_is_told_to_move_to_wgmma_is_told_of_the_fence(start):
    assert sent(start(profiled("matmul-wgmma", "half_out.mma_sync"))[1])[:2] == [
        "mma-sync-on-hopper",
        "missing-proxy-fence",
    ]


def test_only_a_kernel_with_much_headroom_is_told_to_plan_a_rewrite(start, tmp_path):
    engine, slow = start(profiled("matmul-wgmma", "ladder.one_stage"), profiled("matmul-wgmma", "half_out.tma_store"))
    assert "planning-a-rewrite" in sent(slow)
    fast = engine.submit(tmp_path / "scale.trial", [Submission({"kernel.cu": "// next"})])
    assert "planning-a-rewrite" not in fast.pages
