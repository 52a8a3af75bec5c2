from pathlib import Path
from typing import Annotated

import typer

from kbagent.cli import finish
from kbagent.cli.common import (
    CountersOption,
    FocusOption,
    RoundsOption,
    SizeOption,
    TargetOption,
    TaskArgument,
    TokensOption,
    TrialOption,
    VariantOption,
    find_trial,
    given_sizes,
    make_engine,
    print_brief,
)
from kbtool.cli.common import JsonOption, WikiOption, show
from kbtool.errors import KbError
from kbtool.files import read_text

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
    counters: CountersOption = True,
    tokens: TokensOption = 2000,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check, time and diagnose the original, in a new trial folder."""
    from kbagent.backends.kinds import find_task, read_task
    from kbagent.trials.folder import Settings

    settings = Settings.model_validate({"rounds": rounds, "target": target, "focus": focus and focus.value})
    found = read_task(find_task(task), given_sizes(size), variant)
    print_brief(make_engine(wiki, counters=counters, tokens=tokens).start(found, trial, settings), as_json)


def _match(path: Path, editable: list[str]) -> str:
    """The editable file that a submitted one stands for: the only one, or the one whose path ends as its does."""
    same_name = [name for name in editable if Path(name).name == path.name]
    same_path = [name for name in same_name if path.absolute().parts[-len(Path(name).parts) :] == Path(name).parts]
    for names in (editable, same_name, sorted(same_path, key=len)[-1:]):
        if len(names) == 1:
            return names[0]
    raise KbError(f"Cannot tell which editable file {path} is. Give it the path of one of: {', '.join(editable)}.")


@app.command()
def submit(
    files: Annotated[list[Path], typer.Argument(help="A .cu or .py file, or a project's changed files.")],
    trial: TrialOption = None,
    note: Annotated[str, typer.Option(help="The one change that was made.")] = "",
    pitfall: Annotated[list[str] | None, typer.Option(help="The id of a page that the change follows.")] = None,
    parent: Annotated[int | None, typer.Option(help="The attempt that it was made from. Default: the best.")] = None,
    counters: CountersOption = True,
    tokens: TokensOption = 2000,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify and time a candidate, and keep it if it is faster. Exits 1 if it is rejected or does not compile."""
    from kbagent.trials.folder import read_trial

    folder = find_trial(trial)
    editable = read_trial(folder).best.files
    changed = {_match(path, editable): read_text(path) for path in files}
    if len(changed) < len(files):
        raise KbError("Two of the files stand for the same editable file. Submit one candidate at a time.")
    brief = make_engine(wiki, counters=counters, tokens=tokens).submit(folder, changed, note, pitfall or [], parent)
    print_brief(brief, as_json)
    raise typer.Exit(int(brief.last.verdict in ("rejected", "compile-error")))


@app.command()
def status(
    trial: TrialOption = None, tokens: TokensOption = 2000, wiki: WikiOption = None, as_json: JsonOption = False
) -> None:
    """Print all that is needed to resume. Needs no GPU."""
    print_brief(make_engine(wiki, tokens=tokens).status(find_trial(trial)), as_json)


@app.command()
def resume(
    trial: TrialOption = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="Stop after this many rounds in all.")] = None,
    target: TargetOption = None,
    focus: FocusOption = None,
    tokens: TokensOption = 2000,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Go on past a stop, with more rounds or another target or focus."""
    given = {"rounds": rounds, "target": target, "focus": focus and focus.value}
    changes = {name: value for name, value in given.items() if value is not None}
    print_brief(make_engine(wiki, tokens=tokens).resume(find_trial(trial), changes), as_json)


@app.command()
def accept(
    attempt: Annotated[int, typer.Argument(help="A verified attempt's number.")],
    trial: TrialOption = None,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make an attempt the best, whatever its time."""
    print_brief(make_engine(wiki).accept(find_trial(trial), attempt), as_json)


@app.command()
def revert(trial: TrialOption = None, wiki: WikiOption = None, as_json: JsonOption = False) -> None:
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
