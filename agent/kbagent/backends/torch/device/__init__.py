"""What runs in a PyTorch task's child processes: verifying, timing and profiling a Python candidate."""
