"""The tools for PyTorch tasks that need no GPU. Both run a user's code, so neither runs it in the server."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

from kbagent.backends.torch import checking
from kbagent.mcp_server.tools import reporter, tool
from kbagent.mcp_server.trials import Sizes, TaskName, Variant, named_task
from kbtool.errors import KbError

ANALYZE_SECONDS = 300  # tracing takes seconds, but a task's file can do anything
Arch = Annotated[str | None, Field(description="An architecture or card. Default: the H200.")]


def add_module_tools(server: MCPServer, wiki: Path) -> None:
    @tool(server, read_only=False)
    def analyze(task: TaskName, sizes: Sizes = None, variant: Variant = None, arch: Arch = None) -> dict[str, Any]:
        """What a PyTorch task computes: operations, bytes and FLOP, the roofline floor, what to fuse, and pages.

        It needs no GPU, and runs the task's code.
        """
        options = [f"--size={name}={value}" for name, value in (sizes or {}).items()]
        options += [f"--{key}={value}" for key, value in {"variant": variant, "arch": arch}.items() if value]
        command = [sys.executable, "-P", "-m", "kbtool", "analyze", "--json", f"--wiki={wiki}", *options, "--", task]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=ANALYZE_SECONDS)
        except (subprocess.TimeoutExpired, ValueError) as error:
            raise KbError(
                f"The task could not be traced: {error}. Check its name, and that it does not hang."
            ) from error
        if done.returncode:
            raise KbError(done.stderr.decode(errors="replace").rpartition("error: ")[2].strip()[-2000:])
        return dict(json.loads(done.stdout))

    @tool(server, read_only=False)
    def check(
        context: Context,
        source: Annotated[str, Field(description="The whole text of a Triton candidate, with ModelNew.")],
        task: Annotated[str | None, Field(description="Also run it, on the CPU, against this PyTorch task.")] = None,
        sizes: Sizes = None,
        variant: Variant = None,
        arch: Arch = None,
    ) -> checking.Checked:
        """Check a Triton candidate with no GPU: static rules, and with a task, its results and that it compiles."""
        found = named_task(task, sizes, variant) if task else None
        return checking.check(source, "candidate.py", found, arch, reporter(context))
