"""A task file's module-level constants, read and overridden through its syntax tree. Nothing here runs it."""

import ast
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from kbtool import expressions
from kbtool.errors import KbError


def parse_python(text: str, name: str) -> ast.Module:
    try:
        return ast.parse(text, name)
    except SyntaxError as error:
        raise KbError(f"{name}:{error.lineno or 1}: Python cannot read this: {error.msg}. Mend the line.") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise KbError(f"{name}:1: Python cannot read this: {error}. Check that it is a Python file.") from error


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple | ast.List):
        parts = value.elts if isinstance(value, ast.Tuple | ast.List) else []
        for at, part in enumerate(target.elts):
            whole = ast.Subscript(value, ast.Constant(at))
            yield from _pairs(part, parts[at] if len(parts) == len(target.elts) else whole)


def _assigned(statement: ast.stmt) -> list[tuple[str, ast.expr]]:
    if isinstance(statement, ast.Assign):
        return [pair for target in statement.targets for pair in _pairs(target, statement.value)]
    if isinstance(statement, ast.AnnAssign) and statement.value:
        return list(_pairs(statement.target, statement.value))
    return []


def assignments(tree: ast.Module) -> dict[str, ast.expr]:
    return {name: value for statement in tree.body for name, value in _assigned(statement)}


def literal(node: ast.expr) -> Any:
    """A number, truth value, arithmetic on numbers, or a list of those. None for anything else."""
    if isinstance(node, ast.Tuple | ast.List):
        items = [literal(item) for item in node.elts]
        return items if all(isinstance(item, int | float) for item in items) else None
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, int | float) else None
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift):
        return literal(ast.BinOp(node.left, ast.Mult(), ast.BinOp(ast.Constant(2), ast.Pow(), node.right)))
    try:
        value = expressions.evaluate(ast.unparse(node), {})
    except (KbError, RecursionError):
        return None
    return value if isinstance(value, int | float) else None


def used_by(tree: ast.Module, function: str) -> set[str]:
    """The module-level names that a function reads, itself or through others."""
    definitions: dict[str, ast.AST] = {each.name: each for each in tree.body if isinstance(each, ast.FunctionDef)}
    definitions |= assignments(tree)
    found, pending = set(), [function]
    while pending:
        name = pending.pop()
        if name in definitions and name not in found:
            found.add(name)
            pending += [node.id for node in ast.walk(definitions[name]) if isinstance(node, ast.Name)]
    return found


def override(tree: ast.Module, values: Mapping[str, Any]) -> ast.Module:
    """Sets each name again right after its own assignment, so that derived constants follow and no line moves."""
    body = []
    for statement in tree.body:
        body.append(statement)
        for name, old in _assigned(statement):
            if name in values:
                again = ast.Assign([ast.Name(name, ast.Store())], _like(old, values[name]))
                body.append(ast.copy_location(again, statement))
    return ast.fix_missing_locations(ast.Module(body, []))


def _like(old: ast.expr, value: Any) -> ast.expr:
    if isinstance(old, ast.Call) and ast.unparse(old.func).endswith("constexpr") and len(old.args) == 1:
        return ast.Call(old.func, [_like(old.args[0], value)], [])
    if isinstance(value, list):
        return (ast.List if isinstance(old, ast.List) else ast.Tuple)([*map(ast.Constant, value)], ast.Load())
    return ast.Constant(value)


@lru_cache
def imports_triton(text: str) -> bool:
    """Whether a file imports Triton, or a module of that name. A word in a comment or a string does not count."""
    try:
        nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom)]
    except (SyntaxError, ValueError, RecursionError):
        return False
    names = [f"{getattr(node, 'module', '')}.{alias.name}" for node in nodes for alias in node.names]
    return any("triton" in name.split(".") for name in names)
