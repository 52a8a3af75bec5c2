"""What a PyTorch task computes and how fast it could run, found with no GPU."""

from kbagent.pytorch.analysis.aten import LIBRARY_OPERATIONS, is_free
from kbagent.pytorch.analysis.tracing import Trace, trace

__all__ = ["LIBRARY_OPERATIONS", "Trace", "is_free", "trace"]
