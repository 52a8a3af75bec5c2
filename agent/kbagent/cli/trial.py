"""`kbtool trial`: the steps of the loop, one command each."""

from pathlib import Path
from typing import Annotated

import typer

from kbagent.cli import finish
from kbagent.cli.common import (
    BriefOption,
    CountersOption,
    DeviceOption,
    FocusOption,
    RoundsOption,
    SizeOption,
    TargetOption,
    TaskArgument,
    TokensOption,
    TrialOption,
    UnusedOnOption,
    VariantOption,
    find_trial,
    given_sizes,
    make_engine,
    print_brief,
)
from kbagent.trials import DEFAULT_TOKENS
from kbtool.cli.common import JsonOption, OnOption, VerboseOption, WikiOption, say, show
from kbtool.errors import KbError

app = typer.Typer(no_args_is_help=True, help="Optimize a kernel a step at a time. Each step prints the next brief.")


@app.command()
def start(
    task: TaskArgument,
    trial: TrialOption = None,
    rounds: RoundsOption = 5,
    target: TargetOption = None,
    focus: FocusOption = None,
    size: SizeOption = None,
    variant: VariantOption = None,
    device: DeviceOption = None,
    counters: CountersOption = True,
    tokens: TokensOption = DEFAULT_TOKENS,
    brief: BriefOption = None,
    on: OnOption = None,
    verbose: VerboseOption = False,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check, time and diagnose the original, in a new trial folder."""
    from kbagent.backends.kinds import find_task, read_task
    from kbagent.trials.folder import Settings

    settings = Settings.model_validate({"rounds": rounds, "target": target, "focus": focus and focus.value})
    found = read_task(find_task(task), given_sizes(size), variant, device and device.value)
    engine = make_engine(wiki, brief, counters=counters, tokens=tokens, on=on, verbose=verbose)
    print_brief(engine.start(found, trial, settings), as_json)


@app.command()
def submit(
    files: Annotated[
        list[Path],
        typer.Argument(help="Candidates: .cu or .py files, a project's changed files, or folders of changed files."),
    ],
    trial: TrialOption = None,
    note: Annotated[
        list[str] | None, typer.Option(help="The one change that was made. In a batch, give one per candidate.")
    ] = None,
    pitfall: Annotated[list[str] | None, typer.Option(help="The id of a page that the change follows.")] = None,
    parent: Annotated[int | None, typer.Option(help="The attempt that it was made from. Default: the best.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Run a source that has a verdict already.")] = False,
    counters: CountersOption = True,
    tokens: TokensOption = DEFAULT_TOKENS,
    brief: BriefOption = None,
    on: OnOption = None,
    verbose: VerboseOption = False,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify and time one candidate or a batch, in one round, and keep the fastest. Exits 1 if none is verified."""
    from kbagent.cli.candidates import read_submissions
    from kbagent.trials.folder import read_trial

    folder = find_trial(trial)
    submissions = read_submissions(files, read_trial(folder).best.files, note or [], pitfall or [], parent)
    engine = make_engine(wiki, brief, counters=counters, tokens=tokens, on=on, verbose=verbose)
    answer = engine.submit(folder, submissions, again=again)
    print_brief(answer, as_json)
    raise typer.Exit(int(all(each.verdict in ("rejected", "compile-error") for each in answer.batch)))


@app.command()
def status(
    trial: TrialOption = None,
    tokens: TokensOption = DEFAULT_TOKENS,
    brief: BriefOption = None,
    on: UnusedOnOption = None,
    verbose: VerboseOption = False,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print all that is needed to resume. Needs no GPU, and answers while a submit runs."""
    from kbagent.trials.folder import read_trial

    folder = find_trial(trial)
    answer = make_engine(wiki, brief, tokens=tokens).status(folder)
    if verbose:
        say(read_trial(folder).log(answer.last.number))
    print_brief(answer, as_json)


@app.command()
def resume(
    trial: TrialOption = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="Stop after this many rounds in all.")] = None,
    target: TargetOption = None,
    focus: FocusOption = None,
    tokens: TokensOption = DEFAULT_TOKENS,
    brief: BriefOption = None,
    on: UnusedOnOption = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Go on past a stop, with more rounds or another target or focus."""
    given = {"rounds": rounds, "target": target, "focus": focus and focus.value}
    changes = {name: value for name, value in given.items() if value is not None}
    print_brief(make_engine(wiki, brief, tokens=tokens).resume(find_trial(trial), changes), as_json)


@app.command()
def accept(
    attempt: Annotated[int, typer.Argument(help="A verified attempt's number.")],
    trial: TrialOption = None,
    on: UnusedOnOption = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make an attempt the best, whatever its time."""
    print_brief(make_engine(wiki).accept(find_trial(trial), attempt), as_json)


@app.command()
def revert(
    trial: TrialOption = None, on: UnusedOnOption = None, wiki: WikiOption = None, as_json: JsonOption = False
) -> None:
    """Go back to the best before this one."""
    print_brief(make_engine(wiki).revert(find_trial(trial)), as_json)


@app.command()
def locate(
    folder: Annotated[Path, typer.Argument(help="Where the editable files are now: the project's root.")],
    trial: TrialOption = None,
) -> None:
    """Tell a moved trial where your project or kernel is."""
    from kbagent.trials.folder import editing

    with editing(find_trial(trial)) as opened:
        if not opened.is_origin(folder):
            raise KbError(f"{folder} does not hold {', '.join(opened.best.files)}. Name the folder that does.")
        opened.state.origin = str(folder.resolve())
    show(f"The trial now uses {folder.resolve()}.")


app.command("finish")(finish.command)
