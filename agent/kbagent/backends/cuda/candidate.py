"""A kernel task's candidate: one .cu file, which may open with a comment that sets its own launches."""

from typing import Any

import yaml

from kbagent.tasks.spec import KernelSpec, refuse_problems
from kbtool.documents import parse_yaml
from kbtool.errors import KbError
from kbtool.spec.experiment import ElementType, Expression, Name, Program, Strict
from kbtool.spec.probe import SETTINGS_COMMENT

FORMAT = """A candidate is one whole .cu file of device code, with no host code. NVRTC compiles it with the toolkit's \
headers, <cuda.h> for CUtensorMap, and <cstdint>, <cmath>, <cfloat>, <type_traits> and the like. \
To change the launches, open it with a comment like this; without one the task's launches are used:
/* kbtool
arch_specific: true  # optional; for wgmma and whatever else needs sm_90a
scratch: {partial: {dtype: float32, count: 4 * sm_count}}  # optional; never cleared for you
tensor_maps: {x_map: {buffer: x, dims: [64, n // 64], box: [16, 8], swizzle: 64}}  # optional; innermost first
launches:
  - {kernel: my_kernel, grid: ["ceil_div(n, 256)", 1], block: 256, smem: 0, args: [x, partial, x_map, int(n)]}
*/
Values are Python expressions of the sizes and sm_count, with min, max and ceil_div. Quote those that hold a comma. \
`smem` is dynamic shared memory in bytes, and may pass 48 KB. A launch may also have `cluster: [2, 1, 1]` or \
`cooperative: true`. A tensor map is dense, and is passed as `const __grid_constant__ CUtensorMap`."""


class Scratch(Strict):
    """A buffer that a candidate asks for."""

    dtype: ElementType
    count: Expression


class CandidateSettings(Program):
    """The task's own program, with whatever the candidate's comment sets in its place."""

    source: str = "kernel.cu"
    params: dict[Name, Expression] = {}
    scratch: dict[Name, Scratch] = {}


def settings(source: str, spec: Program) -> CandidateSettings:
    match = SETTINGS_COMMENT.search(source)
    first_line = source.count("\n", 0, match.start(1)) + 1 if match else 1
    document = parse_yaml(match[1] if match else "", spec.source, first_line)
    document.data = spec.model_dump(include=set(Program.model_fields)) | document.data | {"source": spec.source}
    found = document.validate(CandidateSettings, "candidate") if document.readable else None
    refuse_problems(document)
    assert found
    buffers = spec.buffers | spec.struct_arrays if isinstance(spec, KernelSpec) else {}
    if clash := sorted(found.scratch.keys() & buffers.keys()):
        raise KbError(f"The scratch buffer '{clash[0]}' has the name of one of the task's. Rename it.")
    return found


def with_settings(source: str, changes: dict[str, Any]) -> str:
    """The source with these keys set in its comment."""
    match = SETTINGS_COMMENT.search(source)
    merged = (parse_yaml(match[1], "").data if match else {}) | changes
    header = yaml.safe_dump(merged, default_flow_style=None, sort_keys=False, width=120)
    return f"/* kbtool\n{header}*/\n{SETTINGS_COMMENT.sub('', source, count=1)}"


def without_settings(source: str, *, keep_lines: bool = False) -> str:
    """The source without its comment, or with blank lines in its place."""
    return SETTINGS_COMMENT.sub(lambda match: "\n" * match[0].count("\n") if keep_lines else "", source, count=1)
