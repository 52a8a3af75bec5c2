"""What a task is, and drafting one from a kernel."""
