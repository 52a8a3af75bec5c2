"""The small expression language of specs, claims and detectors.

Python's parser reads it, but nothing is handed to Python to run: only the operators and functions below exist.
`None` means unknown. It passes through arithmetic, and `and`/`or` follow three-valued logic.
"""

import ast
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from kbtool.errors import KbError, suggest

MAX_CHARS = 2000  # several times the longest real expression
MAX_DEPTH = 60
MAX_MAGNITUDE = 1e100  # keeps chains of integer products and powers from taking unbounded time


class UnknownNameError(KbError):
    """A slip in the expression itself, which no other data would put right."""


class Selectable(ABC):
    """The only kind of value that an expression may look into, with `.name` and `(name=value)`."""

    @abstractmethod
    def member(self, name: str) -> Any: ...

    def narrow(self, conditions: Mapping[str, Any]) -> Any:
        raise KbError("only a table of rows can be narrowed with (name=value)")


def _power(base: float, exponent: float) -> float:
    approximate = math.pow(base, exponent)
    exact = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0 and abs(approximate) < MAX_MAGNITUDE
    return base**exponent if exact else approximate


_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda part, whole: part in whole,
    ast.NotIn: lambda part, whole: part not in whole,
}
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "round": lambda value, decimals=None: round(float(value), decimals),
    "ceil": math.ceil,
    "floor": math.floor,
    "sqrt": math.sqrt,
    "log2": math.log2,
    "ceil_div": lambda total, part: int(-(-total // part)),
    "pow2_floor": lambda value: 2 ** math.floor(math.log2(value)),
    "pow2_ceil": lambda value: 2 ** math.ceil(math.log2(value)),
}


def _decide(items: Iterable[Any], decisive: bool) -> bool | None:
    answer: bool | None = not decisive
    for item in items:
        if item is None:
            answer = None
        elif bool(item) is decisive:
            return decisive
    return answer


def _table(value: Any) -> Selectable:
    if not isinstance(value, Selectable):
        raise KbError("only a table of rows has members")
    return value


_ON_LISTS: dict[str, Callable[[list[Any]], Any]] = {
    "min": lambda items: None if None in items else min(items),
    "max": lambda items: None if None in items else max(items),
    "sum": lambda items: None if None in items else sum(items),
    "len": len,
    "all": lambda items: _decide(items, False),
    "any": lambda items: _decide(items, True),
    "known": lambda items: None not in items,
    "first": lambda items: next((item for item in items if item is not None), None),
    "fastest": lambda items: _table(items[0]).member("fastest"),
    "slowest": lambda items: _table(items[0]).member("slowest"),
}
_ON_TABLES = frozenset({"fastest", "slowest", "first"})
_ARGUMENT_COUNTS = dict.fromkeys([*_ON_NUMBERS, "fastest", "slowest"], range(1, 2)) | {
    "round": range(1, 3),
    "ceil_div": range(2, 3),
}
_NUMBERS = frozenset({int, float, bool})
_STRUCTURE = (ast.Name, ast.Load, ast.Attribute, ast.Call, ast.keyword, ast.IfExp, ast.Constant)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.And, ast.Or, ast.Not, *_ARITHMETIC, *_COMPARISONS)


@lru_cache(maxsize=8192)
def parse(text: str) -> ast.expr:
    if len(text) > MAX_CHARS:
        raise KbError(f"An expression is longer than {MAX_CHARS} characters. Split it into named parts.")
    line = text.replace("\n", " ").strip()
    try:
        tree = ast.parse(line, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise KbError(f"Cannot read the expression `{text}`. Check its brackets and operators.") from error
    if b"#" in line.encode()[tree.end_col_offset :]:
        raise KbError(f"`{text}` holds a comment, which would hide all that follows it. Move it out of the expression.")
    _check(tree, text, 0)
    return tree


def _check(node: ast.AST, text: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise KbError(f"An expression nests more than {MAX_DEPTH} deep. Split it into named parts.")
    odd_constant = isinstance(node, ast.Constant) and not isinstance(node.value, int | float | str)
    if odd_constant or not isinstance(node, _STRUCTURE + _OPERATIONS):
        raise KbError(f"`{text}` uses {type(node).__name__}, which expressions lack. See docs/writing-probes.md.")
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float) and node.value >= MAX_MAGNITUDE:
        raise KbError(f"`{text}` holds a number of {MAX_MAGNITUDE:g} or more. Use a smaller one.")
    if isinstance(node, ast.Call) and not node.keywords and _function(node) not in _ON_NUMBERS | _ON_LISTS:
        name = ast.unparse(node.func)
        raise KbError(f"`{text}` calls the unknown function '{name}'. {suggest(name, _ON_NUMBERS | _ON_LISTS)}")
    if isinstance(node, ast.Call) and bool(node.args) == bool(node.keywords):
        raise KbError(f"`{text}` has a call that is neither function(values) nor table(name=value). Use one form.")
    if isinstance(node, ast.Call) and len(node.args) not in _ARGUMENT_COUNTS.get(_function(node), [len(node.args)]):
        counts = " or ".join(map(str, _ARGUMENT_COUNTS[_function(node)]))
        raise KbError(f"`{text}` passes {_function(node)}() the wrong number of values. Give it {counts}.")
    for child in ast.iter_child_nodes(node):
        _check(child, text, depth + 1)


def _function(call: ast.Call) -> str:
    return call.func.id if isinstance(call.func, ast.Name) and not call.keywords else ""


@lru_cache(maxsize=8192)
def names(text: str) -> tuple[str, ...]:
    """The names that an expression reads, in the order written."""
    nodes = list(ast.walk(parse(text)))
    functions = {node.func for node in nodes if isinstance(node, ast.Call) and _function(node)}
    found = [node for node in nodes if isinstance(node, ast.Name) and node not in functions]
    return tuple(dict.fromkeys(node.id for node in sorted(found, key=lambda node: node.col_offset)))


def evaluate(text: str, scope: Mapping[str, Any]) -> Any:
    tree = parse(text)
    try:
        return _value(tree, scope)
    except KbError as error:
        raise KbError(f"In `{text}`: {error}") from error
    except TypeError as error:
        raise KbError(f"In `{text}`: {error}. Check where it mixes text and numbers.") from error
    except RecursionError as error:
        raise KbError("Expressions and the values that they use nest too deeply. Simplify them.") from error


def check_skipped(text: str, scope: Mapping[str, Any]) -> None:
    """Raises for an unknown name in any part that `and`, `or` or `if` may skip.

    Other failures there are let pass, since they may be just what the condition guards against.
    """
    for node in ast.walk(parse(text)):
        branches = [node.body, node.orelse] if isinstance(node, ast.IfExp) else []
        for part in node.values[1:] if isinstance(node, ast.BoolOp) else branches:
            try:
                _value(part, scope)
            except UnknownNameError as error:
                raise KbError(f"In `{text}`: {error}") from error
            except (KbError, TypeError):
                continue


def _value(node: Any, scope: Mapping[str, Any]) -> Any:
    """The commonest nodes come first, and `match` is avoided: lint walks about 400,000 of them."""
    kind = type(node)
    if kind is ast.Name:
        if node.id not in scope:
            raise UnknownNameError(f"unknown name '{node.id}'. {suggest(node.id, scope)}")
        return scope[node.id]
    if kind is ast.Constant:
        return node.value
    if kind is ast.Compare:
        return _comparison(node, scope)
    if kind is ast.BoolOp:
        return _decide((_single(_value(part, scope)) for part in node.values), type(node.op) is ast.Or)
    if kind is ast.BinOp:
        return _each(_ARITHMETIC[type(node.op)], [_value(node.left, scope), _value(node.right, scope)])
    if kind is ast.UnaryOp:
        return _each(_ARITHMETIC.get(type(node.op), operator.not_), [_value(node.operand, scope)])
    if kind is ast.Attribute:
        return _table(_value(node.value, scope)).member(node.attr)
    if kind is ast.IfExp:
        choice = _single(_value(node.test, scope))
        return None if choice is None else _value(node.body if choice else node.orelse, scope)
    return _call(node, scope)


def _comparison(node: ast.Compare, scope: Mapping[str, Any]) -> Any:
    sides = [_value(node.left, scope), _value(node.comparators[0], scope)]
    if len(node.ops) == 1:
        return _each(_COMPARISONS[type(node.ops[0])], sides, text=True)
    sides += [_value(side, scope) for side in node.comparators[1:]]
    links = [_each(_COMPARISONS[type(op)], sides[at : at + 2], text=True) for at, op in enumerate(node.ops)]
    return _each(lambda *each: _decide(list(each), False), links, unknown=True)


def _call(node: ast.Call, scope: Mapping[str, Any]) -> Any:
    if not node.args:
        table = _table(_value(node.func, scope))
        return table.narrow({str(each.arg): _value(each.value, scope) for each in node.keywords})
    name, arguments = _function(node), [_value(argument, scope) for argument in node.args]
    if name in _ON_NUMBERS:
        return _each(_ON_NUMBERS[name], arguments)
    items = [item for each in arguments for item in (each if isinstance(each, list) else [each])]
    if name not in _ON_TABLES and any(isinstance(item, Selectable) for item in items):
        raise KbError(f"{name}() takes values, not a table. Pick a field, such as .time_us.")
    return _ON_LISTS[name](items or ([None] if name in ("min", "max", *_ON_TABLES) else []))


def _single(value: Any) -> Any:
    if type(value) is not bool and isinstance(value, list | Selectable):
        raise KbError("several rows are used as one truth value. Narrow them, or use all() or any().")
    return value


def _each(function: Callable[..., Any], operands: list[Any], *, text: bool = False, unknown: bool = False) -> Any:
    """Applies an operator, to lists element by element."""
    if not _NUMBERS.issuperset(map(type, operands)):
        if lengths := {len(operand) for operand in operands if isinstance(operand, list)}:
            if len(lengths) > 1:
                raise KbError("lists of different lengths are combined. Narrow them to the same rows.")
            columns = [operand if isinstance(operand, list) else [operand] * max(lengths) for operand in operands]
            return [_each(function, list(row), text=text, unknown=unknown) for row in zip(*columns, strict=True)]
        if None in operands and not unknown:
            return None
        if any(isinstance(operand, Selectable) or (isinstance(operand, str) and not text) for operand in operands):
            raise KbError("a number is needed here. Pick a field, such as .time_us.")
    try:
        result = function(*operands)
    except (ZeroDivisionError, ValueError, OverflowError):
        return None
    return result if result is None or abs(result) < MAX_MAGNITUDE else None
