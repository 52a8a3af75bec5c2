"""Runs the command line as `python -m kbtool`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # `python -m` looks for modules in the current folder first, which may be a stranger's wiki with a yaml.py.
    if not sys.flags.safe_path and Path(sys.path[0]).resolve() != Path(__file__).resolve().parents[1]:
        del sys.path[0]

    from kbtool.cli import main

    main()
