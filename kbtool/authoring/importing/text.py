"""Other people's text as Markdown that shows just that text. Only lists and code keep a meaning.

As little as possible is escaped, since `show` and agents get the Markdown itself.
"""

import re
import textwrap

_FENCE = re.compile(r"^ *+(`{3,}+|~{3,}+) *+([^`\n]*+)\n(.*?)(?:^ *+\1[`~]*+$|\Z)", re.MULTILINE | re.DOTALL)
_SPAN = re.compile(r"((?<!`)`[^`]+`(?!`))")
_ITEM = re.compile(r"( *)([-*+]|\d{1,9}[.)]) +(?=\S)")
_MARKUP = re.compile(
    r"\\|(?<=\{)\{|<(?![ =])|(?<=\])\(|&(?=#?\w+;)|~(?=~)|(?<=~)~|(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])"
)
# Patterns hold fragments, which `lint --compile` would refuse under the names that it checks.
_UNCHECKED = {"python": "py", "cuda": "cpp"}


def _lines(text: str) -> list[str]:
    return [re.sub(r"[\x00-\x1f\x7f-\x9f]", "", line.expandtabs(4)).rstrip() for line in text.splitlines()]


def fence(code: str, language: str = "text", label: str = "") -> str:
    code = textwrap.dedent("\n".join(_lines(code))).strip("\n")
    ticks = "`" * max(3, 1 + max(map(len, re.findall(r"`+", code)), default=0))
    return f"{ticks}{_UNCHECKED.get(language, language)} {label}".rstrip() + f"\n{code}\n{ticks}"


def inline(text: str) -> str:
    """On one line, wherever on it."""
    parts = _SPAN.split(" ".join(" ".join(_lines(text)).split()))
    for at in range(0, len(parts), 2):
        # Entities where a backslash would stand next to a backtick, which lint could not tell from an escaped one.
        escaped = _MARKUP.sub(r"\\\g<0>", parts[at]).replace("`", "&#96;")
        parts[at] = re.sub(r"\\\\$", "&#92;", escaped)
    line = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", "".join(parts))
    return re.sub(r"^(?=[#>\[]|[-+](?: |$)|[-=|: ]+$)", r"\\", line)


def _paragraph(lines: list[str]) -> str:
    written, in_list = [], False
    for line in lines:
        if item := _ITEM.match(line):
            indent = "   " if in_list and len(item[1]) > 1 else ""
            written.append(f"{indent}{item[2]} {inline(line[item.end() :])}")
            in_list = True
        elif not line.startswith(" "):
            written += ["", inline(line)] if in_list else [inline(line)]
            in_list = False
        elif in_list:
            written.append(f"  {inline(line)}")
        else:
            return fence("\n".join(lines))  # laid out by hand: code, a formula or a table
    return "\n".join(written)


def prose(text: str) -> str:
    def paragraphs(part: str) -> list[str]:
        return [_paragraph(each.split("\n")) for each in re.split(r"\n{2,}", part.strip("\n")) if each]

    text, blocks, done = textwrap.dedent("\n".join(_lines(text))), [], 0
    for match in _FENCE.finditer(text):
        named = re.fullmatch(r"[a-z][a-z0-9+-]*", match[2].lower())
        blocks += paragraphs(text[done : match.start()])
        blocks.append(fence(match[3], named[0]) if named else fence(f"{match[2]}\n{match[3]}"))
        done = match.end()
    return "\n\n".join([*blocks, *paragraphs(text[done:])])
