"""A NIC that damages one operation in a hundred is caught."""

import re

from harness import TestCase, main, model, uctool

NAMED = r"operation \d+.*, offset \d+: "


class WrongData(TestCase):
    def caught(self, arguments, fault, pattern=NAMED):
        run = self.expect(uctool(f"{arguments} --csv", model(f"--fault {fault}")), 1, pattern, r"replay .* --seed \d+")
        self.assertEqual((run.rows[-1]["status"], run.rows[-1]["errors"]), ("corrupt", "1"))
        return run

    def test_with_default_options(self):
        for tl in ("rc_mlx5", "rc_verbs"):
            for command in ("put", "get", "am", "mix", "memheap", "memheap --op get"):
                for fault in ("flip", "drop", "misplace"):
                    self.caught(f"{command} --tl {tl} --seed 1", fault)
            for command in ("atomic", "mix", "memheap --op fadd"):
                self.caught(f"{command} --tl {tl} --seed 1", "atomic-reply", "value fetched by .*" + NAMED)

    def test_in_each_pass(self):
        for options in ("--mode lat", "--mode bw", "--mode lat --verify all", "--mode bw --verify all", "--mode bw -b"):
            for command in ("put -s 3000", "get -s 3000", "am -s 3000", "am -s 20000"):
                self.caught(f"{command} -n 400 --seed 1 {options}", "flip:37")
            self.caught(f"atomic --op xor -n 400 --seed 1 {options}", "atomic-drop:99")

    def test_the_timed_pass_leaves_a_state_that_is_checked(self):
        for command, fault in (("put -s 64", "drop"), ("get -s 64", "flip"), ("atomic --tl rc_verbs", "atomic-drop")):
            self.caught(f"{command} -n 10 --mode bw --warmup 0", f"{fault}:10",
                        r"operation 9, offset \d+: .*during the bandwidth pass")

    def test_mix_needs_its_fences(self):
        self.caught("mix --seed 1", "ignore-fence")

    def test_mix_still_checks_once_it_goes_in_runs(self):
        for ops in ("put", "get", "am"):
            run = self.caught(f"mix --ops {ops} -n 100000 -s 64 --seed 1", "flip:40000")
            self.assertGreater(int(re.search(r"operation (\d+)", run.err).group(1)), 16384)

    def test_the_replay_fails_alike(self):
        first = self.caught("memheap", "flip")
        replay = re.search(r"replay it with: \S+ (.*)", first.err).group(1)
        self.assertEqual(uctool(replay, model("--fault flip")).err.splitlines()[0], first.err.splitlines()[0])

    def test_unchecked_is_never_a_pass(self):
        [row] = self.expect(uctool("put -s 4K -n 500 --mode bw --verify off --csv", model("--fault flip")), 0).rows
        self.assertEqual((row["status"], row["verified_bytes"], row["errors"]), ("unchecked", "", ""))


if __name__ == "__main__":
    main()
