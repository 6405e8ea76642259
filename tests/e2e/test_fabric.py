"""`fabric` against servers on loopback addresses: its options, its outputs, limits, and hosts that stop."""

import contextlib
import json
import os
import pathlib
import signal
import subprocess
import tempfile

from harness import ENV, UCTOOL, TestCase, main, model, server, started, uctool
from stops import children, finish, until

# These hosts share the CPUs, so their speeds say nothing.
ANY_SPEED = "--tolerance 100% --lat-tolerance 1000000% "
SHORT = "--tl tcp -n 20 " + ANY_SPEED
HOSTS = [f"127.0.0.{i}" for i in (2, 3, 4, 5)]


@contextlib.contextmanager
def servers(*arguments):
    """One for each of `arguments`, all on one port. Yields the options that reach them, and the processes."""
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(server(arguments[0], HOSTS[0]))
        rest = [stack.enter_context(started(f"serve --bind {host} -p {first.port} {more}"))
                for host, more in zip(HOSTS[1:], arguments[1:])]
        for process in rest:
            process.stderr.readline()
        yield f"--hosts '127.0.0.[2-{len(arguments) + 1}]' -p {first.port}", [first, *rest]


def blamed(run):
    return [(suspect["host"], suspect["kind"]) for suspect in json.loads(run.out)["suspects"]]


def grandchildren(pid):
    with contextlib.suppress(OSError):
        return [grandchild for child in children(pid) for grandchild in children(child)]


def stat(pid):
    return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class Fabric(TestCase):
    def test_misuse(self):
        two = "--hosts '127.0.0.[2-3]' -p 1 "
        for arguments, why in {
            "": "there are no hosts", "--hosts localhost,LOCALHOST": "at least two", "--hosts 'n[3-1]'": "has a range",
            two + "--open": "never sends to a third host", "--hostfile /no/such": "reading /no/such",
            two + "--hosts 127.0.0.4": "once", "--ssh": "needs --hosts", two + "--partners 2": "needs a --pattern",
            two + "-s 8,64": "not one size", two + "--mode lat -s 8": "see --lat-size",
            two + "--tolerance 5": "not a share", "--hosts '127.0.[1-17].[1-250]' -p 1": "--pattern quick",
            two + "--tl self": "one process", two + "--ssh-command false --key-file k": "its own keys",
            two + "-x 1,2": "give one index",
        }.items():
            self.expect(uctool(f"fabric {arguments}"), 2, why)

    def test_pmix_is_loaded_only_under_a_launcher(self):
        self.assertNotIn("libpmix", subprocess.run(["ldd", UCTOOL], capture_output=True, text=True).stdout)

    def test_host_files(self):
        with tempfile.TemporaryDirectory() as folder, servers("", "", "") as (_, [first, *_]):
            path = pathlib.Path(folder, "hosts")
            command = f"fabric --hostfile {path} -p {first.port} {SHORT} --csv"
            path.write_bytes(b"\xef\xbb\xbf# rack\r\n127.0.0.4 slots=8\r\n\r\n127.0.0.[2-4]  # again\r\n")
            self.assertEqual(len(self.passed(uctool(command), "tcp")), 6)
            path.write_bytes(b"a\r\n\r\nb[1-\r\n")
            self.expect(uctool(command), 2, "hosts, line 3: 'b.1-' has a")
            path.write_text("a\nb\n", encoding="utf-16")
            self.expect(uctool(command), 2, "not UTF-8")

    def test_the_key_may_come_from_a_pipe(self):
        with servers("", "") as (where, _):
            piped = ["sh", "-c", 'echo "$UCTOOL_KEY" | UCTOOL_KEY= "$@"', "sh"]
            self.passed(uctool(f"fabric {where} {SHORT} --csv --key-file /dev/stdin", piped), "tcp")

    def test_formats(self):
        with servers("", "", "") as (where, _):
            command = f"fabric {where} {SHORT} "
            run = uctool(command + "-s 4K --lat-size 64 -q 2 --threads 2 --csv")
            for row in self.passed(run):
                self.assertEqual([row[key] for key in ("test", "size_bytes", "lat_size_bytes", "ops", "lat_samples")],
                                 ["fabric", "4096", "64", "20", "20"])
                self.assertEqual((int(row["verified_bytes"]), row["qps"]), (20 * (4096 + 64), "2"))
            self.assertIn(",staged,lat_size_bytes,round,retest,reason,rail,checked_share,", run.out)
            self.expect(run, 0, "Verdict: no suspects among 3 hosts", "127.0.0.3 is the same host as 127.0.0.2")
            rows = self.passed(uctool(command.replace("--tolerance 100%", "--mode lat --csv")))
            self.assertEqual({(row["bytes"], row["size_bytes"]) for row in rows}, {("", "8")})
            self.assertRegex(uctool(command).out,
                             r"(?s)127.0.0.2 +127.0.0.3 .*pass.*\n 2 [.\d]   [.\d]  127.0.0.3\n.*Verdict")
            text = self.expect(uctool(command + "--format prometheus"), 0).out
            self.assertIn('uctool_fabric_host_suspect{host="127.0.0.4"} 0\n', text)
            self.assertIn("uctool_fabric_suspects 0\n", text)
            run = self.expect(uctool(command + "--pattern bisection --json"), 0)
            self.assertTrue(json.loads(run.out)["rails"][0]["total_bytes_per_s"])

    def test_a_terminal_gets_progress_and_colour(self):
        with servers("", "") as (where, _):
            ours, its = os.openpty()
            shown = b""
            with subprocess.Popen(f"exec {UCTOOL} fabric {where} {SHORT}", shell=True, stdout=its, stderr=its,
                                  env=dict(ENV, NO_COLOR="")), contextlib.suppress(OSError):
                os.close(its)
                while chunk := os.read(ours, 4096):
                    shown += chunk
            os.close(ours)
        self.assertRegex(shown.decode(), r"(?s)fabric measuring \[.*\[32m\.\033.*Verdict: no suspects")

    def test_thresholds(self):
        with servers("", "", "") as (where, _):
            for threshold in ("--min-bw 900Tb/s", "--max-lat 1ns"):
                run = self.expect(uctool(f"fabric {where} {SHORT} {threshold} --json"), 5)
                self.assertEqual(blamed(run), [("(fabric)", "slow")])
                self.assertIn(threshold.split()[0], run.rows[0]["reason"])
            self.expect(uctool(f"fabric {where} {SHORT} --min-bw 90%"), 2, "link rate of tcp is not known")
            self.expect(uctool(f"fabric {where} {SHORT} -d nosuch0"), 3)

    def test_the_limits_of_a_server_hold_whichever_way_it_sends(self):
        for limit in ("--max-memory 1M", "--max-qps 1"):
            with servers("", limit) as (where, _):
                rows = self.expect(uctool(f"fabric {where} {SHORT} -q 2 -s 1M --json"), 3).rows
            self.assertEqual({row["source"] for row in rows if "past its limit" in row["reason"]}, set(HOSTS[:2]))
        with servers(*["--max-qps 4"] * 4) as (where, _):  # What a flow held is given back.
            self.passed(uctool(f"fabric {where} {SHORT} -q 2 --csv"))

    def test_hosts_that_refuse_are_named(self):
        with servers("", "", "--open") as (where, _):
            run = self.expect(uctool(f"fabric {where.replace('2-4', '2-5')} {SHORT} --json"), 5)
            self.assertCountEqual(blamed(run), [(HOSTS[2], "dead"), (HOSTS[3], "dead")])
            self.expect(uctool(f"fabric {where} --json", env=dict(ENV, UCTOOL_KEY="another")), 3, "different keys")

    def stop_midway(self, strike):
        """Calls strike(the last server, the coordinator) once the run is under way."""
        with servers("", "", "", "") as (where, processes), tempfile.NamedTemporaryFile("r") as output:
            arguments = (f"fabric {where} --tl tcp -D 150ms --mode bw --tolerance 100% --timeout 2s "
                         f"--json -o {output.name}")
            with started(arguments) as near:
                until(lambda: '"source"' in pathlib.Path(output.name).read_text(), 60)
                strike(processes[-1], near)
                near.wait(180)  # The remaining flows poll, so on a busy machine each takes seconds.
                run = finish(near, arguments)
            run.out = output.read()
            return run

    def test_a_host_that_dies_or_freezes_stops_no_other(self):
        def freeze(far, _):
            for pid in [far.pid, *children(far.pid)]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
        for strike, why in ((lambda far, _: far.kill(), "closed"), (freeze, "frozen")):
            run = self.expect(self.stop_midway(strike), 5, f"going on without {HOSTS[3]}.*{why}")
            self.assertEqual(blamed(run), [(HOSTS[3], "dead")])
            passed = {(row["source"], row["peer"]) for row in run.rows if row["status"] == "pass"}
            self.assertLessEqual({(a, b) for a in HOSTS[:3] for b in HOSTS[:3] if a != b}, passed)

    def test_a_measurement_that_hangs_is_ended(self):
        def hang(far, _):
            def stopped():
                with contextlib.suppress(OSError):
                    for pid in grandchildren(far.pid) or ():
                        os.kill(pid, signal.SIGSTOP)
                        return until(lambda: (state := stat(pid)) in "TZ" and state) == "T"
            until(stopped)
        run = self.expect(self.stop_midway(hang), 5, "the measuring process hung for 2 s")
        self.assertEqual(blamed(run), [(HOSTS[3], "error")])

    def test_an_interrupt_leaves_the_finished_rows(self):
        run = self.expect(self.stop_midway(lambda _, near: near.send_signal(signal.SIGINT)), 130)
        self.assertEqual(run.rows[0]["status"], "pass")

    def test_mlx5_and_its_rails(self):
        script = ('coproc { exec "$1" serve --bind 127.0.0.2 -p 0 2>&1; }; a=$!;'
                  'read -r _ _ _ _ _ port _ <&"${COPROC[0]}";'
                  '"$1" serve --bind 127.0.0.3 -p "${port%,}" & "$@" -p "${port%,}";'
                  'status=$?; kill $a $!; exit $status')
        prefix = [*model(), "bash", "-c", script, "bash"]
        for tl in ("", "dc_mlx5"):
            run = uctool(f"fabric --hosts '127.0.0.[2-3]' -d all -n 20 {ANY_SPEED} {tl and '--tl'} {tl} --csv", prefix)
            self.assertEqual([row["rail"] for row in self.passed(run, tl or "rc_mlx5")], ["mlx5_0:1"] * 2)


if __name__ == "__main__":
    main()
