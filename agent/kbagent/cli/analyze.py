"""`kbtool analyze`"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from kbagent.cli.common import SizeOption, TaskArgument, VariantOption, given_sizes
from kbtool.cli.common import ArchOption, JsonOption, WikiOption, print_json, show


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """A task may also print past Python, from a library or a child process, and that must stay out of the JSON."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def command(
    task: TaskArgument,
    size: SizeOption = None,
    variant: VariantOption = None,
    arch: ArchOption = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a PyTorch task computes, its floor, and what to fuse. Needs no GPU, and runs the task's code."""
    from kbagent.backends.kinds import find_task, read_task
    from kbagent.backends.torch import require_torch
    from kbtool.compiled.cache import load_catalog
    from kbtool.pages.folder import find_wiki

    found = read_task(find_task(task), given_sizes(size), variant)
    catalog = load_catalog(find_wiki(wiki))
    require_torch()
    from kbagent.backends.torch.analysis import analyze

    with _output_to_stderr():
        analysis = analyze(found, catalog, arch)
    if as_json:
        print_json(analysis)
    else:
        show(analysis.text)
