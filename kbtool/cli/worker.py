"""`kbtool worker`, which `--on ssh://` starts on the GPU's host."""


def command() -> None:
    """Run jobs that arrive on standard input. --on ssh://HOST starts it for you."""
    from kbtool.execution.worker import serve

    serve()
