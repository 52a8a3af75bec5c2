"""`kbtool trial finish`: writes a trial's results, and applies them on request."""

from typing import Annotated

import typer

from kbagent.cli.common import TrialOption, UnusedOnOption, find_trial
from kbtool.cli.common import JsonOption, WikiOption, print_json, show


def command(
    trial: TrialOption = None,
    apply: Annotated[bool, typer.Option("--apply", help="Write the best files over your own.")] = False,
    draft: Annotated[
        str | None, typer.Option(metavar="ID", help="Draft the win as a new pitfall and probe in your wiki.")
    ] = None,
    on: UnusedOnOption = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the best files, their diff and a report into the trial folder. It can still be resumed."""
    from kbagent.trials.finishing import finish
    from kbtool.pages.folder import find_wiki

    finished = finish(find_trial(trial), find_wiki(wiki, fall_back=draft is None), apply=apply, draft=draft)
    if as_json:
        print_json(finished)
    else:
        show(finished.text)
