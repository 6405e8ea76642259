"""`uctool test` passes on every transport, and its options and outputs work."""

import collections
import json
import pathlib
import re
import signal
import tempfile
import xml.etree.ElementTree as xml

import harness
from harness import model, server, started, uctool

UCX_TESTS = """issue1440 fence get_bcopy_inlresp0 get_bcopy_inlresp64 get_zcopy_inlresp0 get_zcopy_inlresp0_devx_no
get_zcopy_inlresp64 xfer_reg_odp xfer_reg_rcache xfer_reg_direct xfer_reg_multithreaded mix1000_odp mix1000_rcache
mix1000_multithreaded mix1000_indirect_atomic mix_10000""".split()


def listed(arguments=""):
    return [row["scenario"] for row in uctool(f"test --list --csv {arguments}").rows]


class Transports(harness.TestCase):
    def all_pass(self, run, transports):
        names = collections.defaultdict(list)
        for row in self.expect(run, 0).rows:
            lacking = row["tl"] == "rc_verbs" and row["scenario"].endswith("inlresp64")
            self.assertEqual((row["status"], bool(row["reason"])), ("skip" if lacking else "pass", lacking), row)
            names[row["tl"]].append(row["scenario"])
        self.assertEqual(names, {tl: listed(f"--tl {tl}") for tl in transports})
        for tl in transports:
            passes = sum((row["tl"], row["status"]) == (tl, "pass") for row in run.rows)
            self.assertGreaterEqual(passes, 45 if tl.startswith("rc_") else 35)

    def test_without_rdma_in_full(self):
        for tl in ("self", "shm", "tcp"):
            with self.subTest(tl):
                self.all_pass(uctool(f"test --tl {tl} --csv"), [tl])

    def test_every_transport_on_the_software_nic(self):
        self.all_pass(uctool("test --quick --csv", model("--strict-doorbell"), timeout=600),
                      ["self", "shm", "tcp", "rc_verbs", "ud_verbs", "rc_mlx5", "dc_mlx5"])

    def test_rc_mlx5_in_full(self):
        self.all_pass(uctool("test --tl rc_mlx5 --csv", model(), timeout=600), ["rc_mlx5"])

    def test_against_a_server(self):
        with server() as far:
            self.all_pass(uctool(f"test {far.where} --tl tcp --quick --csv"), ["tcp"])
            self.assertIsNone(far.poll())


class Choosing(harness.TestCase):
    def test_filter(self):
        self.assertEqual(listed("--filter 'put_?copy,loopback'"), ["put_bcopy", "put_zcopy", "loopback"])

    def test_nothing_to_run_is_no_pass(self):
        self.expect(uctool("test --filter nothing"), 3, "no scenario matches 'nothing'")
        self.expect(uctool("test --list --filter nothing"), 3, "no scenario matches")
        self.expect(uctool("test --tl shm --filter 'xfer_*'"), 3, "no scenario matches")

    def test_what_the_device_lacks_is_a_skip_and_only_skips_are_no_pass(self):
        run = uctool("test --tl rc_verbs --filter mix1000_odp,put_short --csv", model("--no-odp"))
        self.assertEqual([row["status"] for row in self.expect(run, 0).rows], ["pass", "skip"])
        self.assertIn("odp", run.rows[1]["reason"])
        run = uctool("test --tl rc_mlx5 --filter '*devx_yes' --format junit", model("--no-devx"))
        suite = xml.fromstring(self.expect(run, 3, "every scenario was skipped").out).find("testsuite")
        self.assertEqual(suite.get("skipped"), suite.get("tests"))

    def test_a_dead_fabric_does_not_pass_on_other_transports(self):
        self.expect(uctool("test", model("--port-down")), 3)

    def test_a_named_transport_that_cannot_run(self):
        self.expect(uctool("test --tl rc_verbs -d no_such_device"), 3)
        self.expect(uctool("test --tl rc_verbs --set reg.methods=odp", model("--no-odp")), 3, "odp")

    def test_a_named_device_leaves_out_the_transports_that_do_not_use_it(self):
        rows = self.expect(uctool("test -d mlx5_0 --filter put_short --csv", model()), 0).rows
        self.assertEqual({row["device"] for row in rows}, {"mlx5_0:1"})

    def test_settings_lie_beneath_a_scenarios_own(self):
        run = uctool("test --set ib.tx_inline_resp=64 --filter get_bcopy_inlresp0,put_short --json", model())
        settings = json.loads(self.expect(run, 0).out)["settings"]
        self.assertEqual(settings["rc_mlx5"]["ib.tx_inline_resp"], "64")
        self.assertNotIn("ib.tx_inline_resp", settings["shm"])
        self.expect(uctool("test --tl shm --set ib.tx_inline_resp=64"), 2, "does not apply to shm")

    def test_options_that_it_would_not_obey_are_refused(self):
        for arguments in ("test --cpu 0", "test -n 5", "test --list --format junit", "put --format junit"):
            self.expect(uctool(arguments), 2)


class Output(harness.TestCase):
    def test_csv_and_json_have_the_same_columns(self):
        for form in ("--csv", "--json"):
            [row] = self.expect(uctool(f"test --tl shm --filter fence --seed 7 {form}"), 0, "seed 7").rows
            self.assertEqual(list(row), ["scenario", "tl", "device", "status", "reason", "seconds", "time"])

    def test_junit_by_the_files_ending(self):
        with tempfile.TemporaryDirectory() as folder:
            self.expect(uctool(f"test --tl shm --filter 'put_*' -o {folder}/out.xml"), 0)
            cases = xml.parse(pathlib.Path(folder, "out.xml")).findall("testsuite/testcase")
        self.assertEqual([case.get("name") for case in cases], listed("--filter 'put_*'"))

    def test_text_stays_text_in_junit(self):
        run = self.expect(uctool("test --tl shm --format junit --filter '<a b=\"&\">\x01\udcff]]>'"), 3)
        message = xml.fromstring(run.out).find("testsuite/testcase/error").get("message")
        self.assertIn('<a b="&">\\x01\\xff]]>', message)

    def test_an_interrupted_run_leaves_whole_rows(self):
        with started("test --tl tcp --csv") as process:
            start = process.stdout.readline() + process.stdout.readline()
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=60)
        run = self.expect(harness.Run("test", process.returncode, start + out, err), 130)
        self.assertEqual({row["status"] for row in run.rows}, {"pass"})


class Docs(harness.TestCase):
    def test_the_page_has_every_scenario_and_every_ucx_test(self):
        page = (harness.ROOT / "docs/conformance.md").read_text()
        tables = page[page.index("## The scenarios"):page.index("## How the scenarios are checked")]
        first_cells = " ".join(re.findall(r"^\| (`.*?) \|", tables, re.MULTILINE))
        self.assertCountEqual(re.findall(r"`(\w+)`", first_cells), listed())
        self.assertEqual(set(UCX_TESTS) - set(listed()), set())


if __name__ == "__main__":
    harness.main()
