import runpy
from pathlib import Path

GENERATOR = runpy.run_path(str(Path(__file__).parents[2] / "scripts/command_reference.py"))


def test_the_reference_is_current():
    assert GENERATOR["PAGE"].read_text(encoding="utf-8") == GENERATOR["reference"](), f"Run: {GENERATOR['REGENERATE']}"


def test_it_has_the_agents_commands_and_those_of_groups():
    text = GENERATOR["reference"]()
    for expected in ("## kbtool optimize", "### kbtool new task", "### kbtool new probe", "| `--standalone` | Copy"):
        assert expected in text
