"""`kbtool import`: Triton8-style pattern files in, one page a pattern out."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kbtool.authoring.creating import create, place_in_wiki, shown, taken_ids
from kbtool.authoring.importing.page import PageWriter
from kbtool.authoring.importing.patterns import Pattern, PatternFile, read_patterns
from kbtool.authoring.origins import published_at
from kbtool.compiled.source import Source
from kbtool.errors import KbError
from kbtool.files import MAX_TEXT_BYTES, is_inside, read_text
from kbtool.hardware.arch import parse_scope

_MAX_SLUG_CHARS = 60  # of up to four bytes each, in a file name of 255
_LICENCE_LEVELS = 3  # kb/examples/index.yaml lies that far under its project's licence


@dataclass
class Imported:
    """The result of `kbtool import`: what became of each page, and notes for the user."""

    created: list[Path] = field(default_factory=list)
    unchanged: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    """Pages that differ from what the import would write."""
    notes: list[str] = field(default_factory=list)


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower()))[:_MAX_SLUG_CHARS].strip("-")


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - it never raises
            yield path
        elif found := sorted(each for each in path.rglob("*") if each.suffix.lower() in (".yaml", ".yml")):
            yield from found
        else:
            raise KbError(f"{path} holds no .yaml files. Name the pattern files, or their folder.")


def _licences(file: Path, root: Path) -> dict[str, str]:
    """Those of the file's project, which most licences ask to be passed on. The wiki's own project is not that."""
    for folder in file.parents[:_LICENCE_LEVELS]:
        if root.is_relative_to(folder):
            break
        found = {
            f"{match[1].upper()}.txt": read_text(path)
            for path in sorted(folder.glob("[LlCcNn]*"))
            if (match := re.fullmatch(r"(licen[sc]e|copying|notice)(\.txt|\.md)?", path.name, re.IGNORECASE))
            and path.is_file()
            and is_inside(path, folder)
        }
        if found or (folder / ".git").exists():
            return found
    return {}


def _named_patterns(file: PatternFile) -> Iterator[tuple[str, Pattern]]:
    used = {"index", "readme", "skill"}  # these name a folder's own page
    for pattern in file.patterns:
        name = base = _slug(pattern.text("id")) or _slug(pattern.text("name", "title")) or "pattern"
        count = 1
        while name in used:
            count += 1
            name = f"{base}-{count}"
        used.add(name)
        yield name, pattern


def _pages(writer: PageWriter, folder: Path, root: Path) -> Iterator[tuple[str, Path, str]]:
    """The id, path and text of each."""
    file, prefix = writer.file, ".".join(folder.relative_to(root).parts)
    has_notes = bool(any(file.rest.fields.values()) or any(file.rest.comments))
    if has_notes:
        yield prefix, folder / "index.md", writer.write(file.rest, prefix, f"Notes in {file.path.name}", None)
    for name, pattern in _named_patterns(file):
        id, title = f"{prefix}.{name}", name.replace("-", " ").capitalize()
        yield id, folder / f"{name}.md", writer.write(pattern, id, title, prefix if has_notes else None)


def import_files(
    paths: Sequence[Path], root: Path, *, into: str, url: str | None, credit: str | None, arch: str | None
) -> Imported:
    """Every file is read before any page is written."""
    if url and not re.fullmatch(r"https?://[^\s<>]+", url):
        raise KbError(f"--source is '{url}', which is no web address. Start it with https://, or use --credit.")
    parse_scope(arch or "")
    source, result, top = Source(root, with_user_records=False), Imported(), root / place_in_wiki(into, root)
    folders: dict[Path, Path] = {}
    planned: list[tuple[str, Path, str]] = []
    for path in dict.fromkeys(Path(os.path.realpath(each)) for each in _files(paths)):
        file = read_patterns(path)
        folder = top / (_slug(path.parent.name if path.stem.lower() == "index" else path.stem) or "patterns")
        if folders.setdefault(folder, path) != path:
            raise KbError(f"{folders[folder]} and {path} would share {shown(folder)}. Import one with another --into.")
        address, licences = url or published_at(path), _licences(path, root)
        project = re.match(r"https://github\.com/([\w.-]+/[\w.-]+)", address or "")
        credited = credit or (project[1] if project else None)
        writer = PageWriter(file, source.vocabulary, address, credited, [*licences], arch)
        planned += [*_pages(writer, folder, root), *(("", folder / name, text) for name, text in licences.items())]
        intel = sum(map(writer.for_intel, file.patterns))
        if intel and not arch:
            result.notes.append(
                f"{shown(path)}: {intel} of {len(file.patterns)} are for Intel GPUs, so queries with --arch skip them."
            )
        if not (address or credit):
            result.notes.append(
                f"{shown(path)}: its origin is unknown. To name it, delete its pages and import with --source."
            )
    if large := [path for _, path, text in planned if len(text.encode(errors="replace")) > MAX_TEXT_BYTES]:
        raise KbError(f"{shown(large[0])} would be too large for a page. Split that pattern.")
    taken = taken_ids(source)
    for id, usual, text in planned:
        path = taken.get(id.lower(), usual)  # a page that was moved is still that page
        if create(path, text, root):
            result.created.append(path)
        else:
            (result.unchanged if path.is_file() and read_text(path) == text else result.kept).append(path)
    return result
