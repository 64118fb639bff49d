"""One method for each thing that a submitter does."""

import http.client
import json
import math
import secrets
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from ._connection import Config, Connection, Parameters, Refused, Unreachable
from ._objects import Applied, Job, State, Task

Document = Mapping[str, object]


class Client:
    """A cell, as seen from one namespace.

    A job is given by its name, which means its latest run, or by the id of a run. A request is
    repeated, safely and on any member, for up to `patience_s` seconds.
    """

    def __init__(
        self,
        config: Config | str | Path | None = None,
        namespace: str | None = None,
        patience_s: float = 15,
    ) -> None:
        config = config if isinstance(config, Config) else Config.find(config)
        self._connection = Connection(config, patience_s)
        self._namespace = namespace

    def apply(
        self, *documents: str | Document, dry_run: bool = False, new_run: bool = False
    ) -> list[Applied]:
        """Applies the text of job files, or the same as dictionaries: all, or nothing.

        With `new_run`, a job that has ended runs again even if it is unchanged. What has no
        effect, and why a job may never run, are raised as warnings.
        """
        text = "\n---\n".join(
            it.removeprefix("\ufeff") if isinstance(it, str) else json.dumps(it, ensure_ascii=False)
            for it in documents
        )
        flags = {"dry_run": str(dry_run).lower(), "new_run": str(new_run).lower()}
        answer = self._write("POST", "/v1/apply", flags, text.encode())
        results: list[Applied] = answer["results"]
        doubts = [f"{it['name']}: {doubt}" for it in results for doubt in it["warnings"]]
        for warning in answer["ignored"] + doubts:
            warnings.warn(warning, stacklevel=2)
        return results

    def job(self, job: str | int) -> Job:
        """Reads one job."""
        return cast(Job, self._call("GET", _path(job), {}))

    def jobs(self, selector: str | None = None) -> Iterator[Job]:
        """Lists the jobs, or those whose labels meet a selector such as `team=ml`."""
        return self._pages("/v1/jobs", "jobs", {"selector": selector})

    def tasks(self, job: str | int, state: State | None = None) -> Iterator[Task]:
        """Lists a job's tasks, or those in one state."""
        return self._pages(f"{_path(job)}/tasks", "tasks", {"state": state})

    def wait(self, job: str | int, timeout_s: float | None = None) -> Job:
        """Waits until a job has ended, or a service is healthy or its update has failed.

        After `timeout_s` seconds it raises `TimedOut`, and the job goes on.
        """
        until = math.inf if timeout_s is None else time.monotonic() + timeout_s
        run = _path(self.job(job)["id"])
        with self._connection.request("GET", f"{run}/wait", {}, wait_until=until) as response:
            return cast(Job, json.load(response))

    def logs(self, job: str | int, index: int | None = None) -> str:
        """What a job's tasks have written so far, one task after another."""
        outputs: dict[tuple[str, int], list[str]] = {}
        for piece in self._lines(f"{_path(job)}/logs", {"index": index}):
            if piece["unavailable"]:
                warnings.warn(f"task {piece['index']}: {piece['unavailable']}", stacklevel=2)
            outputs.setdefault((piece["stage"], piece["index"]), []).append(piece["output"])
        return "".join("".join(pieces) for _, pieces in sorted(outputs.items()))

    def cancel(self, job: str | int) -> None:
        """Stops a job, and keeps its record and its logs."""
        self._write("POST", f"{_path(job)}/cancel", {})

    def delete(self, job: str | int) -> None:
        """Stops a job and forgets it."""
        self._write("DELETE", _path(job), {})

    def _write(self, method: str, path: str, parameters: Parameters, body: bytes = b"") -> Any:
        return self._call(method, path, {**parameters, "request_id": secrets.token_hex(16)}, body)

    def _call(self, method: str, path: str, parameters: Parameters, body: bytes = b"") -> Any:
        [answer] = self._lines(path, parameters, method, body)
        return answer

    def _pages(self, path: str, key: str, parameters: Parameters) -> Iterator[Any]:
        token = ""
        while token is not None:
            page = self._call("GET", path, {**parameters, "page_token": token})
            yield from page[key]
            token = page["next_page_token"]

    def _lines(
        self, path: str, parameters: Parameters, method: str = "GET", body: bytes = b""
    ) -> Sequence[Any]:
        parameters = {"namespace": self._namespace, **parameters}
        with self._connection.request(method, path, parameters, body) as response:
            try:
                values = [json.loads(line) for line in response.read().splitlines()]
            except (OSError, http.client.HTTPException) as error:
                raise Unreachable(f"the cell's answer was cut short: {error!r}") from error
        if values and "error" in values[-1]:
            raise Refused(values[-1]["error"])
        return values


def _path(job: str | int) -> str:
    return f"/v1/jobs/@{job}" if isinstance(job, int) else f"/v1/jobs/{quote(job, safe='')}"
