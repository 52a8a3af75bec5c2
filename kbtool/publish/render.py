"""Running mkdocs, always with the bundled config and theme: a wiki's own could name hooks, which are code."""

import logging
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import yaml

from kbtool.errors import KbError
from kbtool.files import bundled_folder
from kbtool.publish.generate import generate
from kbtool.publish.library import Library
from kbtool.publish.llms import agent_files
from kbtool.publish.navigation import navigation

# All as mkdocs.yml names them.
CONFIG, THEME, PAGES, PUBLIC = "mkdocs.yml", "site/theme", "site/pages", "site/public"
INHERITED = ".navigation.yml"


class _Warnings(logging.Handler):
    def __init__(self, messages: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._messages = messages

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.append(f"mkdocs: {record.getMessage()}")


def _write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def sources(library: Library, site_url: str | None = None) -> dict[str, str]:
    """The text files of site/pages."""
    settings = {"nav": navigation(library)} | ({"site_url": site_url} if site_url else {})
    return generate(library) | {INHERITED: yaml.safe_dump(settings, allow_unicode=True)}


def _copy_files(library: Library, work: Path) -> None:
    # One by one, since copytree would carry over the modes of a read-only install.
    bundled = (bundled_folder() / CONFIG, *(bundled_folder() / THEME).rglob("*.*"))
    copies = {work / file.relative_to(bundled_folder()): file for file in bundled}
    for copy, file in (copies | {work / PAGES / name: file for name, file in library.images.items()}).items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _run_mkdocs(work: Path, warnings: list[str], *, preview: bool, changed_only: bool) -> None:
    os.environ.setdefault("NO_MKDOCS_2_WARNING", "1")  # Material's own switch for its banner
    from mkdocs.commands.build import build
    from mkdocs.config import load_config
    from mkdocs.exceptions import MkDocsException

    logger, handler = logging.getLogger("mkdocs"), _Warnings(warnings)
    handler.addFilter(lambda record: "'dirty' build" not in record.getMessage())  # of stale menus, which ours are not
    logger.addHandler(handler)
    try:
        config = load_config(str(work / CONFIG))
        config.extra.update(md_copies=True, preview=preview)
        build(config, dirty=changed_only)
    except (MkDocsException, RecursionError) as error:
        cause = warnings[-1] if warnings else error
        raise KbError(f"The site could not be built ({cause}). Run `kbtool lint`, and mend what it finds.") from error
    finally:
        logger.removeHandler(handler)


def render(
    library: Library, work: Path, files: Mapping[str, str], *, preview: bool = False, changed_only: bool = False
) -> None:
    """Fills site/pages and site/public under `work`, and adds to the library's warnings."""
    _copy_files(library, work)
    _write(work / PAGES, files)
    _run_mkdocs(work, library.warnings, preview=preview, changed_only=changed_only)
    _write(work / PUBLIC, agent_files(library))  # last, or mkdocs would make pages of them
    if not preview:  # for Zensical, which builds from site/pages and copies only what is not Markdown
        _write(work / PAGES, agent_files(library, ".txt"))
