"""uctool beside itself: what checking costs, the steps between layouts, and how set-up grows."""

import functools
import json
import statistics
import subprocess
import time
from typing import Callable, Sequence

from comparison import programs
from comparison.grid import KIB, LAYOUTS, MIB
from comparison.tables import digits, show_size

POINTS = ("put -s 8", "put -s 64K", "get -s 8", "get -s 64K", "am -s 8", "am -s 64K", "atomic")


def median_ratio(first: programs.Work, second: programs.Work, commands: Sequence[str], rounds: int) -> float:
    """The second's figure as a share of the first's, from runs that take turns."""
    return statistics.median(programs.uctool(second, commands[1].split()) / programs.uctool(first, commands[0].split())
                             for _ in range(rounds))


def default_checking(cpus: Sequence[str], seconds: float, rounds: int) -> None:
    """`--verify during` beside `off`."""
    print("\n| Default, as a share of `--verify off` (and `checked_share`) | " + " | ".join(POINTS) + " |\n|---|"
          + "--:|" * len(POINTS))
    model = [str(programs.ROOT / "tests/with-mlx5-model")]
    for title, tl, mode in (("shm", "shm", "bw"), ("tcp", "tcp", "bw"), ("The software NIC", "rc_mlx5", "bw"),
                            ("shm, speed of the median round trip", "shm", "lat"), ("tcp, the same", "tcp", "lat"),
                            ("tcp at 100 Mb/s", "tcp", "bw")):
        if "Mb/s" in title:
            programs.output_of("ip link set lo mtu 1500".split())
            programs.output_of("tc qdisc add dev lo root tbf rate 100mbit burst 32k latency 50ms".split())

        def row(point: str, verify: str) -> dict[str, float]:
            command = f"{point} --tl {tl} --mode {mode} -D {2 * seconds}s --verify {verify} --cpu {','.join(cpus)}"
            output = programs.output_of([*model * (tl == "rc_mlx5"), programs.UCTOOL, *command.split(), "--json"])
            return dict(json.loads(output)["results"][0])

        cells = []
        for point in POINTS:
            # The software NIC's threads wander between the CPUs, so it needs many more runs.
            pairs = [(row(point, "off"), row(point, "during")) for _ in range((9 if tl == "rc_mlx5" else 3) * rounds)]
            ratio = statistics.median(on["ops_per_s"] / off["ops_per_s"] if mode == "bw" else
                                      off["lat_p50_ns"] / on["lat_p50_ns"] for off, on in pairs)
            cells.append(f"{ratio:.1%} ({statistics.median(on['checked_share'] for _, on in pairs):.2g})")
        print(f"| {title} | {' | '.join(cells)} |", flush=True)
    programs.output_of("tc qdisc delete dev lo root".split())
    programs.output_of("ip link set lo mtu 65536".split())


def checking(cpus: Sequence[str], seconds: float, rounds: int) -> None:
    sizes = (64 * KIB, 256 * KIB + 1, MIB, 16 * MIB)
    print(f"\n| tcp: bandwidth with `--verify all` | {' | '.join(map(show_size, sizes))} |\n|---|{'--:|' * len(sizes)}")
    for op in LAYOUTS:
        works = [programs.Work("tcp", size, False, 4 * seconds, cpus) for size in sizes]
        shares = [median_ratio(work, work, (op, f"{op} --verify all"), rounds) for work in works]
        print(f"| {op} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)
    print("\n| Fully checked | Slowest run | Median | Fastest |\n|---|--:|--:|--:|")
    # A hypervisor may move the CPUs nearer or further apart, so there are many short runs.
    on = {tl: programs.Work(tl, 4 * KIB, False, 2 * seconds, cpus) for tl in ("shm", "tcp", "self")}
    small = programs.Work("shm", 64, False, 2 * seconds, cpus)
    measures: dict[str, Callable[[], float]] = {
        **{f"`mix` on {tl}, M/s": functools.partial(programs.uctool, work, ["mix"]) for tl, work in on.items()},
        "64-byte messages on shm, M/s": lambda: programs.uctool(small, ["am", "--verify", "all"]),
        "The floor: cache lines that one CPU fills and the other checks, M/s":
            lambda: programs.floor(on["shm"], "hand-over") * 4 * KIB / 64}
    runs = [[measure() for measure in measures.values()] for _ in range(20 * rounds)]
    for title, rates in zip(measures, zip(*runs)):
        spread = (min(rates), statistics.median(rates), max(rates))
        print(f"| {title} | {' | '.join(digits(rate / 1e6) for rate in spread)} |")


def cliffs(cpus: Sequence[str], seconds: float, rounds: int) -> None:
    """At each size past which `auto` takes another layout, or the link starts to fragment."""
    edges = {"shm": {"am": [32 * KIB]},
             "tcp": {"put": [256, 6 * KIB - 1, 128 * KIB - 1, 8 * MIB], "get": [6 * KIB - 1, 128 * KIB - 1, 8 * MIB],
                     "am": [256, 6 * KIB - 1, 64 * KIB]}}
    print("\n| One byte more than | Rate | Latency |\n|---|--:|--:|")
    for tl, op, edge in ((tl, op, edge) for tl in edges for op in edges[tl] for edge in edges[tl][op]):
        changes = [median_ratio(programs.Work(tl, edge, latency, 2 * seconds, cpus),
                                programs.Work(tl, edge + 1, latency, 2 * seconds, cpus), (op, op), rounds) - 1
                   for latency in (False, True)]
        print(f"| {tl} {op}, {edge} B | {changes[0]:+.0%} | {changes[1]:+.0%} |", flush=True)


def cost_of(arguments: str) -> tuple[float, float]:
    """Seconds from start to exit, and the MiB resident in the larger process."""
    start = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", programs.UCTOOL, *arguments.split(), "--json"], check=True,
                          capture_output=True, text=True, timeout=300)
    assert all(row["status"] == "pass" for row in json.loads(done.stdout)["results"])
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024


def growth(cpus: Sequence[str], _seconds: float, rounds: int) -> None:
    series = (("mix --tl shm -n {}", "10000 1M 10M"), ("put --tl shm -s 8 -n 10000 -q {}", "64 256 1024"),
              ("put --tl tcp -s 8 -n 10000 -q {}", "64 256 1024"),
              ("memheap --tl shm -s 1M -n {0} --heap-size {0}M", "256 1024 4096"),
              ("put --tl shm -a -D {}ms", "1 10 100"))
    print("\n| Start to exit | N | Time | Memory |\n|---|---|---|---|")
    for command, values in series:
        costs = [[cost_of(f"{command.format(value)} --cpu {','.join(cpus)}") for _ in range(rounds)]
                 for value in values.split()]
        times, peaks = (", ".join(digits(statistics.median(run[side] for run in runs) * scale) for runs in costs)
                        for side, scale in ((0, 1000), (1, 1)))
        print(f"| `{command.format('N')}` | {', '.join(values.split())} | {times} ms | {peaks} MiB |", flush=True)
