"""A reply, as models really write them, read into a proposal."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from markdown_it import MarkdownIt

from kbagent.tasks.spec import Files
from kbagent.trials.submitting import Submission

MAX_NOTE_CHARS = 200  # a note is one line of the brief
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)|\A.*?^</think>", re.DOTALL | re.MULTILINE)


class Unusable(Exception):
    """Says what is wrong with a reply, in words that go back to its author."""


def _field(name: str, prose: str) -> str:
    match = re.search(rf"^[#*\- ]*{name}\**:\**[ \t]*(.*)", prose, re.IGNORECASE | re.MULTILINE)
    return match[1].strip() if match else ""


def _blocks(reply: str) -> Iterator[tuple[str, str, str]]:
    """For each fenced block: the prose before it, the words on its fence, and its code."""
    lines, end = reply.split("\n"), 0
    # A tag in the prose would otherwise open an HTML block that swallows the fence.
    for token in MarkdownIt("commonmark", {"html": False}).parse(reply):
        if token.type == "fence" and token.map:
            prose, end = "\n".join(lines[end : token.map[0]]), token.map[1]
            if end - token.map[0] != token.content.removesuffix("\n").count("\n") + 3 and token.content:
                raise Unusable("it ends inside a code block")
            yield prose, token.info, token.content


def _named(label: str, editable: Sequence[str]) -> str | None:
    words = {label.strip("`* "), *(word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./+-]+", label))}
    names = [name for name in editable if name in words] or [name for name in editable if Path(name).name in words]
    return names[0] if len(names) == 1 else None


def _files(blocks: list[tuple[str, str, str]], editable: Sequence[str]) -> Files:
    """A block under a 'File:' line wins. Else the longest does, since models also quote the lines that they changed."""
    declared: Files = {}
    guessed: Files = {}
    for prose, info, code in blocks:
        label, line_above = _field("file", prose), prose.strip().rpartition("\n")[2]
        if name := _named(label, editable):
            declared[name] = code
        elif label and len(editable) > 1:
            raise Unusable(f"'{label[:80]}' is not one of the editable files, {', '.join(editable)}")
        elif name := editable[0] if len(editable) == 1 else _named(f"{line_above} {info}", editable):
            guessed[name] = max(code, guessed.get(name, ""), key=len)
    if not (declared or guessed):
        raise Unusable(f"no code block has a 'File:' line above it that names one of {', '.join(editable)}")
    return declared or guessed


def read_reply(reply: str, editable: Sequence[str], pages: Sequence[str], *, bare_code: bool) -> Submission:
    """With `bare_code`, a reply with no fence is the file itself. Only ids among `pages` are believed."""
    reply = _THINKING.sub("", reply.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), count=1)
    if not reply.strip():
        raise Unusable("it is empty")
    blocks = list(_blocks(reply))
    if not blocks and bare_code and len(editable) == 1:
        return Submission({editable[0]: reply}, "")
    if not any(code.strip() for _, _, code in blocks):
        raise Unusable("it has no code in a fenced block")
    files = _files(blocks, editable)
    if any(re.search(r"^@@ .*@@", text, re.MULTILINE) for text in files.values()):
        raise Unusable("it is a diff, and the whole file is needed")
    prose = reply
    for _, _, code in blocks:
        prose = prose.replace(code, "\n", 1)
    cited = re.findall(r"[\w-]+", _field("pitfalls?", prose))
    return Submission(files, _field("change", prose)[:MAX_NOTE_CHARS], [id for id in pages if id in cited])
