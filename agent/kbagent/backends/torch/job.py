"""What the parent asks of a PyTorch task's child process."""

from pathlib import Path

from pydantic import BaseModel

from kbagent.backends.torch.schema import ModuleSpec


class Job(BaseModel):
    folder: Path
    spec: ModuleSpec
    original: str
    candidates: list[str]
    rival: str | None
    seed: int
    """For the tested sizes, so that all children draw the same ones."""
    parent: int
    arch: str = "sm90"
    """What to compile for where there is no card."""
