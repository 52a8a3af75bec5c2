"""`kbtool serve`: previews the site."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from kbtool.cli.common import WikiOption, say


def command(
    wiki: WikiOption = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 picks a free one.")] = 8000,
) -> None:
    """Preview the site, and follow edits to pages, probes and records."""
    from kbtool.pages.folder import find_wiki
    from kbtool.publish.server import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the temporary site is removed then too
    with suppress(KeyboardInterrupt):
        serve(find_wiki(wiki, fall_back=False), host, port, say)
