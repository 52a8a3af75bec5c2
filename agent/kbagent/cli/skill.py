"""`kbtool skill`: prints or installs the instructions for a coding agent."""

from pathlib import Path
from typing import Annotated

import typer

from kbtool.cli.common import JsonOption, print_json, show
from kbtool.errors import KbError
from kbtool.files import bundled_folder, read_text, write_atomic

# No one folder is read by all: Claude Code reads the second, and Codex and most others the first.
SKILL_FOLDERS = (Path(".agents/skills"), Path(".claude/skills"))


def command(
    to: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="A folder of skills. Default: .agents/skills and .claude/skills, here."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a copy that differs.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Install the skill that teaches a coding agent to use kbtool."""
    text = read_text(bundled_folder() / "agent" / "SKILL.md")
    paths = [folder / "kbtool" / "SKILL.md" for folder in ([to] if to else SKILL_FOLDERS)]
    stale = [path for path in paths if not path.is_file() or read_text(path) != text]
    if not force and (changed := [path for path in stale if path.exists()]):
        raise KbError(
            f"{changed[0]} differs from this version's skill, so nothing was written. Replace it with --force."
        )
    for path in stale:
        write_atomic(path, text)
    if as_json:
        print_json({"skills": [{"path": str(path), "written": path in stale} for path in paths]})
        return
    for path in paths:
        show(f"Wrote {path}" if path in stale else f"{path} is up to date")
