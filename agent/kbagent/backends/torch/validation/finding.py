"""What a rule reports."""

import ast
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Violation(BaseModel):
    """One error or warning about a candidate, with the page that explains it."""

    model_config = ConfigDict(frozen=True)

    line: int | None
    rule: str
    severity: Literal["error", "warning"]
    message: str
    page: str  # the id of the pitfall that explains it
    forbidden: bool = False  # a trick rather than a slip
    task_decides: bool = False  # a run that passes shows that the task allows it


def report(
    node: ast.AST | None, rule: str, page: str, message: str, *, certain: bool = False, trick: bool = False
) -> Violation:
    """An error costs the candidate its attempt, so whatever is not certain is a warning."""
    return Violation(
        line=getattr(node, "lineno", None),
        rule=rule,
        severity="error" if certain else "warning",
        message=message,
        page=page,
        forbidden=certain and trick,
    )
