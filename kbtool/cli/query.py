"""`kbtool query`: finds pages by symptom or by filters."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from kbtool.cli.common import (
    ArchOption,
    ChromaUrlOption,
    JsonOption,
    ModelOption,
    WikiOption,
    print_json,
    progress_bar,
    say,
    show,
)

_HEAD_BYTES = 2**16  # more than a query's limit takes in any encoding


def _standard_input() -> str:
    """The start of a log, without its colours. The rest is read and dropped, so that its writer can finish."""
    from kbtool.profiles.readers.stream import lines

    head = sys.stdin.buffer.read(_HEAD_BYTES)
    while sys.stdin.buffer.read(_HEAD_BYTES):
        pass
    return "".join(lines(head, io.BytesIO(head)))


def command(
    text: Annotated[
        list[str] | None, typer.Argument(help="The symptom, error text or name. '-' reads standard input.")
    ] = None,
    arch: ArchOption = None,
    bottleneck: Annotated[
        str | None, typer.Option(help="Such as memory or register-spills; includes its children.")
    ] = None,
    type: Annotated[str | None, typer.Option(help="pitfall, skill, pattern, api-definition or hardware.")] = None,
    limit: Annotated[int, typer.Option(help="How many hits at most.")] = 5,
    wiki: WikiOption = None,
    model: ModelOption = None,
    chroma_url: ChromaUrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find pages by symptom. With no text, list them by the filters, best evidence first."""
    from kbtool.compiled.cache import uncollected
    from kbtool.wiki import Wiki

    atexit.register(gc.freeze)  # or Python would search all of Chroma for garbage on its way out
    asked = _standard_input() if text == ["-"] else " ".join(text or [])
    with uncollected(), progress_bar() as report:
        hits = Wiki.open(wiki, model=model, chroma_url=chroma_url, progress=report).query(
            asked, arch, bottleneck, type, limit
        )
    if as_json:
        print_json({"hits": hits})
        return
    for rank, hit in enumerate(hits, 1):
        show(f"{rank}. {hit.title}", bold=True)
        show(f"   {' · '.join([hit.id, hit.type, hit.evidence_level, *hit.bottlenecks])}", dim=True)
        if rank == 1 and asked:
            show("\n" + "\n".join(f"   {line}".rstrip() for line in hit.text.splitlines()) + "\n")
    if not hits:
        say("No page answers that. Try the exact error text, other words, or fewer filters.")
    elif len(hits) > 1 or not asked:
        say("\nRead one with `kbtool show ID`.")
