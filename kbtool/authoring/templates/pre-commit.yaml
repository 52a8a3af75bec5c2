repos:
  # Runs the kbtool on your PATH, and installs nothing: kbtool is not on PyPI.
  - repo: local
    hooks:
      - id: @name@-lint
        name: kbtool lint
        entry: @entry@
        language: system
        # The whole wiki, on every commit: deleting one page can break the links of another.
        pass_filenames: false
        always_run: true
