"""The command line with a stand-in for the device. Its readings are made up, and stay in the test's folder."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

from kbtool.cli import main
from kbtool.gpu import device, harness
from kbtool.probing import run, worker
from tests.little_wiki import H200, row
from tests.reliability.killing import die_after


def measure(*_):
    if pipe := os.environ.get("HANG_ON"):
        with Path(pipe).open("w"):
            time.sleep(90)
    return [row(1, 300), row(4, 100)]


# The measuring process imports this file too.
device.Gpu = lambda: SimpleNamespace(card=H200, free_bytes=2**30, driver_version="580", is_shared=lambda: False)
harness.Harness = lambda gpu, _: SimpleNamespace(gpu=gpu)
run.measure, worker.require_driver = measure, lambda: None

if __name__ == "__main__":
    die_after(int(os.environ.get("DIE_AFTER", 0)), Path.cwd())
    main()
