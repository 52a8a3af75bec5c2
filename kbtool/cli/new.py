"""`kbtool new`. The agent adds its own commands to `app`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Draft something new, with the places to fill or check marked.")
