"""Three etcd members with their defaults: compare-and-swap, and the loss of the leader."""

import contextlib
import http.client
import random
import time
from pathlib import Path

from etcd_client import Connection, compare_and_swap, put, swapped_at
from machine import HOST, Processes, free_ports, processes, wait_for

MEMBERS = range(3)
CALM_S = 1.5
OFFER_EVERY_S = 0.01
PATIENCE_S = 40

now = time.perf_counter


class Cluster:
    def __init__(self, children: Processes) -> None:
        self.children = children
        self.ports = free_ports(2 * len(MEMBERS))
        for member in MEMBERS:
            self.start(member)

    def start(self, member: int) -> None:
        urls = [f"http://{HOST}:{port}" for port in self.ports]
        peer_urls = urls[len(MEMBERS) :]
        flags: dict[str, object] = {
            "name": f"m{member}",
            "data-dir": self.children.folder / f"m{member}",
            "listen-client-urls": urls[member],
            "advertise-client-urls": urls[member],
            "listen-peer-urls": peer_urls[member],
            "initial-advertise-peer-urls": peer_urls[member],
            "initial-cluster": ",".join(f"m{other}={peer_urls[other]}" for other in MEMBERS),
        }
        self.children.start(f"m{member}", "etcd", flags)

    def says(self, member: int, path: str, text: bytes) -> bool:
        connection = http.client.HTTPConnection(HOST, self.ports[member], timeout=5)
        with contextlib.closing(connection):
            connection.request("GET", path)
            return text in connection.getresponse().read()

    def leader(self) -> int:
        """Waits until all members are healthy."""

        def are_healthy() -> bool:
            return all(self.says(member, "/health", b'"true"') for member in MEMBERS)

        def leaders() -> list[int]:
            return [it for it in MEMBERS if self.says(it, "/metrics", b"\netcd_server_is_leader 1")]

        wait_for("etcd to be healthy", are_healthy, PATIENCE_S)
        return wait_for("etcd's leader", leaders, PATIENCE_S)[0]

    def kill_leader(self) -> float:
        """The milliseconds until a survivor takes one of the fresh writes that it is offered."""
        self.leader()
        time.sleep(CALM_S + random.random() / 10)
        leader = self.leader()
        with contextlib.closing(Connection(self.ports[(leader + 1) % len(MEMBERS)])) as survivor:
            killed = next_offer = now()
            self.children.kill(f"m{leader}")
            while not any(survivor.poll(OFFER_EVERY_S / 2).values()):
                if now() > killed + PATIENCE_S:
                    raise TimeoutError("etcd took no write after its leader was killed")
                if now() >= next_offer:
                    survivor.send(put(b"offer"))
                    next_offer = now() + OFFER_EVERY_S
            outage_ms = 1000 * (now() - killed)
        self.start(leader)
        return outage_ms


def median(values: list[float]) -> float:
    """By the same rule as `omega bench`."""
    return sorted(values)[len(values) // 2]


def commit(programs: Path, clients: int, seconds: int) -> dict[str, float]:
    """Each client swaps its own key, one call at a time. They share a connection to the leader."""
    with processes(programs) as children:
        cluster = Cluster(children)
        with contextlib.closing(Connection(cluster.ports[cluster.leader()])) as connection:
            keys, began, timings = [b"key-%d" % client for client in range(clients)], now(), []
            open_calls = {connection.send(compare_and_swap(key, 0)): (key, now()) for key in keys}
            while open_calls:
                if now() > began + seconds + PATIENCE_S:
                    raise TimeoutError("etcd left calls unanswered")
                for stream, response in connection.poll(1).items():
                    key, sent = open_calls.pop(stream)
                    if not (revision := response and swapped_at(response)):
                        raise RuntimeError("etcd refused a compare-and-swap")
                    timings.append(now() - sent)
                    if now() < began + seconds:
                        open_calls[connection.send(compare_and_swap(key, revision))] = key, now()
            return {"txn_per_s": len(timings) / (now() - began), "p50_ms": 1000 * median(timings)}


def failover(programs: Path, kills: int) -> dict[str, float]:
    with processes(programs) as children:
        cluster = Cluster(children)
        outages_ms = [cluster.kill_leader() for _ in range(kills)]
    return {"p50_ms": median(outages_ms), "max_ms": max(outages_ms)}
