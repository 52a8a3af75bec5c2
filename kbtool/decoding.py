"""Turns bytes into text, however an editor or a shell saved them."""

import io
import json
from typing import BinaryIO


def encoding_of(data: bytes) -> str:
    """The codec of a whole file: UTF-8, -16 or -32, or else Windows-1252."""
    encoding = json.detect_encoding(data)
    if encoding != "utf-8" or data.isascii():
        return encoding
    from bs4.dammit import UnicodeDammit  # slow to import

    return str(UnicodeDammit(data, [encoding, "cp1252", "latin-1"]).original_encoding)


def decode(data: bytes) -> str:
    """A whole file as text, with LF line ends and no byte order mark."""
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(data), errors="replace").read().lstrip("\ufeff")


def decode_stream(head: bytes, stream: BinaryIO) -> io.TextIOWrapper:
    """A stream that starts with `head` as text, read piece by piece. Bytes of a legacy code page become U+FFFD."""
    return io.TextIOWrapper(stream, encoding=json.detect_encoding(head), errors="replace")
