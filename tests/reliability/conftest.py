import tempfile

import pytest

from tests.little_wiki import wiki  # noqa: F401


@pytest.fixture(autouse=True)
def own_place(tmp_path, tmp_path_factory, monkeypatch):
    """The lock for the GPU's turn is in the temporary folder, and these tests must not wait for the real one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", scratch := str(tmp_path_factory.mktemp("tmp")))
    monkeypatch.setattr(tempfile, "tempdir", scratch)


@pytest.fixture
def app(wiki):  # noqa: F811
    """A project task of two files, and a faster version of both beside it."""
    wiki.write("app/task.yaml", "kind: project\nfiles: [a.sh, b.sh]\ncheck: sh a.sh\nbenchmark: sh a.sh\n")
    for name, text in {"app/a.sh": "echo 100 us", "app/b.sh": "# old", "a.sh": "echo 50 us", "b.sh": "# new"}.items():
        wiki.write(name, f"{text}\n")
    return wiki.folder / "app"
