"""How the best attempt differs from the original, and writing it over the user's files."""

import codecs
import difflib
import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import yaml

from kbagent.backends.cuda.candidate import settings
from kbagent.tasks.spec import KernelSpec, bundled_tasks, inside
from kbagent.trials.folder import Trial
from kbtool.decoding import encoding_of
from kbtool.errors import KbError
from kbtool.files import is_inside, is_installed, read_text


def best_diff(trial: Trial) -> str:
    before, lines = trial.files(0), list[str]()
    for name, text in trial.files(trial.best.number).items():
        # Not splitlines, which also splits at form feeds, where patch does not.
        old, new = (re.findall(r".*\n|.+", each) for each in (before[name], text))
        lines += difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def launch_changes(trial: Trial) -> list[str]:
    """The launches, scratch buffers, macros and compiler options that the best attempt sets differently."""
    if not isinstance(spec := trial.task.spec, KernelSpec):
        return []
    before, after = (
        settings(trial.files(number)[spec.source], spec).model_dump(exclude_defaults=True)
        for number in (0, trial.best.number)
    )
    in_use = {name: str(values[0]) for name, values in spec.knobs.items()} | spec.params
    for each in (before, after):
        each["params"] = in_use | each.get("params", {})

    def shown(value: object) -> str:
        text = yaml.safe_dump(value or [], default_flow_style=True, sort_keys=False, width=10**6)
        return text.replace("'", "").partition("\n")[0]

    return [f"{key}: {shown(after.get(key))}" for key in before | after if before.get(key) != after.get(key)]


def _encoded_like(old: bytes, text: str) -> bytes:
    """Line ends and encoding stay the user's, so that their version control shows only the change."""
    encoding = encoding_of(old)
    old_text = old.decode(encoding, errors="replace")
    if 2 * old_text.count("\r\n") > old_text.count("\n"):
        text = text.replace("\n", "\r\n")
    if old.startswith(codecs.BOM_UTF16_BE):  # Python's own codec would write little-endian
        return codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    try:
        return text.encode(encoding)
    except UnicodeEncodeError:  # the new text does not fit the old code page
        return text.encode()


def _replace_all(texts: dict[Path, str]) -> None:
    """All are written beside their places before the first is replaced."""
    partials = {path: path.with_name(f".{path.name}.kbtool.tmp") for path in texts}
    try:
        with ExitStack() as cleanup:
            for path, partial in partials.items():
                cleanup.callback(partial.unlink, missing_ok=True)
                partial.unlink(missing_ok=True)  # of a killed run
                with partial.open("xb") as file:
                    file.write(_encoded_like(path.read_bytes() if path.exists() else b"", texts[path]))
                    file.flush()
                    os.fsync(file.fileno())
                if path.exists():
                    shutil.copymode(path, partial)
            for path, partial in partials.items():
                partial.replace(path)
    except OSError as error:
        raise KbError(f"Cannot write your files: {error}. Check the folder's permissions and space.") from error


def apply_best(trial: Trial) -> list[Path]:
    origin, state, by_hand = Path(trial.state.origin), trial.state, f"take the files from {trial.folder / 'best'}"
    if is_installed(origin) or any(is_inside(origin, folder) for folder in bundled_tasks().values()):
        raise KbError(f"The task came with kbtool, so its files are not changed. Instead, {by_hand}.")
    ours = [trial.files(number) for number in (0, *state.applied)]
    texts = {}
    for name, text in trial.files(state.best).items():
        if not (source := inside(origin, name).resolve()).is_file():
            raise KbError(f"{source} is gone. If its folder moved, say where to: kbtool trial locate FOLDER")
        path = inside(origin, trial.task.spec.applied_as(name)).resolve()
        if (now := read_text(path) if path.exists() else ours[0][name]) == text:
            continue
        if all(now != files[name] for files in ours):
            raise KbError(
                f"{path} has changed since the trial started, so nothing was applied. Merge best.diff, or {by_hand}."
            )
        texts[path] = text
    if texts and state.best not in state.applied:
        state.applied.append(state.best)
        trial.save()
    _replace_all(texts)
    return list(texts)
