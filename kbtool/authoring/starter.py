"""`kbtool init`: a wiki with one page and its probe, checked in CI and before each commit."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from kbtool.authoring.creating import create, has_pages, quoted, remove_partial, shown, template
from kbtool.authoring.json_schema import schema_comment, schema_path, schema_text
from kbtool.authoring.origins import kbtool_source, repository_of
from kbtool.authoring.scaffold import probe_files
from kbtool.errors import KbError
from kbtool.files import bundled_folder, read_text
from kbtool.pages.folder import VOCABULARY_FILE, is_strict, probes_folder
from kbtool.publish.output import MARK

EXAMPLE_PROBE = "example-stride"
EXAMPLE_PAGE = "examples/example-strided-access.md"


@dataclass
class Started:
    """The result of `kbtool init`: the files that it made, and those that were already there."""

    folder: Path
    created: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What is left for the user to do."""

    def add(self, path: Path, text: str, within: Path | None = None) -> bool:
        made = create(path, text, within or self.folder)
        (self.created if made else self.kept).append(path)
        return made

    def add_or_ask(self, path: Path, text: str, within: Path, *, sign: str) -> None:
        """For files that other tools share. One that is there is the user's to merge, unless `sign` shows it done."""
        if not self.add(path, text, within) and not (path.is_file() and sign in read_text(path)):
            self.notes.append(f"{shown(path)} is yours, and was left alone. Merge this into it:\n\n{text.rstrip()}")


def _check(folder: Path) -> None:
    if is_strict(folder):
        raise KbError(f"{shown(folder)} is a wiki already. Run `kbtool init` on the folder above it.")
    if has_pages(folder / "wiki") and not is_strict(folder / "wiki"):
        raise KbError(
            f"{shown(folder / 'wiki')} holds pages and no {VOCABULARY_FILE}. kbtool reads it as it is, and adding one "
            "would hold those pages to stricter rules. Name another folder, as in `kbtool init kb`."
        )


def _add_wiki(started: Started, *, standalone: bool) -> None:
    folder, root = started.folder, started.folder / "wiki"
    for kind in ("probe", "vocabulary"):  # before the files that name them; the page's needs the vocabulary
        started.add(schema_path(kind, folder), schema_text(kind, root))
    words = read_text(bundled_folder() / "wiki" / VOCABULARY_FILE) if standalone else template("vocabulary.yaml")
    started.add(root / VOCABULARY_FILE, schema_comment("vocabulary", root, folder) + words)
    started.add(schema_path("page", folder), schema_text("page", root))
    if has_pages(root):  # so an example that was deleted stays deleted
        remove_partial(root / EXAMPLE_PAGE, folder)
        return
    summary = "The same scaling of an array, with neighbouring threads far apart and side by side."
    for path, text in probe_files(probes_folder(root) / EXAMPLE_PROBE, "Strided access", summary).items():
        started.add(path, re.sub(r"(?m)^ *(#|//) TODO.*\n", "", text))
    started.add(root / EXAMPLE_PAGE, template("example.md", probe=EXAMPLE_PROBE))


def _add_checks(started: Started, repository: Path) -> None:
    """GitHub and pre-commit look only at the top of a repository, wherever in it the wiki lies."""
    inner = started.folder.relative_to(repository)
    name, wiki = "-".join(["kbtool", *re.findall(r"\w+", str(inner))]), (inner / "wiki").as_posix()
    source = kbtool_source()
    workflow = template(
        "workflow.yml", name=name, wiki=quoted(wiki), source=quoted(source) if source else "${{ vars.KBTOOL_SOURCE }}"
    )
    if started.add(repository / f".github/workflows/{name}.yml", workflow, repository) and not source:
        started.notes.append(
            "kbtool is not on PyPI, so CI must be told where yours comes from. Set the repository variable\n"
            "KBTOOL_SOURCE to git+https://HOST/OWNER/REPO@COMMIT, or to the URL or path of a wheel. "
            "Until then CI fails."
        )
    hook = template("pre-commit.yaml", name=name, entry=quoted(f"kbtool lint --wiki {shlex.quote(wiki)}"))
    started.add_or_ask(repository / ".pre-commit-config.yaml", hook, repository, sign=f"{name}-lint")
    globs = {"page": "wiki/**/*.md", "probe": "probes/*/probe.yaml", "vocabulary": f"wiki/{VOCABULARY_FILE}"}
    schemas = {f"./{schema_path(kind, inner).as_posix()}": (inner / glob).as_posix() for kind, glob in globs.items()}
    settings = json.dumps({"yaml.schemas": schemas}, indent=2) + "\n"
    started.add_or_ask(repository / ".vscode/settings.json", settings, repository, sign=json.dumps(next(iter(schemas))))


def _ignore_site(started: Started) -> None:
    site = started.folder / "site"
    if site.is_file() or any((site / x).exists() and not (site / x / MARK).exists() for x in ("pages", "public")):
        started.notes.append(f"{shown(site)} is in use, so give the site another place: kbtool build --out FOLDER")
    else:
        started.add_or_ask(site / ".gitignore", "/pages/\n/public/\n", started.folder, sign="public")


def init(folder: Path, *, standalone: bool = False) -> Started:
    started = Started(Path(os.path.realpath(os.path.expanduser(folder))))  # noqa: PTH111 - these two never raise
    try:
        _check(started.folder)
        _add_wiki(started, standalone=standalone)
        _add_checks(started, repository_of(started.folder) or started.folder)
        _ignore_site(started)
    except OSError as error:
        raise KbError(f"Cannot use {folder}: {error.strerror}. Check the path and its permissions.") from error
    return started
