"""From the paths that `trial submit` is given to the candidates that they stand for."""

from pathlib import Path

from kbagent.tasks.spec import Files
from kbagent.trials.submitting import Submission
from kbtool.errors import KbError
from kbtool.files import read_text


def _match(path: Path, editable: list[str]) -> str:
    """The editable file that a submitted one stands for: the only one, or the one whose path ends as its does."""
    same_name = [name for name in editable if Path(name).name == path.name]
    same_path = [name for name in same_name if path.absolute().parts[-len(Path(name).parts) :] == Path(name).parts]
    for names in (editable, same_name, sorted(same_path, key=len)[-1:]):
        if len(names) == 1:
            return names[0]
    raise KbError(f"Cannot tell which editable file {path} is. Give it the path of one of: {', '.join(editable)}.")


def _read_candidate(path: Path, editable: list[str]) -> Files:
    if not path.is_dir():
        return {_match(path, editable): read_text(path)}
    files = {name: read_text(path / name) for name in editable if (path / name).is_file()}
    if not files:
        raise KbError(f"The folder {path} holds none of the editable files: {', '.join(editable)}. Name a file.")
    return files


def _candidates(paths: list[Path], editable: list[str]) -> list[Files]:
    """Files that stand for different editable files make one candidate. Otherwise each path is one."""
    candidates = [_read_candidate(path, editable) for path in paths]
    merged = {name: text for files in candidates for name, text in files.items()}
    if any(path.is_dir() for path in paths) or len(merged) == 1:
        return candidates
    if len(merged) < len(paths):
        raise KbError("Two of the files stand for the same editable file. Put each candidate's files in a folder.")
    return [merged]


def read_submissions(
    paths: list[Path], editable: list[str], notes: list[str], pitfalls: list[str], parent: int | None
) -> list[Submission]:
    candidates = _candidates(paths, editable)
    if len(candidates) == 1:
        notes = notes[-1:] or [""]
    elif len(notes) <= 1:
        notes = [": ".join([path.name, *notes]) for path in paths]
    if len(notes) != len(candidates):
        raise KbError(f"There are {len(candidates)} candidates and {len(notes)} notes. Give one --note, or one each.")
    return [Submission(files, note, pitfalls, parent) for files, note in zip(candidates, notes, strict=True)]
