"""Another vendor's back end joins through an entry point, and the loop needs no change."""

import re
from pathlib import Path

MANUAL = Path(__file__).parents[3] / "docs/backends.md"
FUNCTIONS = """
def compile_for_device(source):
    return "it has no number" if not source.strip().isdigit() else None
def results_agree(source, original):
    return source.strip() != "13"
def time_in_turn(sources):
    return [[float(source)] for source in sources]
def read_counters():
    return "kernel", {}
"""


def test_the_manuals_back_end_drives_a_trial(kbtool, small_wiki, tmp_path, monkeypatch):
    (info := tmp_path / "site/acme-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[kbtool.backends]\nacme = acme_kbtool:AcmeBackend\n")
    (info.parent / "acme_kbtool.py").write_text(
        re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[0] + FUNCTIONS
    )
    (task := tmp_path / "fft").mkdir()
    (task / "task.yaml").write_text("kind: acme\nsource: fft.acme\n")
    (task / "fft.acme").write_text("100")
    assert "No back end for tasks of the kind 'acme'" in kbtool("trial", "start", task).err
    monkeypatch.syspath_prepend(info.parent)
    assert kbtool("trial", "start", task, "--json").json["best"]["time_us"] == 100

    def verdict(source):
        Path("next.acme").write_text(source)
        return kbtool("trial", "submit", "next.acme", "--json").json["last"]["verdict"]

    assert [*map(verdict, ["soon", "13", "50", "70"])] == ["compile-error", "rejected", "faster", "slower"]
    assert kbtool("trial", "finish", "--apply", "--json").json["speedup"] == 2
    assert (task / "fft.acme").read_text() == "50"
