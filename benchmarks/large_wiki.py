"""Makes a lint-clean wiki of any size, for timing: `python benchmarks/large_wiki.py FOLDER --pages 3000`.

Each page takes the shape of a bundled one: its type, filters, sections, code and number of phrasings. Its prose is new,
drawn word by word from the bundled pages of the same topic. So it reads as nonsense, and costs what real text costs.
"""

import argparse
import random
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import frontmatter
import yaml

BUNDLED = Path(__file__).resolve().parents[1] / "wiki"
PAGES_A_FOLDER = 20
JUMP_CHANCE = 0.2  # of leaving the chain of words for any word of the topic, so that no two passages are alike
_KEPT_KEYS = ("type", "requires_sm", "architectures", "bottlenecks", "operators", "languages", "sources", "header")
_FENCED = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)
_NOT_PROSE = re.compile(r"\{\{.*?\}\}|\]\([^)]*\)")
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@dataclass
class Shape:
    """What a generated page copies from a bundled one."""

    topic: str
    meta: dict[str, Any]
    sections: list[tuple[str, int, list[str]]]
    """Each heading, how many words stand under it, and its blocks of code."""


class Writer:
    """Learns the bundled pages' shapes and words, and writes new pages from them."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.shapes: list[Shape] = []
        self._words: dict[str, list[str]] = defaultdict(list)
        self._next: dict[tuple[str, str], list[str]] = defaultdict(list)
        for path in sorted(BUNDLED.rglob("*.md")):
            self._learn(path)

    def _learn(self, path: Path) -> None:
        page, topic = frontmatter.load(str(path)), path.parent.name
        meta: dict[str, Any] = page.metadata
        parts = ["", *re.split(r"^## (.+)\n", page.content, flags=re.MULTILINE)]
        sections, words = [], _words(" ".join([meta["title"], *meta.get("asked_as", [])]))
        for heading, text in zip(parts[::2], parts[1::2], strict=True):
            prose = _words(_FENCED.sub(" ", text))
            words += prose
            # Only a probe can back a Measured section.
            sections.append((heading.replace("Measured", "Notes"), len(prose), _FENCED.findall(text)))
        self.shapes.append(Shape(topic, meta, sections))
        self._words[topic] += words
        for word, following in pairwise(words):
            self._next[topic, word].append(following)

    def prose(self, topic: str, count: int) -> str:
        words = [""]
        for _ in range(count):
            chain = self._next.get((topic, words[-1])) if self.chance.random() > JUMP_CHANCE else None
            words.append(self.chance.choice(chain or self._words[topic]))
        return " ".join(words[1:])

    def page(self, shape: Shape, number: int, others: list[str]) -> str:
        """`others` are the files that it may link to."""

        def like(text: str) -> str:
            return self.prose(shape.topic, max(5, len(str(text).split())))

        linked = self.chance.sample(others, min(3, len(others)))
        meta = {key: shape.meta[key] for key in _KEPT_KEYS if key in shape.meta}
        meta["title"] = like(shape.meta["title"]).capitalize()
        meta["evidence_level"] = "spec" if meta.get("sources") else "inferred"
        meta |= {key: list(map(like, shape.meta[key])) for key in ("asked_as", "errors") if key in shape.meta}
        meta["related"] = [Path(file).stem for file in linked[1:]]
        if name := shape.meta.get("func_name"):
            meta["title"] = meta["func_name"] = f"{name}_v{number}"
            meta["signature"] = shape.meta["signature"].replace(name, meta["func_name"])
        body = []
        for heading, count, code in shape.sections:
            body += [f"## {heading}"] if heading else []
            body += [f"{self.prose(shape.topic, max(5, count)).capitalize()}."] if heading or count else []
            body += code
        body += [f"See also [{self.prose(shape.topic, 3)}](../{file})." for file in linked[:1]]
        front = yaml.dump(meta, Dumper=_DUMPER, sort_keys=False, allow_unicode=True, width=1000)
        return f"---\n{front}---\n" + "\n\n".join(body) + "\n"


def _words(text: str) -> list[str]:
    return re.findall(r"[A-Za-z]\w*(?:'[a-z]+)?", _NOT_PROSE.sub(" ", text))


def make_wiki(folder: Path, pages: int, seed: int = 0) -> Path:
    """Writes `folder`/wiki, which must not exist, and returns it."""
    root, writer = folder / "wiki", Writer(seed)
    root.mkdir(parents=True)
    files: list[str] = []
    for number in range(pages):
        shape = writer.chance.choice(writer.shapes)
        file = f"part-{number // PAGES_A_FOLDER}/{shape.topic}-{number}.md"
        (root / file).parent.mkdir(exist_ok=True)
        (root / file).write_text(writer.page(shape, number, files), encoding="utf-8")
        files.append(file)
    shutil.copyfile(BUNDLED / "vocabulary.yaml", root / "vocabulary.yaml")  # last, so that it marks a finished wiki
    return root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the pages go into FOLDER/wiki")
    parser.add_argument("--pages", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if (arguments.folder / "wiki").exists():
        parser.error(f"{arguments.folder / 'wiki'} exists. Name a new folder.")
    print(make_wiki(arguments.folder, arguments.pages, arguments.seed))


if __name__ == "__main__":
    main()
