"""One file's model on an arena: given the reference's weights, called, and checked."""

import re
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import nn
from triton import CompilationError, OutOfResources

from kbagent.outcome import CompileProblem
from kbagent.pytorch.judging.arena import Arena
from kbagent.pytorch.judging.memory import Guarded, same_bits
from kbagent.pytorch.judging.watch import Watch
from kbagent.pytorch.running import on_device
from kbagent.pytorch.validation import page_for_error
from kbtool.errors import KbError


class Raised(KbError):
    """The candidate's own code raised, or Triton refused one of its kernels."""

    def __init__(self, error: BaseException, source: str, file: str) -> None:
        chain = [error]
        while (cause := chain[-1].__cause__) and len(chain) < 20:
            chain.append(cause)
        frames = [frame for each in chain for frame in traceback.extract_tb(each.__traceback__)]
        line = next((each.lineno for each in reversed(frames) if Path(each.filename).name == file), None)
        text = f"{type(chain[-1]).__name__}: {getattr(chain[-1], 'error_message', None) or chain[-1]}"
        for each in chain:  # Triton counts a kernel's lines from its `def`
            start = source.find(str(getattr(each, "src", None) or "\0").partition("\n")[0])
            if start >= 0 and (within := getattr(getattr(each, "node", None), "lineno", None)):
                line = source.count("\n", 0, start) + within
        self.is_compilers = any(isinstance(each, CompilationError | OutOfResources) for each in chain)
        self.is_device_fault = bool(re.search(r"CUDA error|Triton Error \[CUDA\]", text))
        message = " ".join(text.partition("\nSearch for")[0].split())[:400]
        kind = "triton" if self.is_compilers else "python"
        self.problem = CompileProblem(file=file, line=line, kind=kind, message=message, page=page_for_error(message))
        super().__init__(str(self.problem))


def _weights(model: nn.Module) -> dict[str, torch.Tensor]:
    return dict([*model.named_parameters(), *model.named_buffers()])


def _share_weights(reference: nn.Module, model: nn.Module) -> tuple[list[tuple[torch.Tensor, torch.Tensor]], list[str]]:
    """Pairs by name, and the rest in order by shape. One with no partner relies on the seed that both share."""
    theirs, mine = _weights(reference), _weights(model)
    spare, pairs, alone = [name for name in mine if name not in theirs], [], []
    for name, weight in theirs.items():
        fitting = (each for each in (name, *spare) if each in mine and mine[each].shape == weight.shape)
        if (partner := next(fitting, None)) is None:
            alone += [name] * weight.is_floating_point()
            continue
        spare = [each for each in spare if each != partner]
        pairs.append((mine[partner].copy_(weight), mine[partner].clone()))
    return pairs, alone


def model_class(module: Any) -> type[nn.Module]:
    found = getattr(module, "ModelNew", None) or getattr(module, "Model", None)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise TypeError("the file defines no `class ModelNew(nn.Module)`")
    return found


class Contender:
    def __init__(self, arena: Arena, source: str, allowed: Collection[str] | None) -> None:
        """`allowed` is what PyTorch may compute for it. With None it is the user's original, which may do anything."""
        self.arena, self._source, self._allowed, self._file = arena, source, allowed, arena.spec.source
        self.is_watched = allowed is not None
        self.watch = Watch(self._file)
        """Of the last call."""
        with self._running():
            module = arena.size.load(source, self._file)
            self._model = arena.build(
                module.Model if allowed is None and hasattr(module, "Model") else model_class(module)
            )
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = arena.spec.tf32
        self._weights, self._alone = _share_weights(arena.reference, self._model)

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with (
                self.watch.watching(strict=self.is_watched),
                on_device("cpu") if self.arena.device == "cpu" else nullcontext(),
            ):
                yield
        except KbError:
            raise
        except (Exception, SystemExit) as error:
            raise Raised(error, self._source, self._file) from error

    def call(self, guards: list[Guarded] | None = None) -> Any:
        self.watch = Watch(self._file, guards)
        with self._running():
            result = self._model(*self.arena.inputs)
        if self._allowed is not None:
            self.watch.require_own_work(self._allowed)
        return result

    def check(self, result: Any, guards: list[Guarded]) -> None:
        if broken := next((each for each in guards if not each.is_intact()), None):
            raise KbError(f"Memory outside {broken.name} was written. Mask the stores.")
        self.arena.check_inputs()
        if not self.arena.spec.training and not all(same_bits(*pair) for pair in self._weights):
            raise KbError("It changes its weights.")
        try:
            self.arena.check_outputs(result)
        except KbError as error:
            if not self._alone:
                raise
            advice = "Keep the reference's weights as parameters with their names and shapes."
            raise KbError(f"{error} It has no counterpart of '{self._alone[0]}'. {advice}") from error
