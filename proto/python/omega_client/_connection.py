"""Finds a member that answers, and repeats a request until one does."""

import http.client
import json
import math
import os
import ssl
import time
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlencode, urlsplit

Parameters = Mapping[str, str | int | None]

# Every member's certificate bears it, whatever address the member is reached at.
MEMBER_NAME = "member.omega"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
CONNECT_TIMEOUT_S = 2
PAUSE_S = 0.2
WORTH_REPEATING = (http.HTTPStatus.SERVICE_UNAVAILABLE, http.HTTPStatus.TOO_MANY_REQUESTS)


class OmegaError(Exception):
    """Any failure of this package."""


class Refused(OmegaError):
    """The cell answered no. `reason` is a stable code, such as `not_found`."""

    def __init__(self, error: Mapping[str, str]) -> None:
        where = f"{error['field']}: " if error["field"] else ""
        super().__init__(where + error["message"])
        self.reason = error["reason"]


class Unreachable(OmegaError):
    """No member gave a final answer. A change may or may not have been made."""


class TimedOut(OmegaError):
    """A wait's time ran out. The job goes on."""


@dataclass(frozen=True)
class Config:
    """The content of a `client.toml`."""

    members: list[str]
    token: str = field(repr=False)
    authority: str | None = field(default=None, repr=False)

    @classmethod
    def find(cls, file: str | Path | None = None) -> Self:
        """Reads `file`, else `OMEGA_CONFIG`, else the file that a plain `omega up` wrote.

        `OMEGA_TOKEN` overrides the token in it.
        """
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        path = Path(file or os.environ.get("OMEGA_CONFIG") or data / "omega/client.toml")
        try:
            keys = tomllib.loads(path.read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise OmegaError(f"cannot read {path}: {error}") from None
        if unknown := keys.keys() - {"members", "token", "authority"}:
            raise OmegaError(f"{path} has the unknown key `{min(unknown)}`")
        if not keys.get("members") or not isinstance(keys["members"], list):
            raise OmegaError(f"{path} lists no members")
        texts = [*keys["members"], keys.get("token", ""), keys.get("authority", "")]
        if not all(isinstance(text, str) for text in texts):
            raise OmegaError(f"in {path}, each member, the token and the authority need quotes")
        token = os.environ.get("OMEGA_TOKEN") or keys.get("token", "")
        return cls(keys["members"], token.strip(), keys.get("authority"))


class Connection:
    def __init__(self, config: Config, patience_s: float) -> None:
        self._members = list(config.members)
        self._headers = {"Authorization": f"Bearer {config.token}", "Connection": "close"}
        self._patience_s = patience_s
        self._tls = None
        if config.authority:
            try:
                self._tls = ssl.create_default_context(cadata=config.authority)
            except (ssl.SSLError, TypeError) as error:
                raise OmegaError(f"the `authority` is no certificate: {error}") from None
        elif any(urlsplit(f"//{member}").hostname not in LOOPBACK for member in self._members):
            raise OmegaError("beyond loopback, the configuration needs an `authority` for TLS")

    def request(
        self,
        method: str,
        path: str,
        parameters: Parameters,
        body: bytes = b"",
        wait_until: float | None = None,
    ) -> http.client.HTTPResponse:
        """With `wait_until`, a monotonic time that may be infinite, the answer may take so long."""
        query = urlencode({key: value for key, value in parameters.items() if value is not None})
        give_up_at = None
        while True:
            member = self._members[0]
            try:
                link = self._connect(member)
                link.sock.settimeout(self._time_allowed_s(wait_until))
                # A wait that broke after hours deserves as many tries as one that just began.
                began = time.monotonic()
                try:
                    link.request(method, f"{path}?{query}", body or None, self._headers)
                    response = link.getresponse()
                finally:
                    if wait_until is not None and time.monotonic() - began > self._patience_s:
                        give_up_at = None
                if response.status == http.HTTPStatus.OK:
                    return response
                with response:
                    refusal = Refused(json.load(response)["error"])
                if response.status not in WORTH_REPEATING:
                    raise refusal
                cause: Exception = refusal
            except (OSError, http.client.HTTPException) as error:
                cause = error
            if wait_until is not None and time.monotonic() >= wait_until:
                raise TimedOut("the wait's time ran out; the job goes on") from cause
            give_up_at = give_up_at or time.monotonic() + self._patience_s
            if time.monotonic() >= give_up_at:
                raise Unreachable(f"cannot reach the cell at {member}: {cause}") from cause
            self._members = self._members[1:] + self._members[:1]
            time.sleep(PAUSE_S)

    def _time_allowed_s(self, wait_until: float | None) -> float | None:
        if wait_until is None:
            return self._patience_s
        # A job that has already ended is answered for, however little time is left.
        return None if wait_until == math.inf else max(wait_until - time.monotonic(), PAUSE_S)

    def _connect(self, member: str) -> http.client.HTTPConnection:
        link = http.client.HTTPConnection(member, timeout=CONNECT_TIMEOUT_S)
        link.connect()
        if self._tls:
            link.sock = self._tls.wrap_socket(link.sock, server_hostname=MEMBER_NAME)
        return link
