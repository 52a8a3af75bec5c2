import os
import shutil
import subprocess
import sys

import pytest

# Root may write anywhere, until it gives up that right.
AS_A_USER = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


@pytest.mark.skipif(bool(AS_A_USER) and not shutil.which("setpriv"), reason="needs setpriv, or a user who is not root")
def test_a_project_trial_with_a_read_only_home(app, tmp_path_factory):
    (home := tmp_path_factory.mktemp("home")).chmod(0o555)
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("KBTOOL_", "XDG_"))}
    for step in ("start app", "submit a.sh", "finish --apply"):
        command = [*AS_A_USER, sys.executable, "-m", "kbtool", "trial", *step.split()]
        subprocess.run(command, env=environment | {"HOME": str(home)}, check=True)
    assert ((app / "a.sh").read_text(), list(home.iterdir())) == ("echo 50 us\n", [])
