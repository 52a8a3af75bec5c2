kind: module
compile_mode: none
