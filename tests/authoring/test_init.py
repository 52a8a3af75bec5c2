import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from kbtool import Wiki
from kbtool.authoring import origins
from tests.command_line import kbtool

EXAMPLE = Path("wiki/examples/example-strided-access.md")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def job(folder, name="kbtool"):
    return yaml.safe_load((folder / f".github/workflows/{name}.yml").read_text())["jobs"]["check"]


def test_a_new_wiki_lints_builds_and_answers_with_no_record(project):
    assert kbtool("lint", "--compile").out == "0 errors, 0 warnings\n"
    assert kbtool("build", "--strict", "--no-index").status == 0
    hits = Wiki.open(model="none").query("fraction of the memory bandwidth")
    assert [(hit.id, hit.evidence_level) for hit in hits] == [("example-strided-access", "inferred")]
    assert not list(project.glob("probes/*/results"))
    assert b"TODO" not in b"".join((contents(project / "wiki") | contents(project / "probes")).values())
    assert json.loads(kbtool("init", "--json").out)["notes"] == []


def test_by_default_the_bundled_pages_are_searched_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "kbtool probe example-stride" in kbtool("init", "team wiki").out
    monkeypatch.chdir("team wiki")
    assert kbtool("new", "pattern", "fp64").status == 0
    assert kbtool("lint").out == "0 errors, 0 warnings\n"
    ids = {hit.id for hit in Wiki.open().query(limit=10_000)}
    assert {"example-strided-access", "strided-loads", "pattern-fp64", "our-pattern-fp64"} <= ids


def test_the_example_is_measured_only_after_a_run(project):
    EXAMPLE.write_text(EXAMPLE.read_text().replace("level: inferred", "level: measured"))
    assert "Run `kbtool probe example-stride`" in kbtool("lint").out


def test_running_again_keeps_edits_and_brings_no_example_back(project):
    kbtool("new", "pitfall", "ours")
    EXAMPLE.unlink()
    for path in ("wiki/vocabulary.yaml", ".github/workflows/kbtool.yml"):
        Path(path).write_text(Path(path).read_text() + "# edited\n")
    before = contents(project)
    assert json.loads(kbtool("init", "--json").out)["created"] == []
    assert contents(project) == before


def test_in_a_repository_the_checks_go_to_its_top_and_its_files_stay(tmp_path, monkeypatch):
    for name in (".git/HEAD", ".pre-commit-config.yaml", ".vscode/settings.json", "docs/our kb/site/pages/a.js"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("theirs")
    before = contents(tmp_path)
    monkeypatch.chdir(tmp_path)
    notes = "\n".join(json.loads(kbtool("init", "docs/our kb", "--standalone", "--json").out)["notes"])
    assert before.items() <= contents(tmp_path).items()
    assert job(tmp_path, "kbtool-docs-our-kb")["env"]["KBTOOL_WIKI"] == "docs/our kb/wiki"
    assert "kbtool lint --wiki 'docs/our kb/wiki'" in notes
    assert "./docs/our kb/.kbtool/probe.schema.json" in notes
    assert not Path("docs/our kb/site/.gitignore").exists()


def test_the_hook_runs_the_installed_kbtool_and_fails_on_a_bad_page(project):
    [repository] = yaml.safe_load(Path(".pre-commit-config.yaml").read_text())["repos"]
    [hook] = repository["hooks"]
    assert (repository["repo"], hook["language"]) == ("local", "system")
    assert kbtool(*shlex.split(hook["entry"])[1:]).status == 0
    Path("wiki/bad.md").write_text("No frontmatter.")
    assert kbtool(*shlex.split(hook["entry"])[1:]).status == 1


@pytest.mark.parametrize("source", ["", "kbtool", "git+https://example.org/kbtool@1a2b"])
def test_the_workflow_never_installs_by_name(project, source):
    [script] = [step["run"] for step in job(project)["steps"] if step.get("name") == "Install kbtool"]
    command = ["bash", "-ec", f'python() {{ echo "python $*"; }}\n{script}']
    done = subprocess.run(command, env=os.environ | {"KBTOOL_SOURCE": source}, capture_output=True, text=True)
    assert (f"pip install kbtool[cu13] @ {source}" in done.stdout) == (done.returncode == 0) == ("://" in source)


@pytest.mark.parametrize(
    ("recorded", "source"),
    [
        (
            {"url": "https://me:secret@example.org/kbtool.git", "vcs_info": {"vcs": "git", "commit_id": "1a2b"}},
            "git+https://example.org/kbtool.git@1a2b",
        ),
        ({"url": "https://example.org/kbtool-0.1.0.whl"}, "https://example.org/kbtool-0.1.0.whl"),
        ({"url": "https://example.org/kbtool-0.1.0.whl?token=secret"}, "${{ vars.KBTOOL_SOURCE }}"),
        ({"url": "file:///home/me/kbtool"}, "${{ vars.KBTOOL_SOURCE }}"),
    ],
)
def test_the_workflow_installs_from_where_this_kbtool_came(tmp_path, monkeypatch, recorded, source):
    (info := tmp_path / "kbtool-0.1.0.dist-info").mkdir()
    (info / "direct_url.json").write_text(json.dumps(recorded))
    monkeypatch.syspath_prepend(tmp_path)
    said = kbtool("init", tmp_path / "new", "--standalone").out
    assert job(tmp_path / "new")["env"]["KBTOOL_SOURCE"] == source
    assert ("Set the repository variable" in said) == ("vars." in source)


def test_a_home_folder_in_git_is_not_the_wikis_repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    assert origins.repository_of(tmp_path / "notes") is None


@pytest.mark.parametrize(
    ("there", "said"), [("wiki/page.md", "stricter rules"), ("vocabulary.yaml", "a wiki already"), ("wiki", "a file")]
)
def test_what_is_in_the_way_is_named_and_kept(tmp_path, there, said):
    (tmp_path / there).parent.mkdir(exist_ok=True)
    (tmp_path / there).write_text("theirs")
    ran = kbtool("init", tmp_path)
    assert (ran.status, said in ran.err, (tmp_path / there).read_text()) == (2, True, "theirs")
