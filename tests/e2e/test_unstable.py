"""Rows in which traffic stalled, the link flapped or packets were damaged; and what a row says of time."""

import datetime
import os
import pathlib
import signal
import time

from harness import SUBCOMMANDS, TestCase, main, model, started, uctool
from stops import children, finish

COUNTERS = "class/infiniband/mlx5_0/ports/1/counters"
WITH_COUNTERS = [*model(), "sh", "-c", f'c=$SYSFS_PATH/{COUNTERS}; mkdir $c; echo $c; cd $c; for name in link_downed '
                 'symbol_error port_xmit_wait port_xmit_discards port_xmit_packets; do echo 0 >$name; done; '
                 'exec "$@"', "sh"]


class Unstable(TestCase):
    def frozen(self, arguments, seconds):
        """A run whose far end stops for a while."""
        with started(f"{arguments} --json") as near:
            out = near.stdout.readline()
            time.sleep(0.2)
            [far] = children(near.pid)
            os.kill(far, signal.SIGSTOP)
            time.sleep(seconds)
            os.kill(far, signal.SIGCONT)
            return finish(near, arguments, out)

    def test_a_stall(self):
        command = "am --tl shm -s 8 --mode bw -D 600ms"
        [row] = self.expect(self.frozen(command, 1.2), 5, "am of size 8: the traffic stalled for 1").rows
        self.assertEqual(row["status"], "unstable")
        self.passed(self.frozen(f"{command} --max-stall 20s", 1.2))
        self.expect(self.frozen(f"{command} --max-stall 100ms", 0.2), 5, "above --max-stall, 0.1 s")

    def test_a_target_that_has_no_part_in_the_traffic_may_stop(self):
        self.passed(self.frozen("put --tl shm -s 4K --mode bw -D 1500ms", 1.2))

    def counting(self, arguments, **rises):
        """A run on the software NIC, whose port's counters rise in the middle."""
        with started(f"{arguments} --json", WITH_COUNTERS) as near:
            folder = pathlib.Path(near.stdout.readline().strip())
            out = near.stdout.readline()
            time.sleep(0.3)
            for name, value in rises.items():
                (folder / "new").write_text(f"{value}\n")
                (folder / "new").rename(folder / name)
            return finish(near, arguments, out)

    def test_flaps_and_damaged_packets(self):
        for command, name, meaning in (("put -s 4K --mode bw", "link_downed", "link flaps"),
                                       ("get -s 8 --mode lat", "symbol_error", "damaged packets"),
                                       ("mix -b", "symbol_error", "damaged packets")):
            run = self.expect(self.counting(f"{command} -D 1s", **{name: 1}), 5, rf"{meaning} \({name} \+1")
            self.assertEqual(run.rows[-1]["status"], "unstable")
        self.passed(self.counting("put -s 4K --mode bw -D 600ms", port_xmit_wait=500, port_xmit_discards=1))

    def test_an_interval_carries_its_counter_changes(self):
        *intervals, whole = self.expect(self.counting("put -s 4K --mode bw -D 1500ms --interval 200ms --threads 2",
                                                      link_downed=2), 5).rows
        changed = [row for row in intervals if row["counter_changes"]]
        self.assertEqual({row["status"] for row in changed}, {"unstable"})
        self.assertEqual("".join(row["counter_changes"] for row in changed).count("link_downed +2"), 2, intervals)
        self.assertEqual((intervals[-1]["status"], whole["status"]), ("unchecked", "unstable"))

    def test_max_loss(self):
        rises = {"port_xmit_packets": 1000, "port_xmit_discards": 2}
        [row] = self.passed(self.counting("put -s 4K --mode bw -D 600ms --max-loss 0.2%", **rises))
        self.assertEqual(row["loss_share"], 0.002)
        self.expect(self.counting("put -s 4K --mode bw -D 600ms --max-loss 0", **rises), 5, "0.2% of the packets")
        self.expect(uctool("put --tl ud_verbs -s 4K -n 500 --max-loss 0.1%", model("--fault ud-loss:20")), 5, "lost")
        self.expect(uctool("put --tl shm --max-loss 1%"), 2, "shm counts no packets")
        self.expect(uctool("put --max-loss 0.01"), 2, "a percentage")

    def test_thresholds_in_mix_are_for_its_total(self):
        self.passed(uctool("mix --tl shm -n 20000 --min-rate 1k --min-bw 1MB/s -s 64K --csv"))
        *kinds, total = self.expect(uctool("mix --tl shm -n 1000 --min-rate 900G --csv"), 5, "all: .*--min-rate").rows
        self.assertEqual(({row["status"] for row in kinds}, total["status"]), ({"pass"}, "slow"))

    def test_every_row_has_its_time(self):
        def now():
            return datetime.datetime.now(datetime.timezone.utc)
        for command in (*(f"{name} -n 20" for name in SUBCOMMANDS), "put -D 50ms --interval 20ms", "doctor",
                        "reg -s 4K", "test --filter fence --quick"):
            start = now() - datetime.timedelta(milliseconds=1)
            rows = uctool(f"{command} --csv", model()).rows
            self.assertTrue(rows, command)
            for row in rows:
                self.assertRegex(row["time"], r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$")
                self.assertTrue(start <= datetime.datetime.fromisoformat(row["time"]) <= now(), row)

    def test_a_long_run_says_how_long(self):
        for arguments, length in (("put -D 1h", r"4\.0 h"), ("mix -D 20s", "20 s"),
                                  ("get -s 1M -n 1e9 --mode bw", ".* (h|min)")):
            with started(f"{arguments} --tl shm") as near:
                self.assertRegex(near.stderr.readline(), f"note: the run will take about {length}\n")
        self.assertEqual(uctool("put --tl shm -s 8 -D 20ms").err, "")


if __name__ == "__main__":
    main()
