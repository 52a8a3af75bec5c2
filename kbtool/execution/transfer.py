"""Folders on their way to another machine. Each file's content travels once, and is kept there by its hash."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from kbtool.errors import KbError
from kbtool.execution.job import Job, SharedFile, SharedFolder
from kbtool.execution.runner import Entries, LocalRunner, Runner
from kbtool.files import cache_folder, is_inside

MAX_BYTES = 4 * 2**30
FILE_SECONDS, FOLDER_SECONDS = 14 * 86_400, 86_400  # how long each is kept after its last use
_SECRET_NAMES = """.env .env.* *.env .envrc .netrc _netrc .npmrc .pypirc .git-credentials .pgpass .ssh .aws .azure
    .gnupg .kube .docker *.pem *.key *.p12 *.pfx id_rsa* id_dsa* id_ecdsa* id_ed25519* credentials credentials.json
    secrets.json secrets.toml secrets.yaml secrets.yml""".split()


def _is_secret(name: str) -> bool:
    return any(fnmatch(part.lower(), pattern) for part in Path(name).parts for pattern in _SECRET_NAMES)


class RemoteRunner(Runner):
    """A runner whose jobs are on another machine, which asks for the files that it lacks."""

    def __init__(self) -> None:
        self._paths: dict[str, Path] = {}

    def share(self, folder: Path, entries: Entries) -> SharedFolder:
        wanted = {name: target for name, target in entries() if not _is_secret(name)}
        files = [folder / name for name, target in wanted.items() if target is None and (folder / name).is_file()]
        if sum(path.stat().st_size for path in files) > MAX_BYTES:
            raise KbError(
                f"{folder} has more than {MAX_BYTES // 2**30} GiB to send. Keep large data on the GPU's host."
            )
        shared = SharedFolder(name=folder.name or "project", key="", entries=dict(sorted(wanted.items())))
        for path in files:
            with path.open("rb") as file:
                digest, facts = hashlib.file_digest(file, "sha256").hexdigest(), os.fstat(file.fileno())
            self._paths[digest] = path
            entry = SharedFile(digest=digest, mode=facts.st_mode & 0o777, mtime_ns=facts.st_mtime_ns)
            shared.entries[path.relative_to(folder).as_posix()] = entry
        shared.key = hashlib.sha256(shared.model_dump_json().encode()).hexdigest()[:32]
        return shared

    def content(self, digest: str) -> Iterator[bytes]:
        """A shared file, a piece at a time."""
        if digest not in self._paths:
            raise KbError("The worker asked for a file that is not part of the job. Check which program answers there.")
        with self._paths[digest].open("rb") as file:
            yield from iter(lambda: file.read(2**20), b"")


def _store() -> Path:
    folder = cache_folder() / "received"
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder


def _folders(jobs: Sequence[Job]) -> list[SharedFolder]:
    return list({folder.key: folder for job in jobs for folder in job.folders.values()}.values())


def missing_files(jobs: Sequence[Job]) -> list[str]:
    """On the worker: the hashes of what it must be sent. What it has is marked as in use."""
    entries = (entry for folder in _folders(jobs) for entry in folder.entries.values())
    store, missing = _store(), []
    for digest in dict.fromkeys(entry.digest for entry in entries if isinstance(entry, SharedFile)):
        try:
            os.utime(store / digest)
        except FileNotFoundError:
            missing.append(digest)
    return missing


def receive_file(digest: str, pieces: Iterable[bytes]) -> None:
    """On the worker: keeps a file, if it came whole."""
    with tempfile.TemporaryDirectory(dir=_store()) as partial:
        path, found = Path(partial, "file"), hashlib.sha256()
        with path.open("wb") as file:
            for piece in pieces:
                file.write(piece)
                found.update(piece)
        if found.hexdigest() != digest:
            raise KbError("A file changed or was cut off while it was sent. Run the command again.")
        path.replace(_store() / digest)


def _unpack(shared: SharedFolder, root: Path) -> None:
    root.mkdir()
    # Links come last, so that nothing is written through one.
    for name, entry in sorted(shared.entries.items(), key=lambda item: isinstance(item[1], str)):
        path = root / name
        if not is_inside(path, root):
            raise KbError(f"'{name}' lies outside its folder, so it cannot be sent. Move it inside.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry is None:
            path.mkdir(exist_ok=True)
        elif isinstance(entry, str):
            path.symlink_to(entry)
        else:
            shutil.copyfile(_store() / entry.digest, path)
            path.chmod(entry.mode)
            os.utime(path, ns=(entry.mtime_ns, entry.mtime_ns))


def _remove_unused() -> None:
    for path in _store().iterdir():
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > (FOLDER_SECONDS if path.is_dir() else FILE_SECONDS):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def runner_with_files(jobs: Sequence[Job]) -> LocalRunner:
    """On the worker, once no file is missing: a runner that has the jobs' folders."""
    roots = {}
    for shared in _folders(jobs):
        place = _store() / shared.key
        if not place.exists():
            with tempfile.TemporaryDirectory(dir=_store()) as partial:
                (whole := Path(partial, "whole")).mkdir()
                _unpack(shared, whole / shared.name)
                with suppress(OSError):  # another worker was quicker
                    whole.rename(place)
        os.utime(place)
        roots[shared.key] = place / shared.name
    _remove_unused()
    return LocalRunner(roots)
