import pytest

from kbtool.errors import KbError
from kbtool.execution.address import open_runner
from kbtool.execution.runner import LocalRunner


@pytest.mark.parametrize("address", [None, "", " local "])
def test_no_address_is_this_machine(address):
    assert isinstance(open_runner(address), LocalRunner)


@pytest.mark.parametrize(
    ("address", "ending"),
    [
        ("ssh://Box/", ["--", "Box", "kbtool worker"]),
        ("ssh://me@[::1]:2222", ["-l", "me", "-p", "2222", "--", "::1", "kbtool worker"]),
        ("ssh://box?prefix=srun --gres=gpu:1&kbtool=~/env/bin/kbtool", ["srun --gres=gpu:1 ~/env/bin/kbtool worker"]),
    ],
)
def test_the_command_that_an_ssh_address_stands_for(address, ending):
    assert open_runner(address)._command[-len(ending) :] == ending


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("box", "Write ssh://"),
        ("http://box", "Write ssh://"),
        ("ssh://", "Write ssh://"),
        ("ssh://-oOption=value", "Write ssh://"),
        ("ssh://box:port", "Cannot read the host and port"),
        ("ssh://me:word@box", "takes no password"),
        ("ssh://box?prefx=srun", "Did you mean 'prefix'"),
        ("ray://box:1?prefix=srun", "has no option 'prefix'"),
    ],
)
def test_a_bad_address_is_refused(address, said):
    with pytest.raises(KbError, match=said):
        open_runner(address)
