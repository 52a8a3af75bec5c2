"""The back end for kernel tasks: NVRTC and kbtool's harness, in child processes."""
