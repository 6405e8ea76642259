"""An end that is killed, frozen or interrupted never leaves the other hanging, and nothing outlives a run."""

import os
import signal
import subprocess
import sys
import time

from harness import ENV, UCTOOL, TestCase, main, model, server, started, uctool
from stops import STAGES, alive, children, finish, strike, until

TRANSPORTS = ("shm", "tcp", "rc_mlx5")


def each_case():
    return [(f"{arguments} --tl {tl}", stage) for tl in TRANSPORTS for arguments, stage in STAGES.values()]


class AgainstAServer(TestCase):
    def test_far_end_killed(self):
        for arguments, stage in each_case():
            # The time-out is longer than this test waits, so only the closed connection can end the run.
            run, log, _ = strike(f"{arguments} --timeout 1h", "far", signal.SIGKILL)
            self.assertEqual(self.expect(run, 4, r"127\.0\.0\.1", f"during {stage}").rows[-1]["status"], "error")
            self.assertIn("died of signal 9", log)

    def test_near_end_killed(self):
        for arguments, _ in each_case():
            self.assertRegex(strike(f"{arguments} --timeout 1h", "near", signal.SIGKILL)[1], "lost|connection to")

    def test_either_end_frozen(self):
        for arguments, stage in each_case():
            run, _, seconds = strike(f"{arguments} --timeout 600ms", "far", signal.SIGSTOP)
            self.expect(run, 4, "its host answers, so it is frozen", f"during {stage}")
            self.assertGreater(seconds, 0.4)
            run, log, _ = strike(f"{arguments} --timeout 600ms", "near", signal.SIGSTOP)
            self.assertRegex(log, "silent|no progress")
            self.expect(run, 4)

    def test_interrupted(self):
        for number, (arguments, _) in enumerate(each_case()):
            chosen = (signal.SIGINT, signal.SIGTERM)[number % 2]
            run, log, _ = strike(arguments, "near", chosen)
            self.assertEqual(self.expect(run, 128 + chosen).rows[-1]["status"], "interrupted")
            self.assertRegex(log, "interrupted|terminated")

    def test_in_set_up(self):
        """Thousands of queue pairs keep the ends in set-up for long enough to be caught there."""
        for tl in TRANSPORTS:
            for number, why in ((signal.SIGKILL, "lost|failed|memory"), (signal.SIGSTOP, "frozen|memory")):
                with server() as far, started(f"put {far.where} --tl {tl} -q 3000 --timeout 600ms --json") as near:
                    [responder] = until(lambda: children(far.pid))
                    until(lambda: len(os.sched_getaffinity(responder)) == 1)  # It has been told to open.
                    os.kill(responder, number)
                    self.expect(finish(near, tl), 4, why, "during set-up")


class Alone(TestCase):
    def test_nothing_outlives_sigkill(self):
        files = set(os.listdir("/dev/shm"))
        for arguments, _ in each_case():
            with started(f"{arguments} --csv") as near:
                near.stdout.readline()
                [far] = children(near.pid)
                os.kill(far, signal.SIGSTOP)  # So that it cannot leave of its own accord.
                near.kill()
            until(lambda: not alive(far))
        self.assertLessEqual(set(os.listdir("/dev/shm")), files)

    def test_an_interrupt_keeps_finished_rows_in_valid_json(self):
        with started("put --tl shm -s 8,16 --mode bw --verify off -D 1s --json") as near:
            text = ""
            while "unchecked" not in text and near.poll() is None:
                text += near.stdout.read(1)
            near.send_signal(signal.SIGINT)
            run = self.expect(finish(near, "put", text), 130)
        self.assertEqual([row["status"] for row in run.rows], ["unchecked", "interrupted"])

    def test_a_closed_pipe_is_a_quiet_stop(self):
        with subprocess.Popen([UCTOOL, *"put --tl shm -s 8 -D 9s --mode bw --interval 10ms --csv".split()], env=ENV,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as near:
            near.stdout.readline()
            near.stdout.close()
            self.assertEqual((near.wait(30), near.stderr.read()), (4, b""))

    def test_both_ends_on_one_cpu(self):
        cpu = min(os.sched_getaffinity(0))
        for tl in TRANSPORTS:
            run = uctool(f"am --tl {tl} -n 300 --csv", ["taskset", "-c", str(cpu)])
            self.passed(self.expect(run, 0, "share a CPU, so latency"))

    def test_a_pause_shows_as_the_longest_stall(self):
        with started("am --tl shm -s 4K --mode bw -D 1s --interval 100ms --verify off --csv") as near:
            out = near.stdout.readline() + near.stdout.readline()
            [far] = children(near.pid)
            os.kill(far, signal.SIGSTOP)
            time.sleep(0.35)
            os.kill(far, signal.SIGCONT)
            *intervals, whole = self.expect(finish(near, "am", out), 0).rows
        self.assertEqual([row["interval"] for row in intervals], [str(i + 1) for i in range(len(intervals))])
        self.assertEqual(sum(int(row["ops"]) for row in intervals), int(whole["ops"]))
        self.assertEqual((whole["interval"], float(whole["worst_bytes_per_s"])), ("", 0))
        self.assertGreater(float(whole["longest_stall_ns"]), 0.3e9)


if __name__ == "__main__":
    if "SYSFS_PATH" not in os.environ:  # Client and server must be on one fabric.
        os.execv(model()[0], [*model(), sys.executable, *sys.argv])
    main()
