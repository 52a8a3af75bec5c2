"""The words that pages and queries may use, with their aliases."""

import re
from dataclasses import dataclass, field

from kbtool.errors import KbError, suggest

KINDS = ("bottlenecks", "operators", "languages")


def normal(word: str) -> str:
    return re.sub(r"[\s_]+", "-", word.strip().lower())


@dataclass
class Vocabulary:
    """Maps each spelling of a bottleneck, operator or language to the word that it stands for."""

    words: dict[str, dict[str, str]] = field(default_factory=lambda: {kind: {} for kind in KINDS})
    """For each kind, every accepted spelling and the word that it stands for."""
    parents: dict[str, str] = field(default_factory=dict)

    def add(self, kind: str, word: str, aliases: list[str]) -> None:
        for spelling in (word, *aliases):
            self.words[kind].setdefault(normal(spelling), normal(word))

    def over(self, base: "Vocabulary") -> "Vocabulary":
        """Both sets of words. Where they give one spelling two meanings, this one's stands."""
        words = {}
        for kind, own in self.words.items():
            words[kind] = {spelling: own.get(word, word) for spelling, word in base.words[kind].items()} | own
        named = words["bottlenecks"]
        parents = {child: named[parent] for child, parent in base.parents.items() if named[child] == child}
        parents = {child: parent for child, parent in parents.items() if self.parents.get(parent, parent) != child}
        return Vocabulary(words, parents | self.parents)

    def find(self, kind: str, word: str) -> str | None:
        return self.words[kind].get(normal(word))

    def require(self, kind: str, word: str) -> str:
        if found := self.find(kind, word):
            return found
        hint = suggest(normal(word), self.words[kind])
        if self.words[kind] and not hint.endswith("?"):
            hint = f"Known: {', '.join(self.canonical(kind))}."
        raise KbError(f"Unknown {kind.removesuffix('s')} '{word}'. {hint}")

    def canonical(self, kind: str) -> list[str]:
        return list(dict.fromkeys(self.words[kind].values()))

    def with_children(self, bottleneck: str) -> set[str]:
        """Two levels down, since a wiki that extends another may give children to one of its children."""
        near = {bottleneck, *(child for child, parent in self.parents.items() if parent == bottleneck)}
        return near | {child for child, parent in self.parents.items() if parent in near}

    def with_parents(self, bottlenecks: list[str]) -> list[str]:
        near = [*bottlenecks, *filter(None, map(self.parents.get, bottlenecks))]
        return list(dict.fromkeys([*near, *filter(None, map(self.parents.get, near))]))

    def mentioned(self, text: str) -> list[str]:
        """The finer bottlenecks that a text names, for pages that list none."""
        joined = f"-{re.sub(r'[^a-z0-9]+', '-', text.lower())}-"
        named = (word for spelling, word in self.words["bottlenecks"].items() if f"-{spelling}-" in joined)
        return [word for word in dict.fromkeys(named) if word in self.parents]
