"""Every scenario of `uctool test` fails on a planted fault, and for that reason."""

import re
import shlex
import subprocess
import xml.etree.ElementTree as xml

import harness
from harness import FAULTY, model, uctool

WRONG = "wrong data"
UNUSED = "the mechanism named was not the one used"
STUCK = "no progress"

# The fault, the transport, the scenarios that must fail, and what each must say. A fault that starts with
# "--" is the software NIC's; the others are in tests/conformance/faults.cc.
PLANTS = [
    ("flip-put", "shm", "put_*,memheap_put_*,mix_*,loopback", WRONG),
    ("overrun", "shm", "put_*", WRONG),
    ("early-completion", "shm", "put_*,get_?copy", WRONG),
    ("flip-get", "shm", "get_?copy,memheap_get_*", WRONG),
    ("flip-message", "shm", "am_*,many_senders", WRONG),
    ("lost-message", "shm", "am_*,many_senders", WRONG),
    ("lost-completion", "shm", "issue1440*", STUCK),
    ("extra-completion", "shm", "issue1440*", "fired 1 times, and not 0"),
    ("ignored-fence", "shm", "fence*", WRONG),
    ("--fault ignore-fence", "rc_mlx5", "fence_get_put,fence_worker", WRONG),
    ("early-flush", "shm", "flush_*", WRONG),
    ("lost-flush", "shm", "flush_*_completion", STUCK),
    ("wrong-operand", "shm", "atomic_add,atomic_and,atomic_or,atomic_f*,atomic_x*,atomic_*swap", WRONG),
    ("wrong-operand", "shm", "memheap_atomic_*", WRONG),
    ("wrong-fetch", "shm", "atomic_f*,atomic_*swap", "the value fetched"),
    ("lost-add", "shm", "atomic_contention*", "the sum of every peer's adds"),
    ("--fault masked-atomic:1", "rc_mlx5", "masked_atomics", "offers masked atomics, and gets 10 kinds of them wrong"),
    ("no-alignment-check", "shm", "atomic_misaligned", "at offset 17"),
    ("refused-yet-sent", "shm", "no_resource_messages", WRONG),
    ("refused-yet-sent", "rc_verbs", "no_resource_send_queue", "not accepted held its completion"),
    ("stale-key", "shm", "remap", WRONG),
    ("stale-key", "rc_verbs", "remap_rcache,rcache_ranges", WRONG + "|connection .* failed"),
    ("stale-key", "rc_verbs", "bad_remote_key", "the key of an unmapped buffer"),
    ("lost-put", "rc_verbs", "bad_local_key", "another buffer's local key"),
    ("no-access-check", "shm", "bad_bounds,bad_rights", "past the end|read-only"),
    ("no-length-check", "shm", "bad_length", "one byte over its limit"),
    ("no-id-check", "shm", "bad_message_id", "a reserved id"),
    ("lost-failure", "rc_verbs", "peer_death", "gets from the dead peer"),
    ("--fault flip:10", "rc_mlx5", "get_*_inlresp*,xfer_reg_*,mix1000_*", WRONG + "|damaged"),
    ("--fault atomic-reply:10", "rc_mlx5", "atomic_inlresp*", "the value fetched"),
    ("ib.tx_inline_resp=0", "rc_mlx5", "*_inlresp32*,*_inlresp64*", UNUSED),
    ("ib.tx_inline_resp=64", "rc_mlx5", "*_inlresp0*", UNUSED),
    ("mlx5.devx=y", "rc_mlx5", "*_devx_no", UNUSED),
    ("mlx5.devx=n", "rc_mlx5", "*_devx_yes", UNUSED),
    ("reg.methods=direct", "rc_verbs", "*rcache*,*_odp*", UNUSED),
    ("reg.methods=rcache", "rc_verbs", "*_direct", UNUSED),
    ("reg.mt_thresh=4G", "rc_verbs", "*_multithreaded", UNUSED),
    ("ib.indirect_atomic=n", "rc_mlx5", "mix1000_indirect_atomic", UNUSED),
    ("ib.indirect_atomic=y", "rc_mlx5", "mix1000_direct_atomic", UNUSED),
    ("mem.nonblock=n", "shm", "*_lazy", "touched as it was mapped"),
]


def listed(arguments=""):
    return {row["scenario"] for row in uctool(f"test --list --csv {arguments}").rows}


def planted(fault, command, on_model=False):
    in_nic = fault.startswith("--")
    prefix = model(fault if in_nic else "") if on_model else []
    done = subprocess.run(prefix + command, env=dict(harness.ENV, UCTOOL_FAULT="" if in_nic else fault),
                          capture_output=True, text=True, timeout=120)
    return harness.Run(f"{fault}: {shlex.join(command)}", done.returncode, done.stdout, done.stderr)


def faulty_test(arguments):
    return [FAULTY, "test", "--quick", *shlex.split(arguments)]


class PlantedFaults(harness.TestCase):
    def test_every_scenario_has_a_planted_fault(self):
        covered = set().union(*(listed(f"--tl {tl} --filter '{globs}'") for _, tl, globs, _ in PLANTS))
        self.assertEqual(listed() - covered, set())

    def test_each_fault_fails_its_scenarios(self):
        for fault, tl, globs, reason in PLANTS:
            with self.subTest(fault=fault, scenarios=globs):
                chosen = f"--tl {tl} --filter '{globs}'"
                timeout = "1s" if fault in ("lost-completion", "lost-flush", "lost-failure") else "10s"
                run = planted(fault, faulty_test(f"{chosen} --seed 1 --timeout {timeout} --csv"), tl != "shm")
                self.assertEqual({row["scenario"] for row in self.expect(run, 1).rows}, listed(chosen))
                for row in run.rows:
                    self.assertEqual(row["status"], "fail", str(run))
                    self.assertRegex(row["reason"], reason)

    def test_with_no_fault_planted_all_pass(self):
        self.expect(planted("", faulty_test("--tl shm")), 0)

    def test_the_run_goes_on_and_the_printed_command_replays_the_failure(self):
        arguments = "--filter 'put_short,get_bcopy' --set shm.ring_size=1M --timeout 7s --csv"
        run = self.expect(planted("flip-put", faulty_test(arguments)), 1)
        rows = {(row["tl"], row["scenario"]): row for row in run.rows}
        self.assertEqual(rows["shm", "get_bcopy"]["status"], "pass")
        replay = re.search(r"replay it with: (.* --tl shm .*)", run.err).group(1)
        self.assertIn("--timeout 7s --tl shm --set shm.ring_size=1M --quick --filter put_short --seed", replay)
        again = self.expect(planted("flip-put", shlex.split(replay) + ["--csv"]), 1)
        self.assertEqual([row["reason"] for row in again.rows], [rows["shm", "put_short"]["reason"]])

    def test_a_failure_is_text_in_junit(self):
        run = planted("lost-add", faulty_test("--tl shm --filter atomic_contention64 --format junit"))
        suite = xml.fromstring(self.expect(run, 1).out).find("testsuite")
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("1", "1"))
        self.assertIn("every peer's adds", suite.find("testcase/failure").get("message"))


if __name__ == "__main__":
    harness.main()
