"""Instructions to post an operation of 8 bytes, counted by callgrind on the software NIC.

A count is the difference between a run of 400 posts and one of 80, which leaves out what is paid once.
"""

import collections
import itertools
import pathlib
import re
import tempfile
from typing import Sequence

from comparison import programs

FEW, MANY = 80, 400
MODEL = str(programs.ROOT / "tests/with-mlx5-model")
# For each of ours: UCX's test and the function that posts in it, and perftest's program.
PEERS = {"put": ("put_bw", "put_short", "ib_write_bw -I 8"), "get": ("get -D zcopy", "get_zcopy", "ib_read_bw"),
         "am": ("am_bw -W 16", "am_short", "ib_send_bw -I 8"), "atomic": ("fadd", "atomic64_fetch", "ib_atomic_bw")}
# UCX's queues must never fill, or its refused posts would count. Replies go to memory, as uctool's do.
UCX_SETTINGS = {f"UCX_{tl}_TX_{name}": value for tl in ("RC_MLX5", "DC_MLX5", "RC_VERBS")
                for name, value in (("QUEUE_LEN", "2048"), ("CQ_LEN", "16384"), ("INLINE_RESP", "0"))}

Arcs = dict[tuple[str, str], tuple[int, int]]


def profile_of(command: Sequence[str], paired: bool = False) -> str:
    """Callgrind's profile; of a pair, the client's."""
    with tempfile.TemporaryDirectory() as folder:
        pair = [str(programs.ROOT / "tests/mlx5_model/tests/run-pair")] if paired else []
        programs.output_of([MODEL, *pair, "valgrind", "-q", "--tool=callgrind", "--fair-sched=yes", "--dump-instr=yes",
                            "--dump-line=no", "--compress-pos=no", "--compress-strings=no",
                            f"--callgrind-out-file={folder}/%p", *command],
                           dict(UCX_SETTINGS, UCX_LOG_LEVEL="error", RUN_PAIR_SECONDS="200"))
        profiles = [path.read_text(errors="replace") for path in pathlib.Path(folder).iterdir()]
    return next(text for text in profiles if text and (not paired or re.search(r"^cmd:.*127.0.0.1", text, re.M)))


def arcs_of(profile: str) -> Arcs:
    """For each caller and callee: the calls, and the instructions inside them."""
    arcs: Arcs = collections.defaultdict(lambda: (0, 0))
    for caller, body in re.findall(r"^fn=(.*)\n((?:(?!fn=).*\n)*)", profile, re.M):
        for callee, calls, cost in re.findall(r"^cfn=(.*)\ncalls=(\d+).*\n\S+ (\d+)", body, re.M):
            arcs[caller, callee] = (arcs[caller, callee][0] + int(calls), arcs[caller, callee][1] + int(cost))
    return arcs


def rise(command: str, paired: bool = False) -> Arcs:
    few, many = (arcs_of(profile_of([*command.split(), "-n", str(count)], paired)) for count in (FEW, MANY))
    return {arc: (calls - few[arc][0], cost - few[arc][1]) for arc, (calls, cost) in many.items()}


def inside(command: str, function: str) -> float:
    """Instructions for each post, in the functions that match and all that they call."""
    return sum(cost for (caller, callee), (_, cost) in rise(command).items()
               if re.search(function, callee) and not re.search(function, caller)) / (MANY - FEW)


def inside_perftest(command: str) -> float:
    """It has no symbols, so its post is taken to be the costliest call that it makes once for each operation."""
    arcs = rise(f"{command} -F --noPeak -t 64" + ("" if "atomic" in command else " -s 8"), paired=True)
    return max(cost for calls, cost in arcs.values() if calls == MANY - FEW) / (MANY - FEW)


def sharing(command: str) -> tuple[float, float]:
    """Operations for each doorbell and each completion entry. On x86-64 those are two sfences and one lfence."""
    listing = programs.output_of(["objdump", "-d", "--no-show-raw-insn", programs.UCTOOL])
    fences = {f"0x{at}": kind for at, kind in re.findall(r"^ *(\w+):\s+([sl])fence", listing, re.M)}
    counts = collections.Counter[str]()
    for sign, count in ((-1, 1024), (1, 5120)):
        profile = profile_of([*command.split(), "-n", str(count)])
        for body in re.findall(r"^fn=.*uctool::.*\n((?:(?!fn=).*\n)*)", profile, re.M):
            for at, runs in re.findall(r"^(0x\w+) (\d+)", body, re.M):
                counts[fences.get(at, "")] += sign * int(runs)
    return 4096 / (counts["s"] / 2), 4096 / counts["l"]


def ours(tl: str, op: str) -> str:
    return f"{programs.UCTOOL} {op} --tl {tl} --verify off --warmup 0 --timeout 60s" + " -s 8" * (op != "atomic")


def compare(ucx_perftest: str, only: str) -> None:
    print("\n| Instructions to post | uctool, alone | uctool, under load | ucx_perftest | perftest |")
    print("|---|--:|--:|--:|--:|")
    for tl in ("rc_mlx5", "dc_mlx5", "rc_verbs"):
        for op, (test, function, perftest) in PEERS.items():
            if not re.search(only, f"{tl} {op}"):
                continue
            counts = [inside(f"{ours(tl, op)} {options}", "loops::") for options in ("--mode lat", "--mode bw -t 512")]
            counts.append(inside(f"{ucx_perftest} -l -t {test} -x {tl} -d mlx5_0:1 -s 8 -w 1", f"^uct_.*ep_{function}"))
            counts += [inside_perftest(perftest)] if tl == "rc_verbs" else []
            print(f"| {tl} {op} | {' | '.join(f'{count:.0f}' for count in counts)} |{' |' * (4 - len(counts))}",
                  flush=True)
    print("\n| Under load, operations for each | Doorbell | Completion entry |\n|---|--:|--:|")
    for tl, op in itertools.product(("rc_mlx5", "dc_mlx5"), PEERS):
        if re.search(only, f"{tl} {op} sharing"):
            print("| {} {} | {:.1f} | {:.1f} |".format(tl, op, *sharing(f"{ours(tl, op)} --mode bw")), flush=True)
