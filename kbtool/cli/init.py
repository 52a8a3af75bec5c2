"""`kbtool init`: starts a wiki."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from kbtool.cli.common import JsonOption, print_json, show

_NEXT = """\
With no GPU:
  kbtool lint --compile       check the pages, and compile the probe (needs the cu12 or cu13 extra)
  kbtool query "a symptom"    search
  kbtool serve                read the site as you edit
  kbtool new pitfall NAME     draft a page; `kbtool new probe NAME` drafts a probe
  pre-commit install          lint before each commit (needs git and pre-commit)"""
_TO_MEASURE = """\
To make the example a measured page:
  1. On a machine with a GPU, run `kbtool probe {probe}`, and commit the record that it stores.
  2. In wiki/{page}, change `inferred` to `measured`.
  3. Write {{{{ {probe}.gain }}}} where the speedup belongs."""


def command(
    folder: Annotated[
        Path, typer.Argument(help="Gets wiki/ and probes/. It may be, or lie in, a repository.")
    ] = Path(),
    standalone: Annotated[
        bool, typer.Option("--standalone", help="Copy the bundled vocabulary, and leave the bundled pages out.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Start a wiki, with a probe, a CI workflow and a pre-commit hook. Overwrites nothing."""
    from kbtool.authoring.creating import shown
    from kbtool.authoring.starter import EXAMPLE_PAGE, EXAMPLE_PROBE, init

    started = init(folder, standalone=standalone)
    files = {"created": [*map(shown, started.created)], "kept": [*map(shown, started.kept)]}
    if as_json:
        print_json(files | {"notes": started.notes})
        return
    show("\n".join(f"{verb:<8} {path}" for verb, paths in files.items() for path in paths))
    for note in started.notes:
        show(f"\n{note}", fg="yellow")
    if started.folder != Path.cwd():
        show(f"\nFirst: cd {shlex.quote(shown(started.folder))}")
    show(f"\n{_NEXT}")
    if started.folder / "wiki" / EXAMPLE_PAGE in started.created:
        show(f"\n{_TO_MEASURE.format(probe=EXAMPLE_PROBE, page=EXAMPLE_PAGE)}")
