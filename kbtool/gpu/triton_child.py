"""The process that imports a probe's kernels.py and compiles it. It needs Triton, and neither kbtool nor a GPU.

Its argument is a folder with the source and job.json. It writes N.json there for the job's Nth kernel, or error.txt.
"""

import base64
import io
import json
import runpy
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any


def specialize(function: Any, kernel: dict[str, Any]) -> tuple[dict[str, str], dict[str, Any], dict[Any, Any]]:
    """The signature, constants and attributes that the JIT would derive from a call with these arguments."""
    signature, constants, attributes, args = {}, {}, {}, iter(kernel["args"])
    for at, parameter in enumerate(function.params):
        name = parameter.name
        if parameter.is_constexpr:
            signature[name], constants[name] = "constexpr", dict(kernel["constants"]).get(name, parameter.default)
            continue
        arg, declared = next(args), parameter.annotation_type
        if declared and declared != arg["type"]:
            raise TypeError(f"'{name}' is declared as {declared}, and `args` gives it {arg['type']}")
        signature[name] = arg["type"]
        if parameter.do_not_specialize:
            continue
        if arg["is_one"] and not declared:
            signature[name], constants[name] = "constexpr", 1
        elif arg["by_16"] and not parameter.do_not_specialize_on_alignment:
            attributes[at,] = [["tt.divisibility", 16]]
    return signature, constants, attributes


def _compile(function: Any, kernel: dict[str, Any], capability: int) -> dict[str, Any]:
    triton = import_module("triton")
    signature, constants, attributes = specialize(function, kernel)
    with redirect_stdout(io.StringIO()) as log:  # ptxas's report, which Triton only prints
        compiled = triton.compile(
            triton.compiler.ASTSource(function, signature, constants, attributes),
            target=triton.backends.compiler.GPUTarget("cuda", capability, 32),
            options={"num_warps": kernel["num_warps"], "num_stages": kernel["num_stages"]},
        )
    facts = compiled.metadata
    passed = [signature[each.name] != "constexpr" for each in function.params if not each.is_constexpr]
    return {
        "version": triton.__version__,
        "symbol": facts.name,
        "cubin": base64.b64encode(compiled.asm["cubin"]).decode(),
        "ptx": compiled.asm["ptx"],
        "log": log.getvalue(),
        "num_warps": facts.num_warps,
        "smem_bytes": facts.shared,
        "passed": passed,
        "scratch_bytes": [facts.global_scratch_size, facts.profile_scratch_size],
    }


def _describe(error: BaseException | None) -> str:
    """Triton wraps the cause in one error for each call on the way to it."""
    parts: list[str] = []
    while error:
        if str(error).strip() not in "".join(parts):
            parts.append(f"{type(error).__name__}: {error}")
        error = error.__cause__
    return "\n".join(parts)


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_bytes())
    step = f"{job['source']} cannot be imported"
    try:
        names = runpy.run_path(str(folder / job["source"]), run_name="kernels")
        for at, kernel in enumerate(job["kernels"]):
            step = f"'{kernel['name']}' of {job['source']} does not compile for sm_{job['capability']}"
            result = _compile(names[kernel["name"]], kernel, job["capability"])
            (folder / f"{at}.json").write_text(json.dumps(result), encoding="utf-8")
    except Exception as error:
        (folder / "error.txt").write_text(f"{step}:\n{_describe(error)}", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
