"""A kernel reads no plain number from the module. The interpreter allows that, and the compiler does not."""

import ast
from collections.abc import Iterator

from kbagent.backends.torch.validation.finding import Violation, report
from kbagent.backends.torch.validation.program import ParsedFile


def check(program: ParsedFile) -> Iterator[Violation]:
    names = program.names
    for kernel in program.kernels.values():
        for node in (each for statement in kernel.node.body for each in ast.walk(statement)):
            found = names.reaching(node) if isinstance(node, ast.Name) else []
            if len(found) != 1 or names.scope(found[0].target) is not names.tree:
                continue
            value = found[0].value
            value = value.operand if isinstance(value, ast.UnaryOp) else value
            if isinstance(value, ast.Constant) and isinstance(value.value, int | float):
                name = ast.unparse(node)
                message = f"A kernel cannot read the plain global {name}. Write `{name} = tl.constexpr(…)`, or pass it"
                certain = any(body.sure(node) for body in program.bodies if body.kernel is kernel)
                yield report(node, "kernel-global", "triton-global-variable", f"{message} in.", certain=certain)
