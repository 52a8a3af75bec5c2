import pytest

from kbtool.toolchain.finding import driver_cuda_version


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's cache, data or wiki."""
    monkeypatch.setenv("KBTOOL_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("KBTOOL_DATA", str(tmp_path_factory.mktemp("data")))
    for name in ("KBTOOL_WIKI", "KBTOOL_MODEL", "KBTOOL_CHROMA_URL", "KBTOOL_CHROMA_TOKEN"):
        monkeypatch.delenv(name, raising=False)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and driver_cuda_version() is None:
        pytest.skip("needs an NVIDIA GPU")
