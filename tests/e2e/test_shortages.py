"""Whichever resource runs out, and wherever, the status is 3 and there is a remedy."""

import os
import shutil

from harness import UCTOOL, main, uctool
from results import ReportCase

COMMANDS = ("put --tl self --threads 4 -n 20", "get --tl shm --threads 2 -n 20 -b", "am --tl tcp -q 3 -n 20 -s 1M",
            "mix --tl shm -n 200 --interval 10ms", "memheap --tl tcp -s 20M -n 1",
            "test --tl shm --quick --filter fence*")


class Shortages(ReportCase):
    def sweep(self, limit, values, remedy):
        """Raises a limit until each command passes. Root is exempt from some, so it runs as an idle user."""
        self.folder.chmod(0o755)
        program = shutil.copy(UCTOOL, self.folder)
        user = ["setpriv", f"--reuid={1_000_000 + os.getpid()}", "--regid=65534", "--clear-groups"]
        for command in COMMANDS:
            statuses = []
            for value in values:
                run = uctool(command, [*user, "prlimit", f"--{limit}={value}"], program=program, timeout=30)
                statuses.append(run.status)
                if run.status == 0:
                    break
                self.expect(run, 3, remedy)
            self.assertEqual((statuses[0], statuses[-1]), (3, 0), command)

    def test_processes_and_threads(self):
        self.sweep("nproc", range(1, 30), "ulimit -u")

    def test_descriptors(self):
        self.sweep("nofile", range(4, 80), "ulimit -Hn")

    def test_memory(self):
        self.sweep("as", [megabytes << 20 for megabytes in (*range(22, 64, 3), *range(64, 2048, 64))], "ulimit")


if __name__ == "__main__":
    main(needs_root=True)
