"""An API page's signature is one that its header really declares."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from kbtool.lint.compiling.checks import CompileCheck, nvcc_errors
from kbtool.lint.compiling.includes import outside_read
from kbtool.lint.compiling.snippets import default_target
from kbtool.pages.page import Page
from kbtool.toolchain.finding import include_folders

_INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)', re.MULTILINE)


def _declares(header: str, name: str) -> bool:
    """Whether the header, or one that it includes, names the function. nvcc's preamble hides a wrong header."""
    folders, pending, seen = include_folders(), [(header, Path())], set[Path]()
    while pending:
        wanted, beside = pending.pop()
        places = [folder / wanted for folder in ([beside] if beside.name else []) + folders]
        path = next((each.resolve() for each in places if each.is_file()), None)
        if path and path not in seen:
            seen.add(path)
            text = path.read_text(encoding="utf-8", errors="replace")
            if re.search(rf"\b{name}\s*\(", text):
                return True
            pending += [(each, path.parent) for each in _INCLUDE.findall(text)]
    return False


def _fault(name: str, namespace: str | None, header: str, signature: str, target: str) -> str | None:
    """Declares a twin of the function from the page's words, and asks for the real one as a pointer of that type."""
    qualifier, _, short = name.rpartition("::")
    namespace = namespace or qualifier
    if (
        not re.fullmatch(r"\w[\w/-]*(\.\w+)?", header)
        or not re.fullmatch(r"\w+", short)
        or not _declares(header, short)
    ):
        return f"The installed {header} does not declare {name}. Correct `header` or `func_name`."
    twin, count = re.subn(rf"(?:\w+::)*\b{short}\s*\(", "kbtool_twin(", signature.strip().rstrip(";"), count=1)
    if not count:
        return f"The signature is not that of {name}. Correct one of them."
    errors = None
    for arguments, explicit in _instances(twin):
        check = f"{twin};\nusing Same = decltype(static_cast<decltype(&kbtool_twin{arguments})>(&{short}{explicit}));"
        scoped = f"namespace {namespace} {{\n{check}\n}}" if namespace else check
        if refusal := outside_read(scoped):
            return refusal
        # Only the device pass sees both host functions and device built-ins.
        if not (errors := nvcc_errors(f"#include <{header}>\n#ifdef __CUDA_ARCH__\n{scoped}\n#endif\n", target)):
            return None
    said = " ".join(str(errors).split())[:400]
    return f"{header} declares no {name} with this signature. Copy it from there. nvcc: {said}"


def _instances(declaration: str) -> list[tuple[str, str]]:
    """Template arguments to try on the twin, and on the real function, which may deduce them instead."""
    if not (template := re.match(r"template\s*<([^>]*)>", declaration)):
        return [("", "")]
    is_type = [re.match(r"\s*(class|typename)", each) for each in template[1].split(",")]
    samples = (f"<{', '.join(kind if each else '16' for each in is_type)}>" for kind in ("float", "int"))
    return [(arguments, explicit) for arguments in samples for explicit in ("", arguments)]


def signature_checks(pages: list[Page]) -> Iterator[CompileCheck]:
    for page in pages:
        meta = page.meta
        if meta.func_name and meta.header and meta.signature:
            # KernelWiki pages use `namespace` for the kind of API.
            namespace = None if meta.namespace in ("runtime", "driver") else meta.namespace
            facts = meta.func_name, namespace, meta.header, meta.signature, default_target(page)
            place = page.document.problem("signature", "", "signature")
            yield CompileCheck(repr(facts), partial(_fault, *facts), place)
