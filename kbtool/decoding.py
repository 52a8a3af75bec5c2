"""Turns bytes into text, however an editor or a shell saved them."""

import io
import json
from typing import BinaryIO


def decode(data: bytes) -> str:
    """A whole file as text, with LF line ends and no byte order mark. It may be UTF-8, -16, -32 or Windows-1252."""
    import logging

    from bs4.dammit import UnicodeDammit  # slow to import, and most commands read only the cache

    logging.getLogger("bs4.dammit").disabled = True  # it warns about every empty file
    text = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "cp1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_stream(head: bytes, stream: BinaryIO) -> io.TextIOWrapper:
    """A stream that starts with `head` as text, read piece by piece. Bytes of a legacy code page become U+FFFD."""
    return io.TextIOWrapper(stream, encoding=json.detect_encoding(head), errors="replace")
