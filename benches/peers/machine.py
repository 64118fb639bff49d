"""Runs the peers' processes on this machine, out of reach of any network, and ends them."""

import contextlib
import http.client
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

HOST = "127.0.0.1"
DIE_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"]

T = TypeVar("T")


def isolate() -> None:
    """Starts this program again in a network namespace that has only loopback."""
    if not os.environ.get("OMEGA_PEERS_ISOLATED"):
        os.environ["OMEGA_PEERS_ISOLATED"] = "1"
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        servers = [held.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def wait_for(what: str, look: Callable[[], T | None], seconds: float, pause_s: float = 0.1) -> T:
    """Looks until it finds something true. A server that is not up yet is no fault."""
    deadline, last_error = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if found := look():
                return found
        except (OSError, http.client.HTTPException) as error:
            last_error = error
        time.sleep(pause_s)
    raise TimeoutError(f"gave up waiting for {what}: {last_error}")


class Processes:
    """Named children that share a scratch folder, in which each has a log."""

    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs.resolve()
        self.folder = folder
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, program: str, flags: dict[str, object]) -> None:
        words = [f"--{key}={value}" for key, value in flags.items()]
        with open(self.folder / f"{name}.log", "ab") as log:
            self.running[name] = subprocess.Popen(
                [*DIE_WITH_PARENT, str(self.programs / program), *words],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={"PATH": os.defpath, "HOME": str(self.folder)},
            )

    def kill(self, name: str) -> None:
        process = self.running.pop(name)
        process.kill()
        process.wait()


@contextlib.contextmanager
def processes(programs: Path) -> Iterator[Processes]:
    """Ends them all afterwards. Their logs are kept only after an error."""
    children, has_failed = Processes(programs, Path(tempfile.mkdtemp(prefix="omega-peer-"))), False
    try:
        yield children
    except Exception:
        has_failed = True
        raise
    finally:
        for name in reversed(list(children.running)):
            children.kill(name)
        if has_failed:
            print(f"the peer's logs are in {children.folder}", file=sys.stderr)
        else:
            shutil.rmtree(children.folder, ignore_errors=True)
