"""From the text of `--on` to a runner."""

import re
from urllib.parse import SplitResult, unquote, urlsplit

from kbtool.errors import KbError, suggest
from kbtool.execution.runner import LocalRunner, Runner

RAY_CLIENT_PORT = 10001
_OPTIONS = {"ssh": ("prefix", "kbtool"), "ray": ("card",)}
_FORMS = "Write ssh://[user@]host[:port], ray://host:port or local."
_NAME = re.compile(r"\w[\w.:@%+-]*|::[\w:.]*")  # of a host or a user. ssh would take a leading dash for an option


def _split(address: str) -> tuple[SplitResult, int | None]:
    try:
        parts = urlsplit(address, allow_fragments=False)
        port = parts.port
    except ValueError as error:
        raise KbError(f"Cannot read the host and port of --on. {_FORMS}") from error
    if parts.password is not None:
        raise KbError("--on takes no password. Use a key, or let ssh ask for it.")
    names = [parts.hostname or "", *filter(None, [parts.username])]
    if parts.scheme not in _OPTIONS or parts.path.strip("/") or port == 0 or not all(map(_NAME.fullmatch, names)):
        raise KbError(f"Cannot tell where '{address}' is. {_FORMS}")
    return parts, port


def _options(parts: SplitResult) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in re.split(r"&(?=\w+=)", parts.query) if pair)  # a prefix may hold `&&`
    options = {name: unquote(value) for name, _, value in pairs}
    for name in options.keys() - set(_OPTIONS[parts.scheme]):
        raise KbError(f"{parts.scheme}:// has no option '{name}'. {suggest(name, _OPTIONS[parts.scheme])}")
    return options


def open_runner(address: str | None) -> Runner:
    """Nothing is contacted until it runs a job."""
    address = (address or "").strip()
    if address in ("", "local"):
        return LocalRunner()
    parts, port = _split(address)
    host, options = str(parts.hostname), _options(parts)
    if parts.scheme == "ray":
        from kbtool.execution.ray_cluster import RayRunner

        return RayRunner(host, port or RAY_CLIENT_PORT, options.get("card"))
    from kbtool.execution.ssh import SshRunner, ssh_command

    # An alias in ssh's configuration keeps its case, which `hostname` has lost.
    host = re.findall(re.escape(host), parts.netloc, re.IGNORECASE)[-1]
    remote_command = f"{options.get('prefix', '')} {options.get('kbtool') or 'kbtool'} worker".strip()
    return SshRunner(host, ssh_command(host, parts.username, port, remote_command))
