"""The index follows the pages, whatever happens to it."""

import asyncio
import contextlib
import json
import os
import random
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock, Timeout
from mcp import Client, StdioServerParameters

from kbtool import Wiki
from kbtool.compiled.cache import wiki_cache
from kbtool.files import cache_folder
from kbtool.search import chroma_folder, searcher, vectors

SLUGGISH = "fp32 maths sluggish, GeForce graphics"  # no page has one of these words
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
    assert first(wiki, SLUGGISH) == "doubles"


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


def test_a_killed_build_recovers_with_the_same_answers(folder, member):
    """The kills fall anywhere in the time that a whole run's indexing takes on this machine."""

    def edit(turn, *folders):
        for each in folders:
            each.write("atomics", **ATOMICS, asked_as=[f"bin {turn} {n}" for n in range(250)])

    def answers(each):
        wiki = each.open()
        return [[(h.id, round(h.score, 2)) for h in wiki.query(text)] for text in (SLUGGISH, "bin 3 200", "TMA")]

    chance, seconds = random.Random(0), None
    for turn in range(4):
        edit(turn, folder)
        with folder.start("query", "histogram") as process:
            assert any("Indexing" in line for line in process.stderr)
            start = time.monotonic()
            if seconds is None:
                process.stdout.readline()
                seconds = time.monotonic() - start
            else:
                time.sleep(chance.uniform(0, seconds))
            process.kill()
        recovered = answers(folder)
        assert recovered[0][0][0] == "doubles"
    edit(turn, untouched := member("untouched"))
    assert recovered == answers(untouched)


def test_wikis_share_the_vectors_of_the_pages_they_have_in_common(folder, tmp_path):
    folder.open().refresh_index()
    team = type(folder)(tmp_path / "team")
    team.write("atomics", **ATOMICS)
    assert first(team.open(), SLUGGISH) == "doubles"
    assert team.embedded == [2]


def test_a_growing_wiki_is_spread_over_collections_and_answers_alike(folder, monkeypatch):
    def answers():
        wiki = folder.open()
        return [wiki.query(SLUGGISH, **filters) for filters in ({}, {"arch": "sm80"}, {"bottleneck": "compute"})]

    whole = answers()
    monkeypatch.setattr(chroma_folder, "SHARD_PASSAGES", 5)
    folder.write("atomics", **ATOMICS)
    assert first(folder.open(), "contended atomics") == "atomics"
    (folder.root / "atomics.md").unlink()
    assert answers() == whole and len(list(cache_folder().rglob("header.bin"))) == 4


@pytest.fixture
def hurried(folder, monkeypatch):
    """A wiki of three batches, with time for one at a go."""
    for name in ("PATIENCE_SECONDS", "TURN_SECONDS"):
        monkeypatch.setattr(searcher, name, -1)
    monkeypatch.setattr(vectors, "LEAST_PASSAGES", 1)
    monkeypatch.setattr(vectors, "_EMBED_BATCH", 8)
    return folder


def test_a_query_answers_from_what_is_ready_and_says_so(hurried, caplog):
    wiki, text = hurried.open(), "my float arithmetic is slow on a GeForce card"
    early = wiki.query(text)
    assert early[0].id == "doubles" and "% built" in caplog.text
    assert wiki.query(text, bottleneck="compute")[0].id == "doubles"
    wiki.refresh_index()
    caplog.clear()
    assert first(wiki, text) == "doubles" and not caplog.text
    assert hurried.embedded == [17, 9, 1]


def test_a_long_build_lets_a_query_in(hurried, caplog):
    asker, asked = hurried.open(), []
    queue = FileLock(wiki_cache(hurried.root.resolve()) / "queue.lock")

    def ask_once(*_):
        if not asked:
            asked.append(pool.submit(first, asker, "TMA"))
            with contextlib.suppress(Timeout):
                while not asked[0].done():  # until it stands in the queue
                    with queue.acquire(blocking=False):
                        pass
                    time.sleep(0.01)

    with ThreadPoolExecutor(1) as pool:
        Wiki.open(hurried.root, progress=ask_once).refresh_index()
    assert asked[0].result() == "tensor-maps" and "% built" in caplog.text


def test_a_running_mcp_server_sees_the_work_of_another_process(folder):
    async def session():
        command = ["-m", "kbtool", "mcp", "--wiki", str(folder.root)]
        async with Client(StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))) as client:

            async def ask(text):
                return [
                    hit["id"] for hit in (await client.call_tool("query", {"text": text})).structured_content["hits"]
                ]

            assert await ask("histogram") == []
            folder.write("atomics", **ATOMICS)
            assert await ask("histogram") == ["atomics"]
            (folder.root / "doubles.md").rename(folder.root / "literals.md")
            shutil.rmtree(cache_folder())
            folder.open().refresh_index()
            assert (await ask(SLUGGISH))[0] == "literals"

    asyncio.run(session())
