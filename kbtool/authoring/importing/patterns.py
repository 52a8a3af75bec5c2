"""A Triton8-style YAML file, read into its patterns. Every value stays the text that was written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import yaml

from kbtool.documents import parse_yaml
from kbtool.errors import KbError
from kbtool.files import read_text

Value: TypeAlias = "str | list[Value] | dict[str, Value]"
_NAMING = ("id", "name", "title")
_DESCRIBING = (*_NAMING, "description", "rationale")


def folded(key: str) -> str:
    return re.sub(r"[\s-]+", "_", key.strip().lower())


@dataclass
class Pattern:
    """One piece of advice in a pattern file, with its fields and comments."""

    group: str
    """The key that it is listed under, such as `constraints`."""
    fields: dict[str, Value]
    lines: range
    comments: list[str] = field(default_factory=list)

    def key(self, *names: str) -> str | None:
        """The first of these that holds text, as the file spells it."""
        texts = {folded(key): key for key, value in self.fields.items() if isinstance(value, str) and value.strip()}
        return next((texts[name] for name in names if name in texts), None)

    def text(self, *names: str) -> str:
        key = self.key(*names)
        return str(self.fields[key]).strip() if key else ""


@dataclass
class PatternFile:
    """A file to import, split into its patterns."""

    path: Path
    text: str
    patterns: list[Pattern] = field(default_factory=list)
    rest: Pattern = field(default_factory=lambda: Pattern("", {}, range(0)))
    """The keys and comments that belong to no pattern."""


def _value(node: yaml.Node) -> Value:
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return "" if node.tag.endswith(":null") else str(node.value)
    own = {key.value: _value(value) for key, value in node.value}
    merged = own.pop("<<") if any(key.tag.endswith(":merge") for key, _ in node.value) else []
    for other in merged if isinstance(merged, list) else [merged]:
        own |= {key: value for key, value in other.items() if key not in own} if isinstance(other, dict) else {}
    return own


def _last_line(node: yaml.Node) -> int:
    """A collection's own end mark lies at the next token, past any comments on that."""
    if isinstance(node, yaml.ScalarNode) or not node.value:
        return int(node.end_mark.line - (node.end_mark.column == 0))
    return _last_line(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])


def _pattern(group: str, node: yaml.Node, id: str | None = None) -> Pattern:
    value = _value(node)
    fields: dict[str, Value] = value if isinstance(value, dict) else {"description": value}
    pattern = Pattern(group, fields, range(node.start_mark.line, _last_line(node) + 1))
    if id and not pattern.key("id"):
        pattern.fields = {**fields, "id": id}
    return pattern


def _has(node: yaml.Node, names: tuple[str, ...]) -> bool:
    return isinstance(node, yaml.MappingNode) and any(folded(key.value) in names for key, _ in node.value)


def _patterns(group: str, node: yaml.Node) -> list[Pattern]:
    if isinstance(node, yaml.SequenceNode) and any(_has(item, _DESCRIBING) for item in node.value):
        return [_pattern(group, item) for item in node.value if _value(item)]
    if _has(node, _DESCRIBING):
        return [_pattern(group, node, group)]
    if isinstance(node, yaml.MappingNode) and all(_has(item, _DESCRIBING) for _, item in node.value):
        return [_pattern(group, item, key.value) for key, item in node.value]
    return []


def _comments(text: str) -> Iterator[tuple[int, str]]:
    """They lie between tokens. YAML also takes the end of `see kernel #39` for one."""
    done = line = 0
    for token in yaml.scan(text, Loader=yaml.SafeLoader):
        assert token.start_mark
        assert token.end_mark
        start = token.start_mark.index
        if getattr(token, "style", None) in ("|", ">"):
            start += len(text[start : token.end_mark.index].partition("\n")[0])
        for at, between in enumerate(text[done:start].split("\n")):
            if "#" in between and not re.search(r"yaml-language-server:|^[\s#=*-]{5,}$", between):
                yield line + at, between.partition("#")[2].removeprefix(" ").rstrip()
        if token.end_mark.index >= done:
            done, line = token.end_mark.index, token.end_mark.line


def read_patterns(path: Path) -> PatternFile:
    text, first_line = read_text(path), 1
    if bare_list := re.match(r"(?:[ ]*(?:#.*|---[ ]*)?\n)*+(?= *- )", text):
        text, first_line = f"{bare_list[0]}patterns:\n{text[bare_list.end() :]}", 0
    # This holds the limits on size and nesting, and finds a key set twice, of which one would be lost.
    if problems := parse_yaml(text, str(path), first_line).problems:
        raise KbError("\n".join(f"{each.path}:{each.line}: {each.message}" for each in problems))
    try:
        root, comments = yaml.compose(text, Loader=yaml.SafeLoader), list(_comments(text))
    except yaml.YAMLError as error:
        raise KbError(f"{path}: Broken YAML: {' '.join(str(error).split())[:200]}. Mend it.") from error
    file = PatternFile(path, text)
    if root and _has(root, _NAMING) and _has(root, ("rationale", "pattern_before", "pattern_after", "severity")):
        file.patterns = [_pattern("patterns", root)]
    else:
        for key, node in root.value if root else ():
            found = _patterns(key.value, node)
            file.patterns += found
            if not found:
                file.rest.fields[key.value] = _value(node)
    if not file.patterns:
        raise KbError(
            f"{path} holds no patterns. They are listed under a key such as `patterns:` or `constraints:`, each with "
            "an `id`, a `name` or a `description`."
        )
    owners = {line: pattern for pattern in file.patterns for line in pattern.lines}
    last = 0
    for line, comment in comments:
        owners.get(line, file.rest).comments += ["", comment] if line > last + 1 else [comment]
        last = line
    return file
