"""From the text of an error that a candidate raised to the pitfall that explains it."""

import re

# The first match wins. A CompilationError quotes the kernel's source, so no pattern may match ordinary code.
PAGES = {
    r"out of resource: tensor memory": "triton-out-of-tensor-memory",
    r"out of resource: (threads|registers)|num_warps must be a power of 2": "triton-launch-arguments",
    r"out of resource": "triton-out-of-shared-memory",
    r"arange's (range|arguments|end argument) must|Shape element \d+ must|exceeds triton maximum tensor numel": (
        "triton-power-of-two"
    ),
    r"Input shapes should have|Both operands must be same dtype|out_dtype=bfloat16 is unsupported": (
        "triton-dot-operands"
    ),
    r"Cannot access global variable": "triton-global-variable",
    r"Conflicting meta-parameters|run\(\) got multiple values for keyword argument": "autotune-parameters",
    r"was specified but unrecognised|dynamic_func\(\) (missing|got|takes)": "triton-launch-arguments",
    r"program_id axis must be|object of type 'int' has no len\(\)|grid must have at most 3": "triton-grid-shape",
    r"cannot be accessed from Triton": "wrong-current-device",
    r"Triton Error \[CUDA\]: invalid argument": "grid-yz-limit",
    r"an illegal memory access was encountered": "triton-missing-mask",
    r"Register allocation failed|too many resources requested for launch": "triton-tile-spills",
    r"@jit functions should be defined in a Python file|Cannot call @triton.jit'd outside": "triton-module-incomplete",
}


def page_for_error(text: str) -> str | None:
    """Pass the whole traceback: a CompilationError often holds only the place, and its cause the reason."""
    return next((page for pattern, page in PAGES.items() if re.search(pattern, text)), None)
