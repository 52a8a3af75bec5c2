"""The index follows the pages, whatever happens to it."""

import json
import random
import shutil
import time

import pytest

from kbtool import KbError
from kbtool.files import cache_folder

ATOMICS = {"title": "Contended atomics serialize", "body": "Every thread adds to one histogram bin."}


def first(wiki, text):
    return next((hit.id for hit in wiki.query(text)), None)


def test_only_changed_passages_are_embedded(folder):
    folder.open().refresh_index()
    folder.open().refresh_index()
    assert len(folder.embedded) == 1
    page = folder.root / "spills.md"
    page.write_text(page.read_text().replace("no longer fit", "cannot stay"))
    folder.open().refresh_index()
    page.rename(folder.root / "renamed.md")
    assert first(folder.open(), "slower after launch bounds") == "renamed"
    assert folder.embedded[1:] == [1]


def test_an_open_wiki_sees_pages_added_edited_and_removed(folder):
    wiki = folder.open()
    assert first(wiki, "histogram") is None
    folder.write("new/atomics", **ATOMICS)
    assert first(wiki, "histogram") == "atomics"
    folder.write("new/atomics", **ATOMICS | {"body": "Every thread adds to one counter."})
    assert "one counter" in wiki.show("atomics").text
    (folder.root / "new/atomics.md").unlink()
    assert first(wiki, "contended atomics") is None


def test_an_open_wiki_sees_the_work_of_another_process(folder):
    wiki = folder.open()
    wiki.refresh_index()
    folder.write("atomics", **ATOMICS)
    (folder.root / "spills.md").unlink()
    assert "Contended atomics" in folder.run("query", "histogram").stdout
    assert wiki.query("atomic contention") == folder.open().query("atomic contention") != []
    assert len(folder.embedded) == 1
    shutil.rmtree(cache_folder())
    assert "Contended atomics" in folder.run("query", "histogram").stdout
    assert first(wiki, "fp32 maths sluggish, GeForce graphics") == "doubles"


def test_two_wikis_in_one_process_take_turns(folder):
    one, other = folder.open(), folder.open()
    for at, (writer, reader) in enumerate([(one, other), (other, one), (one, other)]):
        folder.write(f"page{at}", "Nothing else.", title=f"Name{at}")
        assert first(writer, f"Name{at}") == first(reader, f"Name{at}") == f"page{at}"


def test_concurrent_builds_embed_once_and_agree(folder):
    processes = [folder.start("query", "slower after launch bounds", "--json") for _ in range(3)]
    outputs = [process.communicate() for process in processes]
    assert len({out for out, _ in outputs}) == 1 and json.loads(outputs[0][0])["hits"][0]["id"] == "spills"
    assert sum("Indexing" in err for _, err in outputs) == 1


def test_a_killed_build_leaves_a_usable_index(folder):
    chance, wiki = random.Random(0), folder.open()
    for turn in range(5):
        phrasings = [f"symptom {turn} {n}" for n in range(150)]
        folder.write("atomics", **ATOMICS, asked_as=phrasings)
        with folder.start("query", "histogram") as process:
            assert any("Indexing" in line for line in process.stderr)
            time.sleep(chance.uniform(0, 0.8))
            process.kill()
        assert first(wiki, "fp32 maths sluggish, GeForce graphics") == "doubles"
        assert first(wiki, phrasings[-1]) == "atomics"


def _overwrite(data):
    return random.Random(0).randbytes(len(data))


DAMAGE = {
    "overwritten": _overwrite,
    "emptied": lambda data: b"",
    "halved": lambda data: data[: len(data) // 2],
    "tail overwritten": lambda data: data[:8192] + _overwrite(data[8192:]),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("files", ["pages.db", "chroma.sqlite3", "*.bin", "*"])
def test_a_damaged_cache_is_built_again(folder, files, damage):
    text = "fp32 maths sluggish, GeForce graphics registers"
    expected = folder.open().query(text)
    damaged = [path for path in cache_folder().rglob(files) if path.is_file()]
    assert damaged and expected
    for path in damaged:
        data = DAMAGE[damage](path.read_bytes())
        path.unlink()  # the first wiki may still have it mapped
        path.write_bytes(data)
    assert folder.open().query(text) == expected


def test_a_large_index_is_kept_until_its_graph_is_damaged(folder):
    """Chroma saves its graph only from a thousand passages on."""

    def answer_and_state():
        done = folder.run("query", "fp32 maths sluggish, GeForce graphics")
        assert "doubles" in done.stdout
        return next(cache_folder().rglob("state")).read_text()

    folder.write("many", "Numbers.", title="Many", asked_as=[f"n{n}" for n in range(1100)])
    folder.open().refresh_index()
    built = next(cache_folder().rglob("state")).read_text()
    assert answer_and_state() == answer_and_state() == built
    graph = next(cache_folder().rglob("data_level0.bin"))
    graph.write_bytes(_overwrite(graph.read_bytes()))
    assert answer_and_state() != built


def test_an_unusable_cache_folder_is_named(folder, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KBTOOL_CACHE", str(tmp_path / "file"))
    wiki = folder.open(model="none")
    assert wiki.query(bottleneck="compute")[0].id == "doubles"
    with pytest.raises(KbError, match="set KBTOOL_CACHE"):
        wiki.query("spills")
