"""What every tool shares. Each runs in a thread, so a long one blocks no other."""

import asyncio
import functools
import inspect
import itertools
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from typing import ParamSpec, TypeVar

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from kbtool.errors import KbError
from kbtool.execution.job import Report
from kbtool.execution.scope import job_scope

P = ParamSpec("P")
R = TypeVar("R")


def tool(server: MCPServer, *, read_only: bool) -> Callable[[Callable[P, R]], None]:
    """Adds a function as a tool, whose jobs stop when the client cancels the call or leaves."""

    def add(function: Callable[P, R]) -> None:
        @functools.wraps(function)
        async def served(*args: P.args, **kwargs: P.kwargs) -> R:
            stop = Event()
            try:
                with job_scope(stop):
                    call = functools.partial(function, *args, **kwargs)
                    return await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
            except KbError as error:  # the SDK hides the message of any error but a ToolError
                raise ToolError(str(error)) from error
            finally:
                stop.set()

        hints = ToolAnnotations(read_only_hint=read_only)
        server.add_tool(served, description=inspect.getdoc(function), annotations=hints)

    return add


def reporter(context: Context) -> Report:
    """Sends lines as progress, from any thread. That also keeps a client from giving up on a long step."""
    steps, loop = itertools.count(1), anyio.from_thread.run_sync(asyncio.get_running_loop)

    def report(line: str) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, RuntimeError):  # the client has left
            asyncio.run_coroutine_threadsafe(context.report_progress(next(steps), None, line), loop).result()

    return report
