"""`kbtool schema`. The agent may add its own commands to `app`."""

import typer

from kbtool.cli.common import WikiOption, print_json, show

app = typer.Typer(no_args_is_help=True, help="Print a JSON Schema, for an editor or a validator.")


@app.command()
def page(wiki: WikiOption = None) -> None:
    """Of a page's frontmatter, with the wiki's vocabulary."""
    from kbtool.authoring.json_schema import page_schema
    from kbtool.pages.folder import find_wiki

    print_json(page_schema(find_wiki(wiki)))


@app.command()
def probe() -> None:
    """Of probe.yaml."""
    from kbtool.authoring.json_schema import probe_schema

    print_json(probe_schema())


@app.command()
def vocabulary() -> None:
    """Of vocabulary.yaml."""
    from kbtool.authoring.json_schema import vocabulary_schema

    print_json(vocabulary_schema())


@app.command()
def write(wiki: WikiOption = None) -> None:
    """Renew the page, probe and vocabulary schemas in .kbtool/ beside the wiki, after an upgrade or a new word."""
    from kbtool.authoring.creating import own_wiki, shown
    from kbtool.authoring.json_schema import KINDS, schema_path, schema_text
    from kbtool.files import write_atomic

    root = own_wiki(wiki)
    for kind in KINDS:
        path = schema_path(kind, root.parent)
        write_atomic(path, schema_text(kind, root))
        show(f"Wrote {shown(path)}")
