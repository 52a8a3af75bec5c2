"""What a PyTorch task computes and how fast it could run, found with no GPU."""

from kbagent.backends.torch.analysis.aten import LIBRARY_OPERATIONS, is_free
from kbagent.backends.torch.analysis.report import analyze, task_flaws
from kbagent.backends.torch.analysis.result import Analysis
from kbagent.backends.torch.analysis.tracing import Trace, trace

__all__ = ["LIBRARY_OPERATIONS", "Analysis", "Trace", "analyze", "is_free", "task_flaws", "trace"]
