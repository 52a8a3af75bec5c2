"""What the parent asks of a child process."""

from pathlib import Path

from pydantic import BaseModel

from kbagent.tasks.spec import KernelSpec


class Job(BaseModel):
    folder: Path
    """The task's, with any reference function and saved arrays."""
    spec: KernelSpec
    original: str
    candidates: list[str]
    rival: str | None
    tested: list[dict[str, int]]
    parent: int
