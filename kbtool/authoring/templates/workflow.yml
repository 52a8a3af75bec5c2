# Checks the wiki with no GPU. It publishes nothing.
name: @name@

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      KBTOOL_WIKI: @wiki@
      # kbtool is not on PyPI, and a package of that name there would be someone else's. This says where yours comes
      # from: git+https://HOST/OWNER/REPO@COMMIT, or the URL or path of a wheel.
      KBTOOL_SOURCE: @source@
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install kbtool
        run: |
          if [[ $KBTOOL_SOURCE != *://* ]]; then
            if [[ ! -e $KBTOOL_SOURCE ]]; then
              echo "::error::Set the repository variable KBTOOL_SOURCE to kbtool's git URL, or to a wheel's URL or path."
              exit 1
            fi
            KBTOOL_SOURCE=$(python -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).resolve().as_uri())' "$KBTOOL_SOURCE")
          fi
          # With `name @ URL`, pip never looks the name up in an index. nvcc is for host code and API signatures.
          python -m pip install "kbtool[cu13] @ $KBTOOL_SOURCE" "cuda-toolkit[nvcc,nvvm]==13.0.*"
      - run: kbtool lint --compile --format github
      - run: kbtool build --strict --no-index --out "$RUNNER_TEMP/site"
