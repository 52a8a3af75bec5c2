"""The agent's commands, which join `kbtool` through an entry point."""

import typer


def register(app: typer.Typer) -> None:
    # `new` joins kbtool's group as it is imported.
    from kbagent.cli import analyze, check, mcp, new, optimize, skill, trial  # noqa: F401

    app.add_typer(trial.app, name="trial")
    app.command("optimize")(optimize.command)
    app.command("analyze")(analyze.command)
    app.command("check")(check.command)
    app.command("mcp")(mcp.command)
    app.command("skill")(skill.command)
