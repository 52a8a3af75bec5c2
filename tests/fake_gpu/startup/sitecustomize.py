"""With this folder on PYTHONPATH, every Python process has the fake GPU."""

from tests.fake_gpu.driver import install

install()
