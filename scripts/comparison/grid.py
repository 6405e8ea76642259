"""The grid: each point that users run, who else can do its work, and its floor."""

import functools
import itertools
from dataclasses import dataclass
from typing import Callable, Iterator, Optional, Sequence

from comparison import programs

KIB, MIB = 1 << 10, 1 << 20
SIZES = (1, 8, 64, 127, 1000, 4 * KIB, 64 * KIB, MIB + 1, 64 * MIB)
FEW_SIZES = (8, 1000, 64 * KIB)
LAYOUTS = {"put": ("short", "bcopy", "zcopy"), "get": ("bcopy", "zcopy"),
           "am": ("short", "short_iov", "bcopy", "zcopy")}
ATOMICS = ("add", "and", "or", "xor", "fadd", "fand", "for", "fxor", "swap", "cswap")


@dataclass(frozen=True)
class Point:
    tl: str
    command: str
    size: int
    latency: bool = False

    @property
    def op(self) -> str:
        words = self.command.split()
        return words[2] if words[0] == "atomic" else words[0]

    @property
    def title(self) -> str:
        return self.command.split(" --width")[0] + (" latency" if self.latency else "")


@dataclass(frozen=True)
class Outcome:
    """The figures of one round, which are taken close together."""

    point: Point
    ours: float
    peer: str
    theirs: Optional[float]
    floor: Optional[float]

    def speed_beside(self, other: Optional[float]) -> Optional[float]:
        return other and (other / self.ours if self.point.latency else self.ours / other)


def groups(tl: str) -> Iterator[list[Point]]:
    """The points, in groups that do the same work and so have the same peers."""
    for latency, op, size in itertools.product((False, True), LAYOUTS, SIZES):
        loads = [f"--layout {layout}" for layout in LAYOUTS[op]] + ["-q 16"] + ["-b"] * (tl != "self")
        variants = [f"{op} {load}" for load in loads if size in FEW_SIZES and not latency]
        yield [Point(tl, command, size, latency) for command in (op, *variants)]
    for op, size in itertools.product(ATOMICS, (4, 8)):
        yield [Point(tl, f"atomic --op {op} --width {8 * size}", size)]
    yield [Point(tl, "atomic --op fadd", 8, latency=True)]


def ucx_tests(point: Point) -> list[str]:
    """UCX's test at each of its two layers: UCT, in each layout that may be its fastest there, and UCP."""
    window = f"-O {1 if point.latency else 32}"
    tests = {"put": ("put_lat", "ucp_put_lat") if point.latency else ("put_bw", "ucp_put_bw"),
             "am": ("am_lat", "ucp_am_lat") if point.latency else ("am_bw", "ucp_am_bw"),
             "get": ("get" if point.latency else "get_bw", f"ucp_get {window}"), "add": ("add_mr", "ucp_add"),
             **{op: (op, f"ucp_{op} {window}") for op in ("fadd", "swap", "cswap")}}
    if point.op not in tests:
        return []
    uct, ucp = tests[point.op]
    if point.op == "am":
        layouts = ["short"] * (8 <= point.size <= 64) or ["bcopy"] * (point.size <= 4 * KIB)
    elif point.tl == "tcp":
        layouts = ["zcopy"] * (point.op == "put" and not point.latency)
    else:
        layouts = ["bcopy" if point.op == "get" else "short"] + ["bcopy"] * (point.op == "put" and point.size > 128)
    return [f"{uct} -D {layout}" for layout in layouts] + [ucp]


def floor_kind(point: Point) -> Optional[str]:
    """Sockets bound only operations that get a system call each, so small rates on tcp have no floor."""
    if point.tl == "tcp":
        if point.latency:
            return "socket-ping-pong" if point.op in ("put", "am") else "socket-fetch"
        return "socket-stream" if point.size >= 64 * KIB else None
    if point.latency:
        return "memory-ping-pong" if point.tl == "shm" and point.op in ("put", "am") else None
    return "copy" if point.op in LAYOUTS else "fetch-add"


def peers_of(point: Point, work: programs.Work, ucx: str) -> dict[str, Callable[[], Optional[float]]]:
    peers: dict[str, Callable[[], Optional[float]]] = {
        f"ucx_perftest {test}": functools.partial(programs.ucx_perftest, work, ucx, test.split())
        for test in ucx_tests(point)}
    if point.latency and point.op == "am" and point.tl != "self":
        peers["fi_pingpong"] = functools.partial(programs.fi_pingpong, work)
    if not point.latency and point.op in LAYOUTS and point.tl == "tcp":
        peers["iperf3"] = functools.partial(programs.iperf3, work, ["-R"] * (point.op == "get"))
    return peers


def measure(group: Sequence[Point], ucx: str, cpus: Sequence[str], seconds: float, rounds: int) -> list[Outcome]:
    """The best peer, uctool and the floor take turns. Each point keeps its round with the median ratio."""
    lead = group[0]
    work = programs.Work(lead.tl, lead.size, lead.latency, seconds, cpus)
    peers = peers_of(lead, work, ucx)
    first = {name: figure for name, run in peers.items() if (figure := run())}
    best = (min if lead.latency else max)(first, key=first.__getitem__, default="")
    kind = floor_kind(lead)
    # The peers use one buffer over and over, so uctool is held to as little cache.
    cache = ["--working-set", "16K"] * (lead.op in LAYOUTS and not lead.latency)
    outcomes: dict[Point, list[Outcome]] = {point: [] for point in group}
    for _ in range(rounds):
        theirs = peers[best]() or first[best] if best else None
        ours = [programs.uctool(work, point.command.split() + cache) for point in group]
        floor = programs.floor(work, kind) if kind else None
        for point, figure in zip(group, ours):
            one_way = "-b" not in point.command.split()
            outcomes[point].append(Outcome(point, figure, best, theirs, floor if one_way else None))
    return [sorted(taken, key=lambda o: o.speed_beside(o.theirs) or o.ours)[rounds // 2] for taken in outcomes.values()]
