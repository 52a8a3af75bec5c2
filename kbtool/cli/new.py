"""`kbtool new`. The agent adds its own commands to `app`."""

from pathlib import Path
from typing import Annotated

import typer

from kbtool.cli.common import JsonOption, WikiOption, print_json, show

app = typer.Typer(no_args_is_help=True, help="Draft something new, with the places to fill or check marked.")

NameArgument = Annotated[str, typer.Argument(help="Its id, after any folders of the wiki: memory/wide-loads.")]
TitleOption = Annotated[str | None, typer.Option(metavar="TEXT", help="Default: made from the name.")]


def _report(paths: list[Path], then: str, as_json: bool) -> None:
    from kbtool.authoring.creating import shown

    if as_json:
        print_json({"created": [*map(shown, paths)]})
    else:
        show(f"Created {' and '.join(map(shown, paths))}. Fill in each TODO, then run {then}.")


def _page(
    kind: str, name: str, title: str | None, wiki: str | None, as_json: bool, bottleneck: str | None = None
) -> None:
    from kbtool.authoring.creating import own_wiki
    from kbtool.authoring.scaffold import new_page

    _report([new_page(own_wiki(wiki), kind, name, title, bottleneck)], "`kbtool lint`", as_json)


@app.command()
def pitfall(
    name: NameArgument,
    title: TitleOption = None,
    bottleneck: Annotated[
        str | None, typer.Option(metavar="WORD", help="A word of the vocabulary. Default: a guess, marked as one.")
    ] = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draft a page on one mistake and its fix."""
    _page("pitfall", name, title, wiki, as_json, bottleneck)


@app.command()
def skill(name: NameArgument, title: TitleOption = None, wiki: WikiOption = None, as_json: JsonOption = False) -> None:
    """Draft a page on a technique, as NAME/index.md."""
    _page("skill", name, title, wiki, as_json)


@app.command()
def pattern(
    bottleneck: Annotated[str, typer.Argument(help="A word of the vocabulary.")],
    title: TitleOption = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draft a page on how to tell a bottleneck, and what to try."""
    _page("pattern", bottleneck, title, wiki, as_json)


@app.command("api-definition")
def api_definition(
    function: Annotated[str, typer.Argument(help="Its name, with any namespace.")],
    title: TitleOption = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draft a page on a function."""
    _page("api-definition", function, title, wiki, as_json)


@app.command()
def hardware(
    arch: Annotated[str, typer.Argument(help="An architecture or card: sm90, 9.0, hopper, H200.")],
    title: TitleOption = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draft a page on an architecture."""
    _page("hardware", arch, title, wiki, as_json)


@app.command()
def probe(
    name: Annotated[str, typer.Argument(help="Its folder's name, by which pages refer to it.")],
    title: TitleOption = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draft a probe: a slow kernel, its fix and a claim. It compiles as it is."""
    from kbtool.authoring.creating import own_wiki
    from kbtool.authoring.scaffold import new_probe

    paths = new_probe(own_wiki(wiki), name, title)
    _report(paths, f"`kbtool lint --compile`, and on a GPU `kbtool probe {paths[0].parent.name}`", as_json)
