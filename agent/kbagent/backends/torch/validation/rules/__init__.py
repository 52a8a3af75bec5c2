"""One rule a file. Each has `check(program)`, which yields its findings; `syntax` comes before there is one."""
