"""The agent's commands, which join `kbtool` through an entry point."""

import typer


def register(app: typer.Typer) -> None:
    from kbagent.cli import mcp, new, optimize, skill, trial  # noqa: F401  (`new` joins kbtool's group on import)

    app.add_typer(trial.app, name="trial")
    app.command("optimize")(optimize.command)
    app.command("mcp")(mcp.command)
    app.command("skill")(skill.command)
