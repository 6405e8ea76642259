"""Every part that has threads of its own. `scripts/sanitize thread` runs this under ThreadSanitizer."""

import re
import signal

from harness import ROOT, TestCase, main, model, server, started, uctool
from stops import finish
from test_fabric import SHORT, servers

TRANSPORTS = {"shm": [], "tcp": [], "rc_mlx5": model()}


class Threads(TestCase):
    def test_threads_in_both_directions(self):
        for tl, prefix in TRANSPORTS.items():
            for command in ("put -s 8,4K", "mix -s 1K"):
                self.passed(uctool(f"{command} --tl {tl} -n 60 --threads 2 -b --csv", prefix), tl)
        self.passed(uctool("am --tl self -s 8 -n 60 --threads 3 --csv"), "self")

    def test_threads_against_a_server(self):
        with server() as far:
            self.passed(uctool(f"memheap {far.where} --tl shm -n 20 --threads 2 --csv"))

    def test_the_monitor(self):
        run = uctool("put --tl shm -s 8 --mode bw -D 200ms --interval 20ms --threads 2 --csv")
        *intervals, whole = self.expect(run, 0).rows
        self.assertEqual(sum(int(row["ops"]) for row in intervals), int(whole["ops"]))

    def test_one_thread_fails(self):
        self.expect(uctool("put --tl rc_mlx5 -s 64 --mode bw -n 500 --verify all --threads 2",
                           model("--fault flip:100:50")), 1, "wrong data")

    def test_an_interrupt(self):
        with started("am --tl shm -s 8 --mode bw -D 1h --interval 20ms --threads 2 --csv") as near:
            out = near.stdout.readline() + near.stdout.readline()
            near.send_signal(signal.SIGINT)
            self.assertEqual(self.expect(finish(near, "am", out), 130).rows[-1]["status"], "interrupted")

    def test_heartbeats_during_a_large_allocation(self):
        limit = re.search(r"kBytesWithoutHeartbeat = (\d+) << 20", (ROOT / "src/session/session.h").read_text())
        self.passed(uctool(f"get --tl shm -s {int(limit[1]) + 1}M -n 1 -t 1 --mode bw --warmup 0 --timeout 60s --csv"))

    def test_the_checker_of_a_timed_pass(self):
        for command in ("put", "get", "am"):
            self.passed(uctool(f"{command} --tl shm -s 4K --mode bw -D 100ms --csv"))

    def test_fabric(self):
        with servers("", "", "") as (where, _):
            self.passed(uctool(f"fabric {where} {SHORT} --timeout 60s --csv"))

    def test_doctor_against_a_server(self):
        with server(prefix=model()) as far:
            rows = uctool(f"doctor {far.where} --tl tcp --timeout 60s --json", model()).rows
        probes = {row["status"] for row in rows if row["check"].startswith("probe_")}
        self.assertEqual(probes, {"ok"}, rows)

    def test_registration_by_several_threads(self):
        self.passed(uctool("put --tl rc_mlx5 -s 64K -n 4 --csv --set reg.mt_thresh=1 --set reg.mt_chunk=16K "
                           "--set reg.mt_bind=y", model()))


if __name__ == "__main__":
    main()
