"""Where kbtool itself, or a file to import, came from. An address written into a repository holds no password."""

import json
import re
import subprocess
from importlib import metadata
from pathlib import Path
from urllib.parse import quote, urlsplit

_GIT_SECONDS = 10


def public_url(url: str) -> str | None:
    """Without any user or password. Nothing for a local path, or for a query, which may be a signed token."""
    if not re.fullmatch(r"(https?|ssh)://[\w.:@%/~+=-]+", url, re.ASCII):
        return None
    parts = urlsplit(url)
    user = "git@" if parts.scheme == "ssh" and parts.username == "git" else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"


def kbtool_source() -> str | None:
    """What pip recorded on installing this kbtool (PEP 610), if another machine could install from it too."""
    try:
        recorded = json.loads(metadata.distribution("kbtool").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    url, vcs = public_url(recorded.get("url", "")), recorded.get("vcs_info")
    if not url or "subdirectory" in recorded:
        return None
    return f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url


def repository_of(folder: Path) -> Path | None:
    """A home folder kept in git is not the repository of all that lies in it."""
    found = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    return found if found in (folder, None) or found != Path.home().resolve() else None


def _git(folder: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, timeout=_GIT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()


def published_at(file: Path) -> str | None:
    """The address of a file that git tracks: on GitHub that of its last commit, elsewhere that of the repository."""
    if not (repository := repository_of(file.parent)):
        return None
    path = file.relative_to(repository).as_posix()
    commit = _git(repository, "rev-list", "-1", "HEAD", "--", path)
    remote = re.sub(r"^(?:ssh://)?git@([\w.-]+)[:/]", r"https://\1/", _git(repository, "config", "remote.origin.url"))
    url = public_url(remote.rstrip("/").removesuffix(".git"))
    if not (commit and url and url.startswith("http")):
        return None
    return f"{url}/blob/{commit}/{quote(path, errors='replace')}" if url.startswith("https://github.com/") else url
