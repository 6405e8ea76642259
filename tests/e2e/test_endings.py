"""However a run ends, its results are valid and nothing earlier is lost."""

import fcntl
import json
import os
import signal
import subprocess
import time

from harness import ENV, UCTOOL, main, model, server, started, uctool
from results import ReportCase
from stops import finish, until

SIGNALS = (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGALRM, signal.SIGXCPU, signal.SIGRTMIN + 3)


def default_signals():
    for number in SIGNALS:
        signal.signal(number, signal.SIG_DFL)


class Endings(ReportCase):
    def signalled(self, arguments, number, prefix=()):
        """Signals the whole process group, as a terminal that closes does."""
        path = self.folder / f"{number}{len(arguments)}.json"
        with subprocess.Popen([*prefix, UCTOOL, *arguments.split(), "-o", path], env=ENV, start_new_session=True,
                              preexec_fn=default_signals, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as near:
            until(lambda: path.exists() and path.stat().st_size)
            os.killpg(near.pid, number)
            return near.wait(30), json.loads(path.read_text())

    def test_any_signal_leaves_valid_results(self):
        commands = ("put -D 1h --tl shm", "get -D 1h --tl tcp --threads 2", "am -D 1h --tl shm -b",
                    "atomic -D 1h --tl shm --interval 10ms", "mix -D 1h --tl shm", "memheap -D 1h --tl self")
        for number, command in zip(SIGNALS, commands):
            status, results = self.signalled(command, number)
            self.assertEqual((status, results["results"][-1]["status"]), (128 + number, "interrupted"), command)
        self.assertEqual(self.signalled("test --tl tcp", signal.SIGHUP)[0], 129)

    def test_nohup_is_obeyed(self):
        status, results = self.signalled("mix --tl shm -D 500ms", signal.SIGHUP, ["nohup"])
        self.assertEqual((status, results["error"]), (0, None))

    def test_a_run_that_cannot_start_leaves_the_earlier_file(self):
        limited = ["prlimit", "--fsize=100000000"]  # Which is also the most that a shared buffer can hold.
        for command in ("put -s 1T", "get -s 1T --mode bw --threads 2", "am -s 1T", "mix -s 512G",
                        "memheap -s 1T --heap-size 1T", "put -s 200M --tl shm --mode bw"):
            for name in ("old.csv", "old.json", "old.txt"):
                path = self.write(name, "earlier")
                self.expect(uctool(f"{command} -o {path}", limited), 3)
                self.assertEqual(path.read_text(), "earlier", command)
        self.expect(uctool(f"reg -s 1T -o {path}", model()), 3)
        self.assertEqual(path.read_text(), "earlier")
        self.expect(uctool(f"put -s 8,1T -n 5 -o {path} --csv"), 3)
        self.assertRegex(path.read_text(), "(?s)^test,.*,pass,.*,error,")

    def test_a_blocked_reader_does_not_stop_the_heartbeat(self):
        for arguments in ("-s 1:64K -n 50", "-s 8,16 --mode bw -D 300ms --interval 10ms"):
            read, write = os.pipe()
            fcntl.fcntl(write, fcntl.F_SETPIPE_SZ, 4096)
            with server() as far, open(read) as reader, subprocess.Popen(
                    [UCTOOL, *f"put {far.where} --tl tcp --timeout 1s --json {arguments}".split()], env=ENV,
                    stdout=write, stderr=subprocess.DEVNULL) as near:
                os.close(write)
                self.assertRegex(far.stderr.readline(), ": done$")
                self.assertIsNone(near.poll())
                self.assertIsNone(json.load(reader)["error"])
                self.assertEqual(near.wait(30), 0)

    def test_a_signal_ends_the_wait_for_a_blocked_reader(self):
        with started("put --tl self -s 8 --mode bw -D 1h --interval 10ms --json") as near:
            fcntl.fcntl(near.stdout, fcntl.F_SETPIPE_SZ, 4096)
            time.sleep(0.5)
            near.terminate()
            self.expect(finish(near, "put"), 143)


if __name__ == "__main__":
    main()
