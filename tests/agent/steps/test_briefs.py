"""What a brief says of a profiled attempt, and which pages it sends. The counters are those of real records."""

import pytest

from kbagent.backends.kinds import read_task
from kbagent.outcome import Outcome, Profiled
from kbagent.proposers.directions import plan_round
from kbagent.proposers.prompts import write_prompt
from kbagent.trials.engine import Engine
from kbagent.trials.folder import Settings, read_trial
from kbagent.trials.submitting import Submission
from kbtool.files import bundled_folder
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
