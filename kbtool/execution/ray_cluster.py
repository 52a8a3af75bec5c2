"""The runner for `ray://`: each job is a Ray task that holds one GPU. Ray does all the scheduling."""

import logging
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from threading import Lock
from typing import Any

from kbtool.errors import KbError, suggest
from kbtool.execution.job import Job, Report, Result, code_version, require_same_code
from kbtool.execution.scope import job_scope, raise_if_cancelled
from kbtool.execution.transfer import RemoteRunner, missing_files, receive_file, runner_with_files

CONNECT_SECONDS = 10
POLL_SECONDS = 0.1
RETRIES = 2  # of a task whose process or node died. A candidate's crash ends only a child, and is no such case
_CARD_RESOURCE = "accelerator_type:"
_connecting = Lock()


def run_task(job_json: str, version: str, files: dict[str, Any]) -> str | list[str]:
    """On a node: the job's result as JSON, or the hashes of the files that this node must be sent first."""
    import ray

    try:
        require_same_code(version, code_version(), f"the node {socket.gethostname()}")
        job = Job.model_validate_json(job_json)
        for digest in missing_files([job]):
            if digest in files:
                receive_file(digest, map(ray.get, files[digest]))
        if missing := missing_files([job]):
            return missing
        with job_scope(owns_gpu=True):
            return runner_with_files([job]).run_one(job, lambda _: None).model_dump_json()
    except KbError as error:
        return Result(error=str(error)).model_dump_json()


class RayRunner(RemoteRunner):
    """Reaches a cluster through Ray Client."""

    def __init__(self, host: str, port: int, card: str | None) -> None:
        super().__init__()
        self._host, self._port, self._card = host, port, card
        self._address = f"ray://{f'[{host}]' if ':' in host else host}:{port}"

    def _open_client(self, ray: Any) -> Any:
        """The head forks a server for each client, which now and then dies (ray-project/ray#63202)."""
        connect = partial(
            ray.init, self._address, allow_multiple=True, log_to_driver=False, logging_level=logging.ERROR
        )
        with _connecting:
            for _ in range(RETRIES):
                with suppress(ConnectionAbortedError):
                    return connect()
            return connect()

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        # Ray keeps a lost client's tasks running for this long, in case it comes back.
        os.environ.setdefault("RAY_CLIENT_RECONNECT_GRACE_PERIOD", "3")
        try:
            import grpc
            import ray
        except ImportError as error:
            raise KbError("Ray is not installed. Install kbtool's `ray` extra: pip install '.[ray]'") from error
        try:
            socket.create_connection((self._host, self._port), CONNECT_SECONDS).close()  # Ray would try for a minute
            client = self._open_client(ray)
        except (OSError, RuntimeError, grpc.RpcError, ray.exceptions.RayError) as error:
            raise KbError(
                f"Cannot connect to {self._address}: {str(error).strip()[-400:]}. Name the head's"
                " --ray-client-server-port (10001 by default), and use the cluster's token, and its versions of Ray"
                " and Python."
            ) from error
        try:
            with client:
                yield ray
        except (ray.exceptions.RayError, ConnectionError, grpc.RpcError) as error:
            raise KbError(
                f"A worker of {self._address} or the connection was lost. Check that every node has this kbtool, and"
                f" run the command again.\n{str(error).strip()[-600:]}"
            ) from error
        finally:
            client.disconnect()

    def _task_options(self, job: Job, resources: dict[str, float]) -> dict[str, Any]:
        """Refuses what Ray would wait for without end."""
        if job.needs_gpu and not resources.get("GPU"):
            raise KbError(f"The cluster at {self._address} has no GPU. Join one with `ray start --address=HEAD:6379`.")
        cards = {name.removeprefix(_CARD_RESOURCE) for name in resources if name.startswith(_CARD_RESOURCE)}
        card = next((each for each in cards if each.lower() == str(self._card).lower()), None)
        if self._card and not card:
            raise KbError(f"The cluster at {self._address} has no card '{self._card}'. {suggest(self._card, cards)}")
        # A node's GPUs alone limit its jobs. Only project tasks run on a cluster that has none.
        held = {"num_gpus": 1, "num_cpus": 0} if resources.get("GPU") else {"num_cpus": 1}
        return held | {"accelerator_type": card, "max_retries": RETRIES, "max_calls": 0}

    def run(self, jobs: Sequence[Job], report: Report) -> Iterator[tuple[int, Result]]:
        with self._connect() as ray:
            task = ray.remote(**self._task_options(jobs[0], ray.cluster_resources()))(run_task)
            sent: dict[str, list[Any]] = {}

            def start(index: int) -> Any:
                return task.remote(jobs[index].model_dump_json(), code_version(), sent)

            pending = {start(index): index for index in range(len(jobs))}
            try:
                while pending:
                    raise_if_cancelled()
                    for ended in ray.wait(list(pending), timeout=POLL_SECONDS)[0]:
                        index, answer = pending.pop(ended), ray.get(ended)
                        if isinstance(answer, str):
                            if jobs[index].label:
                                report(f"{jobs[index].label}ended")
                            yield index, Result.model_validate_json(answer)
                            continue
                        for digest in set(answer) - set(sent):
                            sent[digest] = [ray.put(piece) for piece in self.content(digest)]
                        pending[start(index)] = index
            finally:
                for unfinished in pending:
                    with suppress(Exception):  # a lost cluster ends them itself
                        ray.cancel(unfinished, force=True)
