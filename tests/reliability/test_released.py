from kbtool import Wiki
from tests.reliability.surface import released, removed, surface


def test_nothing_that_was_released_is_gone(tmp_path):
    now = surface(tmp_path)
    assert removed(released(), now) == {}
    now["kbtool query"].remove("--arch")
    del now["MCP show takes"]
    assert removed(released(), now) == {"kbtool query": ["--arch"], "MCP show takes": ["all of it"]}


def test_a_folder_that_only_resembles_a_checkout_keeps_all_its_pages(tmp_path):
    names = ["guides/a.md", "notes.md", "sources/b.md", "wiki/c.md"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("# A\n\nWords.\n")
    assert sorted(hit.path for hit in Wiki.open(tmp_path).query(limit=9)) == [str(tmp_path / name) for name in names]
