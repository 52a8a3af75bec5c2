"""PyTorch in, Triton out: tasks that are a `Model`. Importing this package does not import PyTorch."""

from importlib.util import find_spec

from kbtool.errors import KbError


def require_torch(*, triton: bool = False) -> None:
    """Call it before importing any module here that needs them."""
    for module, name in (("torch", "PyTorch"), *[("triton", "Triton")] * triton):
        if not find_spec(module):
            raise KbError(
                f"{name} is not installed. Install kbtool's `triton` extra: pip install '.[triton]' in its checkout."
            )
