"""`kbtool import`: turns pattern files into pages."""

from pathlib import Path
from typing import Annotated

import typer

from kbtool.cli.common import JsonOption, WikiOption, print_json, show
from kbtool.wording import counted


def command(
    files: Annotated[list[Path], typer.Argument(help="YAML pattern files, or folders of them. They are only read.")],
    into: Annotated[str, typer.Option(metavar="FOLDER", help="The folder of the wiki for the pages.")] = "imported",
    source: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the files are published. Default: their git remote.")
    ] = None,
    credit: Annotated[str | None, typer.Option(metavar="TEXT", help="Whose they are, said on every page.")] = None,
    arch: Annotated[
        str | None,
        typer.Option(
            metavar="SCOPE", help="Where they apply: sm90, '>=8.0', any. Default: any, but none for Intel's patterns."
        ),
    ] = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn Triton8-style YAML pattern files into pages. Overwrites nothing."""
    from kbtool.authoring.creating import own_wiki, shown
    from kbtool.authoring.importing import import_files

    done = import_files(files, own_wiki(wiki), into=into, url=source, credit=credit, arch=arch)
    if as_json:
        paths = {"created": done.created, "unchanged": done.unchanged, "kept": done.kept}
        print_json({verb: [*map(shown, each)] for verb, each in paths.items()} | {"notes": done.notes})
        return
    for verb, each in (("created", done.created), ("kept", done.kept)):
        for path in each:
            show(f"{verb:<8} {shown(path)}")
    for note in done.notes:
        show(note, fg="yellow")
    show(f"{counted(len(done.created), 'file')} created, {len(done.unchanged)} unchanged, {len(done.kept)} kept")
    if done.kept:
        show("Those kept differ from their source. Delete one to import it anew, or import with another --into.")
