#!/usr/bin/env python3
"""Runs `omega bench` and its peers, one after the other, and prints how they compare.

It needs root, an idle machine and a release build. It exits with 1 if a target is missed.
"""

import argparse
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import etcd
import kube
from machine import isolate

NODES, TASKS = 5000, 10_000
COMMIT_S = 8
KILLS = 9
STANDARD = f"place --nodes {NODES} --jobs 100 --tasks-per-job 100"


@dataclass
class Row:
    """One figure. Its target bounds the ratio to the peer's, or without a peer the figure."""

    work: str
    omega: float
    peer: float | None = None
    at_least: float | None = None
    at_most: float | None = None

    def score(self) -> float:
        return self.omega / self.peer if self.peer else self.omega

    def is_missed(self) -> bool:
        too_low = self.at_least is not None and self.score() < self.at_least
        return too_low or (self.at_most is not None and self.score() > self.at_most)

    def cells(self) -> list[str]:
        bounds = [(">=", self.at_least), ("<=", self.at_most)]
        unit = " x" if self.peer else ""
        target = "".join(f"{sign} {bound:g}{unit}" for sign, bound in bounds if bound is not None)
        verdict = "MISSED" if self.is_missed() else "met"
        beside = [figure(self.peer), f"{self.score():.2f} x"] if self.peer else ["", ""]
        return [self.work, figure(self.omega), *beside, target, verdict if target else ""]


class Sides:
    """Runs each benchmark once, however many rows need it."""

    def __init__(self, binary: Path, programs: Path) -> None:
        self.binary = binary
        self.programs = programs
        self.reports: dict[str, Any] = {}

    def omega(self, arguments: str) -> Any:
        if arguments not in self.reports:
            tell(f"omega bench {arguments}")
            command = [str(self.binary), "bench", *arguments.split(), "-o", "json"]
            self.reports[arguments] = json.loads(subprocess.check_output(command))
        return self.reports[arguments]

    @functools.cached_property
    def kube_rate(self) -> float:
        tell("kube-scheduler")
        return kube.place(self.programs, NODES, TASKS)["placements_per_s"]

    def placing(self, work: str, arguments: str, at_least: float) -> Row:
        rate = self.omega(arguments)["placements_per_s"]
        return Row(f"{work}: placements/s", rate, self.kube_rate, at_least)


def place(sides: Sides) -> Iterator[Row]:
    single = f"place --nodes {NODES} --jobs {TASKS} --tasks-per-job 1"
    yield sides.placing("100 jobs of 100 tasks", STANDARD, 100)
    yield sides.placing("10,000 jobs of one task", single, 25)
    yield sides.placing("95% full, mixed", f"{STANDARD} --fullness 0.95 --mixed", 25)


def scale(sides: Sides) -> Iterator[Row]:
    large = "place --nodes 100000 --jobs 1000 --tasks-per-job 1000 --restart"
    yield sides.placing("A million tasks", large, 50)
    report = sides.omega(large)
    yield Row("A million tasks: store bytes/task", report["store_bytes_per_task"], at_most=1024)
    yield Row("A million tasks: restart, s", report["restart_s"])


def variants(sides: Sides) -> Iterator[Row]:
    for flags in ["", *(f"--instances {n}" for n in (2, 4, 8, 16)), f"--unfit-jobs {TASKS}"]:
        rate = sides.omega(f"{STANDARD} {flags}".strip())["placements_per_s"]
        yield Row(f"100 jobs of 100 tasks, {flags or '--instances 1'}: placements/s", rate)


def commit(sides: Sides) -> Iterator[Row]:
    def both(clients: int, key: str) -> tuple[float, float]:
        ours = sides.omega(f"commit --members 3 --clients {clients} --duration {COMMIT_S}s")
        tell("etcd")
        return ours[key], etcd.commit(sides.programs, clients, COMMIT_S)[key]

    yield Row("64 clients: transactions/s", *both(64, "txn_per_s"), at_least=3)
    yield Row("One client: median, ms", *both(1, "p50_ms"), at_most=1)


def failover(sides: Sides) -> Iterator[Row]:
    ours = sides.omega(f"failover --kills {KILLS}")
    tell("etcd")
    theirs = etcd.failover(sides.programs, KILLS)
    yield Row("Leader killed: median outage, ms", ours["p50_ms"], theirs["p50_ms"], at_most=1)
    yield Row("Leader killed: longest outage, ms", ours["max_ms"], theirs["max_ms"])
    yield Row("Elections with every core busy", ours["elections_while_busy"], at_most=0)


def launch(sides: Sides) -> Iterator[Row]:
    ours = sides.omega(f"launch --tasks {TASKS}")
    tell("xargs")
    cores, began = len(os.sched_getaffinity(0)), time.perf_counter()
    subprocess.run(["xargs", f"-P{cores}", "-n1", "/bin/true"], input=b"x\n" * TASKS, check=True)
    theirs = TASKS / (time.perf_counter() - began)
    yield Row(f"/bin/true, beside xargs -P{cores}: runs/s", ours["tasks_per_s"], theirs, 0.4)
    yield Row("Submission to a running process: median, ms", ours["start_p50_ms"])
    yield Row("Submission to a running process: 99th percentile, ms", ours["start_p99_ms"])


def idle(sides: Sides) -> Iterator[Row]:
    ours = sides.omega(f"idle --nodes {NODES}")
    yield Row("Idle agents: log writes", ours["log_writes"], at_most=0)
    yield Row("Idle agents: store, % of a core", ours["store_cpu_percent"], at_most=10)
    yield Row("Idle agents: dead node noticed, s", ours["dead_node_noticed_s"], at_most=15)


KUBERNETES = ["etcd", "kube-apiserver", "kube-scheduler"]
# Each with the peers' programs that it needs.
GROUPS: dict[str, tuple[Callable[[Sides], Iterator[Row]], list[str]]] = {
    "place": (place, KUBERNETES),
    "scale": (scale, KUBERNETES),
    "variants": (variants, []),
    "commit": (commit, ["etcd"]),
    "failover": (failover, ["etcd"]),
    "launch": (launch, []),
    "idle": (idle, []),
}


def tell(step: str) -> None:
    print(f"== {step} (load average {os.getloadavg()[0]:.1f})", file=sys.stderr)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(rows: list[Row]) -> Iterator[str]:
    lines = [["WORK", "OMEGA", "PEER", "RATIO", "TARGET", ""], *(row.cells() for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for work, *cells in lines:
        yield "  ".join([work.ljust(first), *map(str.rjust, cells, widths)]).rstrip()


def read_arguments() -> argparse.Namespace:
    target = Path(__file__).resolve().parents[2] / "target"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--omega", type=Path, default=target / "release/omega", metavar="FILE")
    parser.add_argument("--peers", type=Path, default=target / "peers/bin", metavar="DIR")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save every report there")
    arguments = parser.parse_args()

    if not arguments.omega.is_file():
        parser.error(f"there is no {arguments.omega}; run `cargo build --release`")
    for program in sorted({it for group in arguments.only for it in GROUPS[group][1]}):
        if not (arguments.peers / program).is_file():
            parser.error(f"{arguments.peers} has no {program}; README.md says how to install it")
    for program in ["unshare", "setpriv", "ip", "openssl", "xargs"]:
        if not shutil.which(program):
            parser.error(f"install {program}")
    if os.geteuid() != 0:
        parser.error("run it as root: it makes a network namespace that has only loopback")
    return arguments


def main() -> int:
    arguments = read_arguments()
    isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sides, has_failed = Sides(arguments.omega.resolve(), arguments.peers), False
    rows: list[Row] = []
    for group in arguments.only:
        try:
            rows.extend(GROUPS[group][0](sides))
        except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
            print(f"error: {group} did not finish: {error}", file=sys.stderr)
            has_failed = True
    print(*table(rows), sep="\n")
    if arguments.json:
        everything = {"rows": [asdict(row) for row in rows], "omega": sides.reports}
        arguments.json.write_text(json.dumps(everything, indent=2))
    return int(has_failed or any(row.is_missed() for row in rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("interrupted")
