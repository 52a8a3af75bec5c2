import io
import os

import pytest

from kbtool.decoding import decode, decode_stream
from kbtool.errors import KbError
from kbtool.files import is_inside, read_text, write_atomic


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, end):
    (tmp_path / "a").write_bytes(f"a: 3 µs{end}b{end}".encode(encoding))
    assert read_text(tmp_path / "a") == "a: 3 µs\nb\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["", "é", "# 日本語\n", "\x1b[1mbold\x1b[0m", "# coding: latin-1\nµ"])
def test_the_mark_decides_for_files_and_streams(encoding, text, caplog):
    data = f"\ufeff{text}".encode(encoding)
    assert decode(data) == decode_stream(data, io.BytesIO(data)).read() == text
    assert not caplog.records


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["", "é", "a × b – “c”", "int a;\n" * 50_000 + "// 3 µs"], ids=len)
def test_short_and_long_text_without_a_mark(encoding, text):
    assert decode(text.encode(encoding)) == text


def test_a_stray_byte_does_not_turn_the_mark_into_text():
    assert decode("--- µ".encode("utf-8-sig") + b"\xff") == "--- µ\ufffd"
    assert decode("--- µ".encode("utf-16") + b"\n") == "--- µ\ufffd"


def test_comments_in_another_code_page_leave_the_code_alone():
    code = "__global__ void add(float* x) { x[threadIdx.x] += 1; }\n"
    assert decode(f"// 各要素に、一を足す。\n{code}".encode("cp932")).endswith(f"\n{code}")


def test_a_stream_may_have_its_head_end_inside_a_character():
    data = "3 µs".encode()
    assert decode_stream(data[:3], io.BytesIO(data)).read() == "3 µs"


def test_a_file_over_the_limit_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(b"a" * (2 * 2**20 + 1))
    with pytest.raises(KbError, match="larger than 2 MiB"):
        read_text(tmp_path / "a")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_atomic(tmp_path / "new/a", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(KbError, match="No space left"):
        write_atomic(tmp_path / "new/a", "new")
    assert [path.read_text() for path in (tmp_path / "new").iterdir()] == ["old"]


def test_is_inside_follows_links(tmp_path):
    (tmp_path / "out").symlink_to(tmp_path.parent)
    assert [is_inside(tmp_path / name, tmp_path) for name in ("a/../b", "../b", "out/b")] == [True, False, False]
