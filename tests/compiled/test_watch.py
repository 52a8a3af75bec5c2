"""A long-lived reader notices every way of changing a page, at once, whether or not the system sends events."""

import os
import shutil

import pytest

from kbtool.compiled import file_events
from kbtool.compiled.watch import ChangeWatcher


def replace(root):
    (root.parent / "new").write_text("Other words")
    (root.parent / "new").replace(root / "topic/page.md")


def swap(root):
    shutil.copytree(root.rename(root.with_name("old")), root)


CHANGES = {
    "edited": lambda root: (root / "topic/page.md").write_text("Other words"),
    "replaced": replace,
    "added": lambda root: (root / "topic/new.md").write_text("Words"),
    "removed": lambda root: (root / "topic/page.md").unlink(),
    "folder moved": lambda root: (root / "topic").rename(root / "other"),
    "wiki swapped": swap,
    "behind a symbolic link": lambda root: (root.parent / "linked").write_text("Other words"),
    "behind a hard link": lambda root: (root.parent / "twin").write_text("Other words"),
    "vocabulary made": lambda root: (root / "vocabulary.yaml").write_text("{}"),
}


@pytest.mark.parametrize("events", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen_by_the_next_call_and_stays_seen(tmp_path, monkeypatch, change, events):
    if not events:
        monkeypatch.setattr(file_events, "_LOCAL", set())
    (root := tmp_path / "wiki").joinpath("topic").mkdir(parents=True)
    for path in (root / "topic/page.md", tmp_path / "linked", tmp_path / "twin"):
        path.write_text("Words")
    (root / "topic/soft.md").symlink_to(tmp_path / "linked")
    (root / "topic/hard.md").hardlink_to(tmp_path / "twin")
    for folder in (root, root / "topic"):
        os.utime(folder, (0, 0))  # the clock for files ticks more slowly than this test runs
    watch = ChangeWatcher(root)
    assert [watch.changed() for _ in range(3)] == [False] * 3
    CHANGES[change](root)
    assert [watch.changed() for _ in range(2)] == [True] * 2
