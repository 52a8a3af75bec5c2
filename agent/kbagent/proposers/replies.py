"""A reply, as models really write them, read into a proposal."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from markdown_it import MarkdownIt

from kbagent.tasks.spec import Files
from kbagent.trials.brief import NOTE_CHARS
from kbagent.trials.submitting import Submission

# Some chat templates open the tag themselves, so that a reply holds only its end.
_THINKING = re.compile(
    r"\A\s*<(think|thinking)>.*?(?:</\1>|\Z)|\A.*?(?:^\s*</think(?:ing)?>|</think(?:ing)?>(?=[ \t]*(?:$|`{3})))",
    re.DOTALL | re.MULTILINE,
)
_NOT_SOURCE = {
    **dict.fromkeys(["bash", "sh", "shell", "zsh"], (".sh", ".bash", "")),
    **dict.fromkeys(["console", "output", "log", "sass", "ptx"], (".ptx",)),
    **dict.fromkeys(["json", "yaml", "yml", "toml"], (".json", ".yaml", ".yml", ".toml")),
    **dict.fromkeys(["cmake", "make", "makefile"], (".txt", ".cmake", ".mk", "")),
}
"""A fence's language, and the only suffixes of files that such a block can be."""
_OLD = re.compile(r"\b(before|original|old|current|previous|existing|draft|instead of)\b", re.IGNORECASE)
_NEW = re.compile(r"\b(after|new|final|updated|optimi[sz]ed|improved|revised|fixed|corrected|faster)\b", re.IGNORECASE)
_LABEL_WORDS = 6  # a longer line is a sentence, which may speak of the old code and still lead to the new


class Unusable(Exception):
    """Says what is wrong with a reply, in words that go back to its author."""


class CutOff(Unusable):
    """The reply reached the length limit."""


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


def _can_be(name: str, line_above: str, info: str) -> bool:
    """Whether a block that does not say so may be this file's new text."""
    language = info.partition(" ")[0].lower()
    if language in _NOT_SOURCE and Path(name).suffix not in _NOT_SOURCE[language]:
        return False
    is_label = len(line_above.split()) <= _LABEL_WORDS
    return not (is_label and _OLD.search(line_above) and not _NEW.search(line_above))


def _whole_file(name: str, blocks: list[tuple[str, str]]) -> str:
    """Out of blocks with the line above each. Much shorter ones quote the lines that were changed."""
    longest = max(len(code) for _, code in blocks)
    long = [(line_above, code) for line_above, code in blocks if 2 * len(code) > longest]
    called_new = [code for line_above, code in long if _NEW.search(line_above)]
    texts = set(called_new or [code for _, code in long])
    if len(texts) != 1:
        raise Unusable(f"several code blocks could be {name}, so put 'File: {name}' above the right one")
    return texts.pop()


def _files(blocks: list[tuple[str, str, str]], editable: Sequence[str]) -> Files:
    """A block under a 'File:' line wins."""
    declared: Files = {}
    possible: dict[str, list[tuple[str, str]]] = {}
    for prose, info, code in blocks:
        label, line_above = _field("file", prose), prose.strip().rpartition("\n")[2]
        if name := _named(label, editable):
            declared[name] = code
        elif label and len(editable) > 1:
            raise Unusable(f"'{label[:80]}' is not one of the editable files, {', '.join(editable)}")
        else:
            name = editable[0] if len(editable) == 1 else _named(f"{line_above} {info}", editable)
            if name and _can_be(name, line_above, info):
                possible.setdefault(name, []).append((line_above, code))
    if not (declared or possible):
        raise Unusable(f"no code block has a 'File:' line above it that names one of {', '.join(editable)}")
    return declared or {name: _whole_file(name, found) for name, found in possible.items()}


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
    return Submission(files, _field("change", prose)[:NOTE_CHARS], [id for id in pages if id in cited])
