"""A new page or probe, with a TODO at each place to fill."""

import os
import re
from pathlib import Path, PurePosixPath

from kbtool.authoring.creating import create, place_in_wiki, quoted, shown, taken_ids, template
from kbtool.authoring.json_schema import schema_comment
from kbtool.compiled.source import Source
from kbtool.errors import KbError
from kbtool.hardware.arch import arch_name
from kbtool.pages.folder import is_strict, probes_folder
from kbtool.pages.page import VALUE_REFERENCE
from kbtool.pages.vocabulary import Vocabulary, normal

_USUAL_FOLDERS = {"pattern": "patterns", "api-definition": "apis", "hardware": "hardware"}


def _likely_bottleneck(vocabulary: Vocabulary, place: PurePosixPath) -> str:
    """Only a start, marked as one: the finest that the path names, else the first there is."""
    folders = filter(None, (vocabulary.find("bottlenecks", part) for part in reversed(place.parts)))
    return next(iter([*vocabulary.mentioned(str(place)), *folders, *vocabulary.canonical("bottlenecks")]), "")


def new_page(root: Path, kind: str, name: str, title: str | None = None, bottleneck: str | None = None) -> Path:
    source = Source(root, with_user_records=False)
    qualified = name.rpartition("/")[2]
    if kind == "api-definition":
        name = re.sub(r"(?:\w*::)+", "", name)
    place = place_in_wiki(re.sub(r"(?i)(/index)?\.md$", "", name), root)
    word, folder = place.name, place.parent if place.parent.name else PurePosixPath(_USUAL_FOLDERS.get(kind, ""))
    if kind == "pattern":
        word = bottleneck = source.vocabulary.require("bottlenecks", normal(word).removeprefix("pattern-"))
    elif kind == "hardware":
        word = arch_name(word)
    id = f"pattern-{word}" if kind == "pattern" else word
    path = root / folder / (f"{word}/index.md" if kind == "skill" else f"{word}.md")
    remark = ""
    if id in source.bundled:  # a draft should not take a finished page's place
        id, remark = f"our-{id}", f"  # with the id {id}, this page would hide the bundled one"
    if other := taken_ids(source).get(id.lower()):
        raise KbError(f"The id '{id}' is taken by {shown(other)}. Edit that page, or choose another name.")
    if title and VALUE_REFERENCE.search(title):
        raise KbError("A title cannot hold a {{ value }}. Put it in the page's text.")
    if bottleneck:
        bottlenecks = f"[{quoted(source.vocabulary.require('bottlenecks', bottleneck))}]"
    else:
        bottlenecks = f"[{_likely_bottleneck(source.vocabulary, place)}]  # TODO: check; see vocabulary.yaml"
    function = qualified.removesuffix(".md")
    usual_title = function if kind == "api-definition" else word.replace("-", " ").capitalize()
    text = template(
        f"{kind}.md",
        id=quoted(id) + remark,
        title=quoted(title) if title and title.strip() else f"{quoted(usual_title)}  # TODO: check",
        bottlenecks=bottlenecks,
        function=quoted(function),
        arch=word,
    )
    if not create(path, text, root):
        raise KbError(f"{shown(path)} is already there. Edit it, or choose another name.")
    return path


def probe_files(folder: Path, title: str, summary: str) -> dict[Path, str]:
    spec = template("probe.yaml", title=quoted(title), summary=quoted(summary))
    return {
        folder / "kernels.cu": template("kernels.cu"),
        folder / "probe.yaml": schema_comment("probe", folder, folder.parents[1]) + spec,
    }


def new_probe(root: Path, name: str, title: str | None = None) -> list[Path]:
    if not is_strict(root):
        raise KbError(f"{shown(root)} has no vocabulary.yaml, so it has no probes. Start a wiki with `kbtool init`.")
    name = "-".join(name.removeprefix("probes/").rstrip("/").split())
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,99}", name, re.ASCII):
        raise KbError(f"Pages could not refer to a probe named '{name[:100]}'. Use letters, digits and dashes.")
    folder = probes_folder(root) / name
    files = probe_files(folder, title or name.replace("-", " ").capitalize(), "TODO: one sentence on what is compared.")
    if there := [path for path in files if os.path.lexists(path)]:
        raise KbError(f"{shown(there[0])} is already there. Edit it, or choose another name.")
    return [path for path, text in files.items() if create(path, text, probes_folder(root))]
