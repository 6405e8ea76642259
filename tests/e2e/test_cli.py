"""Options, output formats, thresholds and exit statuses."""

import contextlib
import json
import os
import pathlib
import subprocess
import tempfile
import unittest

from harness import ENV, UCTOOL, TestCase, main, model, uctool

COLUMNS = ("test,op,layout,tl,device,peer,native,size_bytes,ops,bytes,seconds,ops_per_s,bytes_per_s,"
           "lat_kind,lat_samples,lat_min_ns,lat_p50_ns,lat_p99_ns,lat_p999_ns,lat_max_ns,lat_mean_ns,"
           "verified_bytes,errors,seed,status").split(",")
HAS_RDMA = any(pathlib.Path("/sys/class/infiniband").glob("*"))


class Misuse(TestCase):
    def test_a_bad_option_is_named(self):
        for arguments, named in (
                ("put --bogus", "--bogus"), ("putt", "putt"), ("put -s 8Q", "--size.*8Q"), ("put -s 1M:8", "--size"),
                ("put -n 0", "--count"), ("put -n -3", "--count"), ("put -n", "--count"), ("put -t 0", "--tx-depth"),
                ("put -D soon", "--duration"), ("put --tl rc", "--tl.*rc_verbs"), ("put --mode fast", "--mode"),
                ("get --layout short", "--layout"), ("atomic --op put", "--op"), ("atomic --width 16", "--width"),
                ("atomic -s 8", "-s"), ("mix --ops put,nand", "--ops.*nand"), ("mix --verify off", "--verify"),
                ("memheap --op add --align 4", "--align"), ("put -n 5 -D 1s", "--count and --duration"),
                ("put --set no.such=1", "--set.*no.such"), ("put --set ib.timeout=99", "ib.timeout"),
                ("put --tl shm --set ib.timeout=9", "ib.timeout does not apply"), ("put --tl shm -x 3", "--gid-index"),
                ("put -m 1500", "--mtu"), ("put --min-bw 380", "--min-bw"), ("put --max-lat 2", "--max-lat"),
                ("put --mode bw --max-lat 2us", "--max-lat"), ("put --tl shm --min-bw 95%", "--min-bw"),
                ("put --tl shm --cpu 8000", "--cpu"), ("put --tl self host", "HOST"), ("put --csv --json", "format"),
                ("put -o /no/such/folder/x", "-o"), ("serve -n 5", "-n"), ("put -p 5", "HOST"),
                ("put --ssh", "HOST"), ("put --interval 1ms", "--interval")):
            run = self.expect(uctool(arguments), 2, named)
            self.assertEqual(run.out, "", arguments)
        self.expect(uctool(""), 2, "memheap")

    def test_a_value_that_was_left_out(self):
        """As when a shell variable is unset."""
        with tempfile.TemporaryDirectory() as folder:
            self.expect(uctool("put -n 9 -o --csv", ["env", "-C", folder]), 2, "--output needs a value: FILE")
        self.expect(uctool("serve --bind '' --max-clients 0"), 2, "--bind: it cannot be empty")

    def test_a_host_with_more_than_its_name(self):
        self.expect(uctool("put localhost:18516"), 2, "give the port with -p")
        self.expect(uctool("put admin@localhost"), 2, "needs --ssh")

    def test_results_do_not_replace_a_page(self):
        with tempfile.TemporaryDirectory() as folder:
            page = pathlib.Path(folder, "put.html")
            page.write_text("plots")
            self.expect(uctool(f"put -n 9 -o {page}"), 2, "uctool report")
            self.assertEqual(page.read_text(), "plots")

    def test_text_stays_text(self):
        self.assertNotIn("\x1b", self.expect(uctool("put --tl '\x1b[2J'"), 2, r"\\x1b").err)

    @unittest.skipIf(HAS_RDMA, "this host has an RDMA device")
    def test_without_a_device(self):
        self.expect(uctool("mix --count 10000 --tl rc_mlx5"), 3, "no RDMA device", "self, shm and tcp")
        self.passed(uctool("mix -n 100 --csv"), "shm")

    def test_more_memory_than_there_is(self):
        self.expect(uctool("put --tl shm -s 1T -n 1"), 3, "memory is available")


class Output(TestCase):
    def test_csv(self):
        run = uctool("put --tl posix -s 8:32,1k -n 1000 --seed 5 --csv")
        rows = self.passed(run, "shm")
        self.assertEqual(run.out.splitlines()[0].split(",")[:len(COLUMNS)], COLUMNS)
        self.assertEqual([row["size_bytes"] for row in rows], ["8", "16", "32", "1024"])
        for row in rows:
            self.assertEqual((row["ops"], row["lat_samples"], row["seed"]), ("1000", "1000", "5"))
            self.assertEqual(int(row["bytes"]), 1000 * int(row["size_bytes"]))
            self.assertAlmostEqual(float(row["ops_per_s"]) * float(row["seconds"]), 1000)
            times = [float(row[f"lat_{name}_ns"]) for name in ("min", "p50", "p99", "p999", "max")]
            self.assertEqual(times, sorted(times))

    def test_what_was_not_measured_is_empty(self):
        for command, kind in (("put", "half_rtt"), ("am", "half_rtt"), ("get", "rtt"), ("atomic", "rtt")):
            row = self.passed(uctool(f"{command} --tl shm -n 9 --mode lat --json"))[0]
            self.assertEqual((row["lat_kind"], row["ops"], row["bytes_per_s"]), (kind, None, None))
            row = self.passed(uctool(f"{command} --tl shm -n 9 --mode bw --csv"))[0]
            self.assertEqual((row["lat_kind"], row["lat_p50_ns"], row["ops"]), ("", "", "9"))

    def test_json(self):
        run = uctool("get -n 9 -S 3 -m 1024 --tclass 106 --set ib.timeout=9 --json", model())
        self.assertLessEqual(set(COLUMNS), set(self.passed(run, "rc_mlx5")[0]))
        document = json.loads(run.out)
        self.assertEqual((document["schema"], document["settings"]["ib.timeout"], document["error"]), (1, "9", None))
        for end in ("local", "remote"):
            device = document[end]["device"]
            self.assertEqual((device["name"], device["sl"], device["mtu"], device["tclass"]), ("mlx5_0", 3, 1024, 106))
            self.assertGreater(document["counters"][end]["reg.served.direct"], 0)

    def test_a_run_that_cannot_start_leaves_valid_output(self):
        run = self.expect(uctool("put -d nothing_0 --json"), 3)
        self.assertEqual(run.rows, [])
        self.assertIn("RDMA device", json.loads(run.out)["error"]["message"])

    def test_table(self):
        out = self.expect(uctool("am --tl shm -n 9 --seed 77"), 0).out
        self.assertRegex(out, r"(?s)am on shm.*seed 77.*b/s.*pass")
        self.assertNotIn("\x1b", out)

    def test_only_the_total_of_a_mix_shows_a_share_of_the_link(self):
        lines = self.expect(uctool("mix -n 99 --ops put,add", model()), 0).out.splitlines()
        self.assertEqual([line.split()[0] for line in lines if line.count("%") == 2], ["all"])

    def test_the_command_replays(self):
        first = json.loads(self.expect(uctool("put --tl shm -n 9 --json --"), 0).out)
        again = json.loads(self.expect(uctool(first["command"].split(" ", 1)[1]), 0).out)
        self.assertEqual(again["seed"], first["seed"])

    def test_files(self):
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "out.json")
            path.write_text("earlier " * 10000)
            self.expect(uctool(f"put -d nothing_0 -o {path}"), 3)
            self.assertEqual(path.read_text(), "earlier " * 10000)
            self.assertEqual(self.expect(uctool(f"put --tl shm -n 9 -o {path}"), 0).out, "")
            self.assertEqual(len(json.loads(path.read_text())["results"]), 2)
        self.expect(uctool("put --tl shm -n 9 -o /dev/full"), 4, "No space left")

    def test_thresholds(self):
        for option, met, missed in (("--min-bw", "1b/s", "900Tb/s"), ("--min-rate", "0.001", "900G"),
                                    ("--max-lat", "100s", "0.001ns")):
            self.passed(uctool(f"put --tl shm -n 99 {option} {met} --csv"))
            rows = self.expect(uctool(f"put --tl shm -n 99 {option} {missed} --csv"), 5, option).rows
            self.assertEqual([row["status"] for row in rows], ["slow", "slow"])
        self.expect(uctool("put -s 1 -n 9 --min-bw 95%", model()), 5, "95 Gb/s")

    def test_pinning(self):
        cpu = max(os.sched_getaffinity(0))
        run = self.expect(uctool(f"am --tl shm -n 200 --cpu {cpu},{cpu} --json"), 0, "share a CPU")
        self.assertEqual([json.loads(run.out)[end]["cpus"] for end in ("local", "remote")], [[cpu], [cpu]])

    def test_a_terminal_gets_a_progress_bar_and_colour(self):
        def on_a_terminal(**env):
            chunks = []
            ours, its = os.openpty()
            with subprocess.Popen([UCTOOL, *"put --tl shm -s 8 --mode bw -D 700ms".split()], stdout=its, stderr=its,
                                  env=dict(ENV, **env)), contextlib.suppress(OSError):
                os.close(its)
                while chunk := os.read(ours, 4096):
                    chunks.append(chunk)
            os.close(ours)
            return b"".join(chunks).decode()
        self.assertRegex(on_a_terminal(NO_COLOR=""), r"(?s)put 8 bandwidth \[=* *\] +\d+% 0:0\d left.*\[32mpass")
        self.assertNotIn("[32m", on_a_terminal(NO_COLOR="1"))

    def test_memory_does_not_grow_with_the_count(self):
        # ASan would hold on to what is freed.
        hoarding_off = ":quarantine_size_mb=0:detect_stack_use_after_return=0"
        env = dict(ENV, ASAN_OPTIONS=ENV.get("ASAN_OPTIONS", "") + hoarding_off)

        def peak(arguments):
            with subprocess.Popen([UCTOOL, *arguments.split(), "--tl", "shm"], stdout=subprocess.DEVNULL,
                                  env=env) as process:
                _, status, usage = os.wait4(process.pid, 0)
            self.assertEqual(status, 0)
            return usage.ru_maxrss
        for command, count in (("mix", 50_000), ("am -s 64", 20_000), ("atomic", 50_000)):
            self.assertLess(peak(f"{command} -n {10 * count}"), peak(f"{command} -n {count}") * 1.1 + 2048)

    def test_info(self):
        self.assertRegex(self.expect(uctool("info", model()), 0).out, r"(?s)mlx5_0:1 .*ib.seg_size=8K.*rc_mlx5")
        rows = {row["tl"]: row for row in self.expect(uctool("info --json", model("--max-msg 65536")), 0).rows}
        self.assertEqual((rows["rc_mlx5"]["max_put_zcopy"], rows["rc_mlx5"]["native_atomics"]), (65536, "all"))
        self.assertEqual(rows["rc_verbs"]["native_atomics"], "add64 fadd64 cswap64")
        rows = {row["tl"]: row for row in self.expect(uctool("info --json", model("--port-down")), 0).rows}
        self.assertEqual((rows["shm"]["usable"], rows["rc_mlx5"]["reason"]), (True, "the port is down"))


if __name__ == "__main__":
    main()
