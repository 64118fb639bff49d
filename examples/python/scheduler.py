"""A complete scheduler, `frugal`, that uses nothing of Omega but its .proto files.

It takes the cheapest nodes, up to the price that a job names. A node's price is its
label `price`, or 0. docs/writing-a-scheduler.md says how to run it.
"""

import argparse
import asyncio
import contextlib
import itertools
import logging
import math
import os
import secrets
import signal
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import grpc
from google.protobuf.message import Message
from omega.v1 import cells_pb2 as cells
from omega.v1 import records_pb2 as records
from omega.v1 import scheduling_pb2 as scheduling
from omega.v1 import spec_pb2 as specs

NAME = "frugal"
MAX_MESSAGE_BYTES = 32 << 20
CLAIMS_PER_JOB = 500
JOBS_PER_COMMIT = 20
ALTERNATES = 3
CALL_TIMEOUT_S = 10
PAUSE_S = 0.5
FATAL = {
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.INVALID_ARGUMENT,
}

K = TypeVar("K")
V = TypeVar("V")
M = TypeVar("M", bound=Message)

log = logging.getLogger(NAME)


def put(table: dict[K, V], key: K, value: V, keep: bool) -> None:
    if keep:
        table[key] = value
    else:
        table.pop(key, None)


class Mirror:
    """The records of the cell that this scheduler needs, by their keys."""

    def __init__(self) -> None:
        self.revision = 0
        self.nodes: dict[int, records.NodeStatus] = {}
        self.specs: dict[tuple[int, int], specs.JobSpec] = {}
        self.demand: dict[tuple[int, ...], records.Demand] = {}
        self.live: dict[tuple[int, ...], records.Attempt] = {}

    def record(self, record: records.Record, keep: bool) -> None:
        match record.WhichOneof("kind"):
            case "node":
                node = record.node
                is_ready = node.state == records.NODE_STATE_READY
                put(self.nodes, node.id, node, keep and is_ready)
            case "spec":
                spec = record.spec
                put(self.specs, (spec.job_id, spec.version), spec.spec, keep)
            case "demand":
                it = record.demand
                put(self.demand, (it.job_id, it.stage, it.spec_version, it.end), it, keep)
            case "attempt":
                attempt, name = record.attempt, record.attempt.id
                key = (name.job_id, name.stage, name.index, name.number)
                put(self.live, key, attempt, keep and attempt.phase < records.PHASE_STOPPING)

    def free_room(self) -> dict[int, Counter[str]]:
        free = {node.id: amounts(node.spec.capacity) for node in self.nodes.values()}
        for attempt in self.live.values():
            spec = self.specs[attempt.id.job_id, attempt.spec_version]
            free.get(attempt.node_id, Counter()).subtract(amounts(spec.task.resources))
        return free


def amounts(resources: specs.Resources) -> Counter[str]:
    cpu, memory, gpu = resources.cpu_millis, resources.memory_bytes, resources.gpu_millis
    return Counter({"cpu": cpu, "memory": memory, "gpu": gpu, **resources.custom})


def price(node: records.NodeStatus) -> float:
    try:
        return float(node.spec.labels.get("price", 0))
    except ValueError:
        return 0


def plan(cell: Mirror, reasons: dict[int, str]) -> Iterator[scheduling.Transaction]:
    """The policy. It checks only resources, and leaves every other rule to the store."""
    free = cell.free_room()
    cheapest_first = sorted(cell.nodes.values(), key=price)
    for job_id, keys in itertools.groupby(sorted(cell.demand), key=lambda key: key[0]):
        ranges = [cell.demand[key] for key in keys]
        stage, version = ranges[0].stage, ranges[0].spec_version
        spec = cell.specs[job_id, version]
        if spec.scheduler != NAME:
            continue
        try:
            max_price = float(spec.parameters.get("max_price", math.inf))
        except ValueError:
            reasons[job_id] = "the parameter max_price must be a number"
            continue

        needs = amounts(spec.task.resources)
        affordable = [node.id for node in cheapest_first if price(node) <= max_price]
        tasks = (index for it in ranges for index in range(it.start, it.end))
        transaction = scheduling.Transaction(job_id=job_id, snapshot_revision=cell.revision)
        for index in itertools.islice(tasks, CLAIMS_PER_JOB):
            fitting = (node for node in affordable if needs <= free[node])
            nodes = list(itertools.islice(fitting, 1 + ALTERNATES))
            if not nodes:
                reasons[job_id] = f"no node has room at a price of {max_price:g} or less"
                break
            free[nodes[0]].subtract(needs)
            transaction.claims.add(
                stage=stage,
                index=index,
                spec_version=version,
                node_id=nodes[0],
                alternates=nodes[1:],
            )
        if transaction.claims:
            yield transaction


class Session:
    """Registers, and then mirrors, heartbeats and commits until a call fails."""

    def __init__(self, channel: grpc.aio.Channel, token: str) -> None:
        self.channel = channel
        self.metadata = (("authorization", f"Bearer {token}"),)
        self.id = scheduling.SchedulerSession()
        self.cell = Mirror()
        self.changed = asyncio.Condition()
        self.reasons: dict[int, str] = {}

    async def call(self, method: str, request: Message, answer: type[M]) -> M:
        call = self.channel.unary_unary(
            f"/omega.v1.Scheduling/{method}", type(request).SerializeToString, answer.FromString
        )
        response: M = await call(request, metadata=self.metadata, timeout=CALL_TIMEOUT_S)
        return response

    async def run(self, instance: str) -> None:
        request = scheduling.RegisterSchedulerRequest(scheduler=NAME, instance=instance)
        answer = await self.call("RegisterScheduler", request, scheduling.RegisterSchedulerResponse)
        self.id = answer.session
        log.info("registered as %s", instance)
        loops = [self.watch(), self.heartbeat(answer.lease_ms / 1000), self.commit()]
        tasks = [asyncio.create_task(loop) for loop in loops]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()

    async def watch(self) -> None:
        watch = self.channel.unary_stream(
            "/omega.v1.Cells/Watch",
            cells.WatchRequest.SerializeToString,
            cells.WatchResponse.FromString,
        )
        loading = Mirror()
        async for response in watch(cells.WatchRequest(), metadata=self.metadata):
            if response.chunk.first:
                loading = Mirror()
            for record in response.chunk.records:
                loading.record(record, keep=True)
            if response.chunk.last:
                self.cell, loading.revision = loading, response.revision
            for change in response.changes:
                for record in change.puts:
                    self.cell.record(record, keep=True)
                for record in change.removals:
                    self.cell.record(record, keep=False)
                self.cell.revision = change.revision
            async with self.changed:
                self.changed.notify_all()

    async def heartbeat(self, lease_s: float) -> None:
        while True:
            await asyncio.sleep(lease_s / 4)
            request = scheduling.HeartbeatRequest(session=self.id, reasons=self.reasons)
            await self.call("Heartbeat", request, scheduling.HeartbeatResponse)

    async def commit(self) -> None:
        wanted_revision, sequence = 1, itertools.count(1)
        while True:
            await self.reach(wanted_revision)
            self.reasons = {}
            transactions = list(itertools.islice(plan(self.cell, self.reasons), JOBS_PER_COMMIT))
            if not transactions:
                wanted_revision = self.cell.revision + 1
                continue
            request = scheduling.CommitRequest(
                session=self.id, sequence=next(sequence), transactions=transactions
            )
            answer = await self.call("Commit", request, scheduling.CommitResponse)
            wanted_revision = answer.revision
            for transaction, result in zip(transactions, answer.results, strict=True):
                if result.refusals:
                    self.reasons[transaction.job_id] = result.refusals[0].message
            if not any(result.accepted for result in answer.results):
                await asyncio.sleep(PAUSE_S)

    async def reach(self, revision: int) -> None:
        async with self.changed:
            await self.changed.wait_for(lambda: self.cell.revision >= revision)

    async def resign(self) -> None:
        request = scheduling.ResignRequest(session=self.id)
        with contextlib.suppress(grpc.RpcError, TimeoutError):
            await asyncio.wait_for(self.call("Resign", request, scheduling.ResignResponse), 1)


def connect(member: str, authority: str | None) -> grpc.aio.Channel:
    size = ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)
    direct = ("grpc.enable_http_proxy", 0)
    if authority is None:
        return grpc.aio.insecure_channel(member, [size, direct])
    credentials = grpc.ssl_channel_credentials(authority.encode())
    name = ("grpc.ssl_target_name_override", "member.omega")
    return grpc.aio.secure_channel(member, credentials, [size, direct, name])


async def serve(members: list[str], token: str, authority: str | None) -> None:
    """After any fault it starts afresh on the next member, so no commit is ever repeated."""
    if task := asyncio.current_task():
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    instance = f"python-{secrets.token_hex(4)}"
    for member in itertools.cycle(members):
        async with connect(member, authority) as channel:
            session = Session(channel, token)
            try:
                await session.run(instance)
            except grpc.aio.AioRpcError as error:
                if error.code() in FATAL:
                    raise
                log.warning("%s: %s", member, error.details())
            finally:
                await session.resign()
        await asyncio.sleep(PAUSE_S)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, default=os.environ.get("OMEGA_CONFIG"))
    file = parser.parse_args().config or parser.error("give --config or set OMEGA_CONFIG")
    try:
        config = tomllib.loads(file.read_text())
        members, token = config["members"], os.environ.get("OMEGA_TOKEN") or config["token"]
    except (OSError, tomllib.TOMLDecodeError, KeyError) as error:
        parser.error(f"cannot read {file}: {error}")

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        asyncio.run(serve(members, token, config.get("authority")))
    except asyncio.CancelledError:
        pass
    except grpc.aio.AioRpcError as error:
        sys.exit(f"error: {error.details()}")


if __name__ == "__main__":
    main()
