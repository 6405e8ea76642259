"""Runs the built uctool as a user would: alone, on the software NIC, against a server, or in guests."""

import contextlib
import csv
import io
import json
import os
import pathlib
import re
import shlex
import subprocess
import sys
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("UCTOOL_BUILD_DIR", ROOT / "build")).resolve()
UCTOOL = str(BUILD / "uctool")
FAULTY = str(BUILD / "tests/conformance/faulty_uctool")
SUBCOMMANDS = ("put", "get", "am", "atomic", "mix", "memheap")
ENV = dict(os.environ, UCTOOL_KEY="a key for tests", UCTOOL_BUILD_DIR=str(BUILD))
GUEST_A, GUEST_B = "198.18.0.1", "198.18.0.2"


def rounds(sample, campaign):
    """How often to repeat a seeded trial: a few times, or with UCTOOL_CAMPAIGN=1 as often as the docs claim."""
    return range(campaign if os.environ.get("UCTOOL_CAMPAIGN") else sample)


class Run:
    """What one command did."""

    def __init__(self, command, status, out, err):
        self.command, self.status, self.out, self.err = command, status, out, err

    def __str__(self):
        return f"`{self.command}` exited {self.status}\n{self.out}{self.err}"

    @property
    def rows(self):
        """The rows of CSV or JSON output."""
        if self.out.startswith("{"):
            return json.loads(self.out)["results"]
        return list(csv.DictReader(io.StringIO(self.out)))


def model(switches=""):
    """A prefix that runs a command on the software NIC."""
    return [str(ROOT / "tests/with-mlx5-model"), *shlex.split(switches)]


def uctool(arguments, prefix=(), env=None, timeout=120, program=UCTOOL):
    done = subprocess.run([*prefix, program, *shlex.split(arguments)], env=env or ENV, timeout=timeout,
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    return Run(shlex.join([*prefix, "uctool"]) + " " + arguments, done.returncode, done.stdout, done.stderr)


@contextlib.contextmanager
def started(arguments, prefix=(), env=None):
    """uctool in the background; it is killed on the way out."""
    with subprocess.Popen([*prefix, UCTOOL, *shlex.split(arguments)], env=env or ENV, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def server(arguments="", address="127.0.0.1", prefix=(), env=None):
    """`uctool serve` on a free port. Its `where` holds the arguments that reach it."""
    with started(f"serve --bind {address} -p 0 {arguments}", prefix, env) as process:
        line = process.stderr.readline()
        process.port = int(re.search(r"port (\d+)", line).group(1))
        process.where = f"{address} -p {process.port}"
        yield process


# Those that uctool cannot have caused.
KNOWN_PANICS = r"rig failure: no guest had started its command"


def in_guests(commands, setup="", far_setup=None, boots=3):
    """Runs shell commands in a Soft-RoCE guest, with `uctool` on the PATH, and returns a Run for each.

    With `far_setup` there is a second guest, GUEST_B, which runs that and then `uctool serve`.
    The trace of a kernel panic is kept in the build folder. Only KNOWN_PANICS are tried again.
    """
    start = f"export PATH={shlex.quote(str(BUILD))}:$PATH UCTOOL_KEY=guests; cd /run/shared\n"
    wait = "for i in $(seq {}); do [ -e {} ] && break; sleep 0.5; done\n"
    near = start + setup + "\n" + (wait.format(240, "ready") if far_setup is not None else "")
    for i, command in enumerate(commands):
        near += f"timeout -s KILL 240 bash -c {shlex.quote(command)} >{i}.out 2>{i}.err; echo $? >{i}.status\n"
    scripts = [near + "touch finished"]
    if far_setup is not None:
        scripts.append(f"{start}{far_setup}\nuctool serve &\ntouch ready\n" + wait.format(1600, "finished"))
    with tempfile.TemporaryDirectory() as shared:
        rig = subprocess.run([ROOT / "tests/with-softroce", *scripts], capture_output=True, text=True,
                             env=dict(ENV, VM_SHARED=shared, VM_TIMEOUT="800"), errors="replace")
        if rig.returncode == 125 and "Kernel panic" in rig.stderr:
            (BUILD / f"guest-panic-{pathlib.Path(shared).name}.log").write_text(rig.stderr)
            if boots > 1 and re.search(KNOWN_PANICS, rig.stderr):
                return in_guests(commands, setup, far_setup, boots - 1)
        if rig.returncode != 0:
            raise AssertionError(f"the guests failed, with status {rig.returncode}:\n{rig.stdout}{rig.stderr}")

        def read(i, kind):
            return pathlib.Path(shared, f"{i}.{kind}").read_text(errors="replace")
        return [Run(command, int(read(i, "status")), read(i, "out"), read(i, "err"))
                for i, command in enumerate(commands)]


class TestCase(unittest.TestCase):
    def expect(self, run, status, *patterns):
        """Asserts the exit status, and that stderr matches each pattern."""
        self.assertEqual(run.status, status, str(run))
        for pattern in patterns:
            self.assertRegex(run.err, pattern, str(run))
        return run

    def passed(self, run, tl=None):
        """Asserts that a run with --csv or --json checked its data and passed. Returns the rows."""
        rows = self.expect(run, 0).rows
        self.assertTrue(rows, str(run))
        for row in rows:
            self.assertEqual((row["status"], int(row["errors"]), row["tl"]), ("pass", 0, tl or row["tl"]), str(run))
            self.assertGreaterEqual(int(row["verified_bytes"]), min(1, int(row["bytes"] or 0)), str(run))
        return rows


def skip(why):
    """Skips a whole script, which scripts/test then names."""
    print(f"skipped: {pathlib.Path(sys.argv[0]).stem}: {why}")
    sys.exit(77)


def main(needs_root=False):
    """Runs the tests of a script. Put those that need root in a script of their own."""
    if needs_root and os.geteuid() != 0:
        skip("it needs root")
    unittest.main()
