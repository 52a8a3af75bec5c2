"""What this machine has of CUDA, found without loading any of it."""

import ctypes
import importlib.util
import os
import shutil
import sys
from pathlib import Path

from kbtool.errors import KbError

TRITON_ADVICE = "Install kbtool's `triton` extra: pip install '.[triton]' in its checkout."


def driver_cuda_version() -> tuple[int, int] | None:
    """The newest CUDA that the installed driver supports, or nothing where there is no driver."""
    try:
        library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    library.cuDriverGetVersion(ctypes.byref(version))
    return (version.value // 1000, version.value % 1000 // 10) if version.value else None


def install_advice() -> str:
    driver = driver_cuda_version()
    extra = "cu12" if driver and driver[0] < 13 else "cu13"
    return f"Install kbtool's `{extra}` extra: pip install '.[{extra}]' in its checkout."


def require_bindings() -> None:
    if not (importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings")):
        raise KbError(f"cuda-python is not installed. {install_advice()}")


def find_triton() -> Path | None:
    spec = importlib.util.find_spec("triton")
    return Path(spec.origin) if spec and spec.origin else None  # any folder named triton has a spec, but no origin


def require_driver() -> None:
    if driver_cuda_version() is None:
        raise KbError(
            "No NVIDIA GPU: this machine has no driver. Measure on a GPU host; `kbtool probe --stored` shows past runs."
        )
    require_bindings()


def _roots() -> list[Path]:
    named = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH")]
    nvcc = shutil.which("nvcc")
    return [
        *map(Path, filter(None, named)),
        *([Path(nvcc).resolve().parents[1]] if nvcc else []),
        Path("/usr/local/cuda"),
    ]


def include_folders() -> list[Path]:
    """Header folders, those of pip's packages first. Each package holds only a part, so all are needed."""
    spec = importlib.util.find_spec("nvidia")
    packages = [Path(each) for each in (spec.submodule_search_locations or [])] if spec else []
    from_pip = [folder for package in packages for folder in sorted(package.glob("cu*/include"))]
    folders = [*from_pip, *(root / "include" for root in _roots())]
    return list(dict.fromkeys(each for folder in folders for each in (folder, folder / "cccl") if each.is_dir()))


def find_tool(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(str(root / "bin") for root in _roots()))
