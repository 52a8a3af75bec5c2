"""The command line: one thin file a command."""

import os
import sys
from importlib import import_module
from keyword import iskeyword

import typer

from kbtool.errors import KbError

COMMANDS = tuple("query show diagnose occupancy probe lint build serve eval doctor init import".split())
GROUPS = ("new", "schema")  # the agent may add to these, so they are only loaded together with it


def make_app(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

    @app.callback()
    def root() -> None:
        """GPU kernel optimization knowledge whose every claim can be run again.

        Exit status: 0 fine, 1 something found wrong, 2 could not do the job.
        """

    for name in commands:
        app.command(name)(import_module(f"{__name__}.{name}{'_' * iskeyword(name)}").command)
    if commands is COMMANDS:
        from importlib.metadata import entry_points

        for name in GROUPS:
            app.add_typer(import_module(f"{__name__}.{name}").app, name=name)
        for entry in entry_points(group="kbtool.commands"):
            entry.load()(app)
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")  # a narrow console encoding is no reason to fail
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        make_app(asked or COMMANDS)(prog_name="kbtool")
    except KbError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
