import pytest

from tests.command_line import kbtool


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A stand-alone wiki, just started, as the current folder."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    assert kbtool("init", "--standalone").status == 0
    return folder
