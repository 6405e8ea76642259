"""The tcp transport on loopback: alone, and against a server."""

import os
import signal
import socket

from harness import SUBCOMMANDS, TestCase, main, server, started, uctool


def has_ipv6():
    try:
        with socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::1", 0))
        return True
    except OSError:
        return False


class Tcp(TestCase):
    def run_tcp(self, arguments, prefix=()):
        with self.subTest(arguments):
            return self.passed(uctool(f"{arguments} --tl tcp --csv", prefix), "tcp")

    def run_all(self, options):
        for subcommand in SUBCOMMANDS:
            self.run_tcp(f"{subcommand} {options}")

    def test_alone(self):
        self.run_all("-n 100")

    def test_server_over_ipv4(self):
        with server() as far:
            self.run_all(f"{far.where} -n 100")

    def test_server_over_ipv6(self):
        if not has_ipv6():
            self.skipTest("loopback has no IPv6")
        with server(address="::1") as far:
            self.run_all(f"{far.where} -n 100")
            self.run_tcp(f"put {far.where} -n 100 -d lo")

    def test_open_server(self):
        with server("--open") as far:
            self.run_tcp(f"put {far.where} --open -n 100 -q 4")

    def test_both_ways_on_several_shallow_connections(self):
        self.run_all("-n 100 -b -q 3 -t 2")

    def test_without_coalescing(self):
        self.run_all("-n 100 -b --set tcp.coalesce=n")

    def test_every_layout_is_native_at_odd_sizes(self):
        layouts = {"put": "short bcopy zcopy", "get": "bcopy zcopy", "am": "short short_iov bcopy zcopy"}
        for op, names in layouts.items():
            for layout in names.split():
                rows = self.run_tcp(f"{op} --layout {layout} -s 1,7,257,2049,32769,65537 -n 20 --verify all")
                self.assertEqual({(row["layout"], row["native"]) for row in rows}, {(layout, "true")})

    def test_large_both_ways(self):
        for op in ("put", "get", "am"):
            self.run_tcp(f"{op} -s 1M,9000001 -n 4 -b --mode bw --verify all")

    def test_more_connections_than_the_usual_limit_of_descriptors(self):
        self.run_tcp("put -s 8 -n 4096 -q 1024 --mode bw", prefix=["prlimit", "--nofile=1024:"])

    def test_too_few_descriptors(self):
        run = uctool("put --tl tcp -s 8 -n 200 -q 200", prefix=["prlimit", "--nofile=64:64"])
        self.expect(run, 3, "ulimit -Hn")

    def test_device(self):
        self.assertEqual(self.run_tcp("put -d lo -s 8 -n 100")[0]["device"], "lo")
        self.expect(uctool("put --tl tcp -d nonesuch0"), 3, "nonesuch0 does not exist", r"one of .*\blo\b")

    def test_killed_peer(self):
        with server("--once", prefix=["setsid"]) as far:
            with started(f"get {far.where} --tl tcp -s 8,16 -D 1s --mode bw --csv") as near:
                self.assertIn("size_bytes", near.stdout.readline())
                self.assertIn("pass", near.stdout.readline())
                os.killpg(far.pid, signal.SIGKILL)
                self.assertEqual(near.wait(timeout=60), 4, near.stderr.read())


if __name__ == "__main__":
    main()
