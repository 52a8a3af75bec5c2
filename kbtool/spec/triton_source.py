"""A file of Triton kernels, read as text. Nothing here imports it, so it is safe on a stranger's probe."""

import ast
import warnings

from kbtool.errors import KbError, suggest
from kbtool.spec.plan import Build
from kbtool.spec.triton_kernel import TritonKernel


def _functions(source: str, file: str) -> dict[str, ast.FunctionDef]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = f":{error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        raise KbError(f"{file}{line} is not valid Python: {getattr(error, 'msg', error)}. Mend it.") from error
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


def kernel_text(source: str, name: str) -> str:
    """With its decorators, or nothing if the file does not define it."""
    try:
        function = _functions(source, "").get(name)
    except KbError:
        return ""
    if not function:
        return ""
    first = function.decorator_list[0].lineno if function.decorator_list else function.lineno
    return "\n".join(source.split("\n")[first - 1 : function.end_lineno])


def _last_name(node: ast.expr | None) -> str:
    """`jit` of `triton.jit(…)`, `constexpr` of `tl.constexpr` or of the same in quotes."""
    match node.func if isinstance(node, ast.Call) else node:
        case ast.Attribute(attr=name) | ast.Name(id=name) | ast.Constant(value=str(name)):
            return name.rpartition(".")[2]
    return ""


def _check_signature(kernel: TritonKernel, function: ast.FunctionDef) -> None:
    if [_last_name(each) for each in function.decorator_list] != ["jit"]:
        raise KbError(f"'{kernel.name}' needs @triton.jit and no other decorator. Use `sweep` in place of autotuning.")
    parameters = function.args.args
    constants = [each.arg for each in parameters if _last_name(each.annotation) == "constexpr"]
    others = [each.arg for each in parameters if each.arg not in constants]
    if len(others) != len(kernel.args):
        raise KbError(
            f"'{kernel.name}' takes {len(others)} arguments ({', '.join(others)}), not {len(kernel.args)}."
            " Mend `args`; a tl.constexpr goes in `constants`."
        )
    given = dict(kernel.constants)
    if unknown := [name for name in given if name not in constants]:
        raise KbError(f"'{kernel.name}' has no tl.constexpr '{unknown[0]}'. {suggest(unknown[0], constants)}")
    required = parameters[: len(parameters) - len(function.args.defaults)]
    if missing := [each.arg for each in required if each.arg in constants and each.arg not in given]:
        raise KbError(f"'{kernel.name}' needs a value for {missing[0]}. Add it to `constants`.")


def check_signatures(source: str, build: Build) -> None:
    functions = _functions(source, build.source)
    for kernel in build.triton_kernels:
        if kernel.name not in functions:
            raise KbError(f"{build.source} defines no kernel '{kernel.name}'. {suggest(kernel.name, functions)}")
        _check_signature(kernel, functions[kernel.name])
