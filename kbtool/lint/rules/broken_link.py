"""A link leads to a file inside the wiki or to a bundled page, and its anchor to a heading there."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from kbtool.compiled.source import Source
from kbtool.documents import Problem
from kbtool.files import is_inside
from kbtool.lint.hints import Hints
from kbtool.pages.folder import bundled_wiki, checkout_of
from kbtool.pages.links import Place, bundled_target, resolve
from kbtool.pages.markdown import github_slug
from kbtool.pages.page import Page, read_page


def _is_in_checkout(place: Place, source: Source, checkout: Path) -> bool:
    """Other wikis are read on GitHub, where a link may lead to a folder, or to any file of the repository."""
    path = source.root / place.file
    return not source.strict and os.path.exists(path) and is_inside(path, checkout)  # noqa: PTH110 - never raises


def check(source: Source) -> Iterator[Problem]:
    pages, hints = {page.relative: page for page in source.pages}, Hints()
    by_id, checkout = {page.id: page for page in source.pages}, checkout_of(source.root) or source.root
    by_name = {page.path.name.lower(): page.relative for page in source.pages if page.path.name != "index.md"}
    bundled_ids = {entry.file: id for id, entry in source.bundled.items()}

    @cache
    def anchors(file: str, *, own: bool) -> set[str]:
        found = (pages[file] if own else read_page(bundled_wiki() / file, bundled_wiki(), strict=True)).outline
        on_github = [] if source.strict else [github_slug(heading.text) for heading in found.headings]
        return {*(heading.anchor for heading in found.headings), *found.html_anchors, *on_github}

    def anchor_fault(file: str, anchor: str, *, own: bool) -> Iterator[tuple[str, str]]:
        if anchor and anchor not in (known := anchors(file, own=own)):
            yield "broken-anchor", f"{file} has no heading '#{anchor}'. {hints.near(anchor, known, 'Correct it.')}"

    def bundled_fault(id: str, anchor: str) -> Iterator[tuple[str, str]]:
        if not source.extends:
            yield "broken-link", f"'bundled:{id}' needs the bundled wiki. Add `extends: bundled` to vocabulary.yaml."
        elif id not in source.bundled:
            hint = hints.near(id, source.bundled, "Find its id with `kbtool query`.")
            yield "broken-link", f"There is no bundled page '{id}'. {hint}"
        else:
            file = by_id[id].relative if id in by_id else source.bundled[id].file
            yield from anchor_fault(file, anchor, own=id in by_id)

    def faults(page: Page, target: str) -> Iterator[tuple[str, str]]:
        if named := bundled_target(target):
            yield from bundled_fault(*named)
        elif not (place := resolve(target, page.relative)):
            return
        elif place.file in pages:
            yield from anchor_fault(place.file, place.anchor, own=True)
        elif place.file in bundled_ids:
            yield from bundled_fault(bundled_ids[place.file], place.anchor)
        elif not place.is_file_in(source.root) and not _is_in_checkout(place, source, checkout):
            meant = pages.get(f"{place.file}/index.md") or pages.get(by_name.get(Path(place.file).name.lower(), ""))
            if meant:
                hint = f"Did you mean '{Path(os.path.relpath(meant.path, page.path.parent)).as_posix()}'?"
            elif (id := Path(place.file).stem) in source.bundled:
                hint = f"Did you mean 'bundled:{id}'?"
            else:
                hint = "Link to what is outside it by URL." if place.file.startswith("../") else "Correct the path."
            yield "broken-link", f"'{target}' is no file of this wiki. {hint}"

    for page in source.pages:
        for link in page.outline.links:
            yield from (page.problem(rule, message, link.line) for rule, message in faults(page, link.target))
