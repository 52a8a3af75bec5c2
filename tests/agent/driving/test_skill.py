import re
from pathlib import Path

import frontmatter

from kbagent.backends.cuda.candidate import settings
from kbagent.backends.kinds import read_task
from kbagent.tasks.spec import bundled_tasks
from kbtool.files import bundled_folder

SKILL = (bundled_folder() / "agent" / "SKILL.md").read_text()


def test_it_is_installed_where_agents_look(kbtool, project):
    assert kbtool("skill").status == 0
    for folder in (".agents", ".claude"):
        page = frontmatter.load(f"{folder}/skills/kbtool/SKILL.md")
        assert page["name"] == "kbtool" and 0 < len(page["description"]) <= 1024
    assert [each["written"] for each in kbtool("skill", "--json").json["skills"]] == [False, False]


def test_a_changed_copy_is_replaced_only_by_force(kbtool, project):
    kbtool("skill", "--to", "skills")
    (copy := Path("skills/kbtool/SKILL.md")).write_text("my own notes")
    refused = kbtool("skill", "--to", "skills")
    assert (refused.status, copy.read_text()) == (2, "my own notes") and "--force" in refused.err
    assert (kbtool("skill", "--to", "skills", "--force").status, copy.read_text()) == (0, SKILL)


def test_a_file_in_the_way_is_explained(kbtool, project):
    result = kbtool("skill", "--to", "toy/work.py")
    assert result.status == 2 and "Cannot write" in result.err


def test_the_commands_that_it_teaches_exist(kbtool):
    taught = re.findall(r"(?:^|`)kbtool ((?:trial |new )?[a-z]+)\b([^`#\n]*)", SKILL.partition("## Ask")[2], re.M)
    assert len(taught) > 8
    for command, rest in taught:
        result = kbtool(*command.split(), "--help")
        assert result.status == 0 and all(option in result.out for option in re.findall(r"--\w+", rest)), command


def test_its_example_is_a_valid_candidate():
    spec = read_task(bundled_tasks()["reduction"] / "task.yaml").spec
    assert [each.kernel for each in settings(SKILL, spec).launches] == ["partial_sums", "final_sum"]
