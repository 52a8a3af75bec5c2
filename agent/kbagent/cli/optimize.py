"""`kbtool optimize`: the whole loop, driven by a model, a command or mechanical changes."""

import os
import signal
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kbagent.cli.common import (
    BriefOption,
    CountersOption,
    DeviceOption,
    FocusOption,
    SizeOption,
    TargetOption,
    TaskArgument,
    TokensOption,
    TrialOption,
    VariantOption,
    given_sizes,
    make_engine,
)
from kbagent.trials import DEFAULT_TOKENS
from kbtool.cli.common import JsonOption, OnOption, VerboseOption, WikiOption, print_json, say, show
from kbtool.errors import KbError

if TYPE_CHECKING:
    from kbagent.proposers import Proposer
    from kbagent.trials.engine import Engine

REPLY_SECONDS = 600  # a reasoning model takes minutes over a kernel


def _proposer(engine: "Engine", model: str | None, program: str | None, seconds: float, **of_model: Any) -> "Proposer":
    if model is not None and program is not None:
        raise KbError("--model and --command are two ways to get candidates. Give one of them.")
    for name, value in of_model.items():
        if value is not None and model is None:
            raise KbError(f"--{name.replace('_', '-')} needs the name of a model. Add --model NAME.")
    if model is not None:
        from kbagent.proposers.model import ModelOptions, ModelProposer

        # Out of the environment, so that the code the model writes does not inherit it and print it into a log.
        key = os.environ.pop("OPENAI_API_KEY", "").strip()
        of_model["base_url"] = of_model["base_url"] or os.environ.get("OPENAI_BASE_URL")
        return ModelProposer(ModelOptions(model, **of_model), key, seconds, engine.report)
    if program is not None:
        from kbagent.proposers.command import CommandProposer

        return CommandProposer(program, seconds, engine.report)
    from kbagent.proposers.mechanical import MechanicalProposer

    return MechanicalProposer(engine)


def command(
    task: TaskArgument,
    trial: TrialOption = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="Stop after this many rounds in all. Default: 5.")] = None,
    target: TargetOption = None,
    focus: FocusOption = None,
    size: SizeOption = None,
    variant: VariantOption = None,
    device: DeviceOption = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Ask this model. The key comes from $OPENAI_API_KEY.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenAI-compatible endpoint. Default: $OPENAI_BASE_URL.")
    ] = None,
    reply_tokens: Annotated[
        int | None,
        typer.Option(
            "--reply-tokens",
            "--max-tokens",
            min=1,
            help="The most tokens per reply, reasoning included. Default: the server's.",
        ),
    ] = None,
    effort: Annotated[
        str | None,
        typer.Option(
            "--effort", "--reasoning-effort", metavar="LEVEL", help="How much the model reasons, such as low or high."
        ),
    ] = None,
    program: Annotated[
        str | None,
        typer.Option("--command", metavar="CMD", help="Ask this shell command: prompt on stdin, code on stdout."),
    ] = None,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=86400, metavar="SECONDS", help="How long to wait for one reply.")
    ] = REPLY_SECONDS,
    apply: Annotated[bool, typer.Option("--apply", help="At the end, write the best over your own files.")] = False,
    counters: CountersOption = True,
    tokens: TokensOption = DEFAULT_TOKENS,
    brief: BriefOption = None,
    width: Annotated[
        int, typer.Option(min=1, max=64, help="Candidates per round, each following another finding.")
    ] = 1,
    on: OnOption = None,
    verbose: VerboseOption = False,
    wiki: WikiOption = None,
    as_json: JsonOption = False,
) -> None:
    """Optimize a kernel round by round: with a model, a command, or else the pitfalls' own remedies.

    If the trial folder exists, it goes on from there.
    """
    from kbagent.proposers.loop import optimize, start_or_resume
    from kbagent.trials.folder import read_trial
    from kbtool.pages.folder import bundled_wiki

    # Children have process groups of their own, so only an exception ends them with us.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    engine = make_engine(wiki, brief, counters=counters, tokens=tokens, on=on, verbose=verbose)
    proposer = _proposer(engine, model, program, timeout, base_url=base_url, reply_tokens=reply_tokens, effort=effort)
    if (model is not None or program is not None) and wiki is None and engine.wiki.resolve() != bundled_wiki():
        engine.private = False
        say(f"Only the bundled pages are sent. To send those of {engine.wiki} too, name it with --wiki.")
    given = {"rounds": rounds, "target": target, "focus": focus and focus.value}
    settings = {name: value for name, value in given.items() if value is not None}
    folder = start_or_resume(engine, task, trial, settings, given_sizes(size), variant, device and device.value)
    ending = optimize(engine, folder, proposer, width)
    used = read_trial(folder).state.tokens
    spent = f" ({used.prompt:,} prompt and {used.completion:,} completion tokens)" if used.prompt else ""
    say(f"Stopped: {ending.reason}{spent}")

    from kbagent.trials.finishing import Rebuild, finish

    finished = finish(folder, engine.wiki, apply=apply and not ending.is_early, rebuild=Rebuild(None, on, say))
    if as_json:
        print_json(
            finished.model_dump(mode="json") | {"stop": ending.reason, "message": ending.message, "tokens": used}
        )
    else:
        show(finished.text)
    if ending.is_early:
        unapplied = " Your files are unchanged." if apply else ""
        raise KbError(
            f"{ending.message or 'Interrupted.'}\nThe trial is saved: the same command resumes it.{unapplied}"
        )
