"""PyTorch in, Triton out: tasks that are a `Model`. Importing this package does not import PyTorch."""
