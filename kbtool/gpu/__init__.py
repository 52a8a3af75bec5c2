"""Compiles, launches, times and compares kernels. Only this package uses the CUDA bindings."""
