"""With default options the timed traffic itself is checked, from its first operation to its last."""

import itertools
import random
import re

from harness import ENV, FAULTY, TestCase, main, model, rounds, uctool

LOADS = ("", "-b", "-q 3", "--threads 2")


class TimedChecks(TestCase):
    def single_fault(self, arguments, kind, number):
        """Hits one operation in each process, provided that it sends fewer than twice so many."""
        run = uctool(f"{arguments} --csv", model(f"--verbose --fault {kind}:{number}"))
        self.assertIn(f"fault {kind} hits", run.err, str(run))
        # The byte that a flush reads is no one's data.
        return run if not re.search("in a read of 1 bytes", run.err) else None

    def test_one_fault_in_a_timed_transfer(self):
        self.expect(self.single_fault("put -s 1K --mode bw -n 2000 --warmup 4000", "flip", 4179), 1,
                    "wrong data|damaged", "during the bandwidth pass")
        dice = random.Random(1)
        for _ in rounds(1, 5):
            for op in ("put", "get", "am"):
                for load in (*(f"--mode bw {load}" for load in LOADS), "--mode lat"):
                    fault = dice.choice(("flip", "flip", "misplace"))
                    count = 200 if "lat" in load else 1000
                    warmup = count // 2 if "threads" in load else count
                    run = self.single_fault(f"{op} -s 256 -n {count} --warmup {warmup} {load}", "flip" if op == "get"
                                            else fault, dice.randrange(count + 30, 2 * count))
                    if run:
                        self.expect(run, 1, "wrong data|damaged", r"during the (bandwidth|latency) pass")

    def test_one_lost_atomic(self):
        dice = random.Random(2)
        for _ in rounds(1, 5):
            for op, load in zip(("for", "fand", "or", "and", "xor", "swap"), (*LOADS, "", "--mode lat")):
                warmup = 250 if "threads" in load else 500
                run = self.single_fault(f"atomic --op {op} -n 500 --warmup {warmup} --mode bw {load}", "atomic-drop",
                                        dice.randrange(550, 1000))
                self.expect(run, 1, f"wrong data in {op} operation", r"during the (bandwidth|latency) pass")

    def test_mix_sees_every_wrong_atomic(self):
        self.expect(self.single_fault("mix -n 30000 --seed 21", "masked-atomic", 4277), 1, "wrong data")
        dice = random.Random(3)
        for _ in rounds(12, 500):
            ops, kind = dice.choice((("and,or,xor", "masked-atomic"), ("and,or,for,put", "masked-atomic"),
                                     ("atomic,get,put,am", "masked-atomic"), ("or", "atomic-drop"),
                                     ("fand", "atomic-drop"), ("put,get,am", "flip")))
            least = {"atomic,get,put,am": 2000, "and,or,for,put": 5500, "put,get,am": 9500}.get(ops, 11000)
            run = self.single_fault(f"mix -n 12000 --ops {ops} --width 64 --seed {dice.randrange(1000)}", kind,
                                    dice.randrange(least * 2 // 3, least))
            if run:
                self.expect(run, 1, "wrong data|damaged")

    def spell(self, tl, arguments, every, start, length):
        """Flips a bit in one transfer of `every`, for `length` ms from `start`."""
        if tl == "rc_mlx5":
            return uctool(arguments,
                          model(f"--fault flip:{every} --faults-from {start} --faults-until {start + length}"))
        # Only where a post copies can the fault be planted in its source.
        return uctool(f"{arguments} --tl {tl}", env=dict(ENV, UCTOOL_FAULT=f"spell {start} {start + length} {every}"),
                      program=FAULTY)

    def spells(self, every, length, repeats, seconds):
        dice = random.Random(every)
        commands = [f"{op} -s {size}" for op in ("put", "get", "am") for size in ("8", "64K")]
        for tl in ("shm", "tcp", "rc_mlx5"):
            choices = ["put -s 8", "put -s 4K", "am -s 8", "am -s 4K"] if tl == "tcp" else commands
            dice.shuffle(choices)
            for command, _ in zip(itertools.cycle(choices), repeats):
                start = dice.randrange(200, 1000 * seconds - length)
                with self.subTest(tl=tl, command=command, start=start):
                    self.expect(self.spell(tl, f"{command} --mode bw -D {seconds}s", every, start, length), 1,
                                "wrong data|damaged", "during the bandwidth pass")

    def test_no_tenth_of_a_second_goes_unchecked(self):
        self.spells(every=1, length=100, repeats=rounds(3, 30), seconds=1)

    def test_a_rare_fault_that_lasts_a_second(self):
        repeats = rounds(2, 20)
        self.spells(every=1000, length=1000, repeats=repeats, seconds=10 if len(repeats) > 2 else 2)

    def test_a_timed_loop_that_skips_a_lap(self):
        for tl, command in itertools.product(("shm", "tcp"), ("put -s 8", "get -s 4K", "am -s 8", "atomic")):
            arguments = f"{command} --tl {tl} --mode bw -n 200000 --warmup 0 --verify all --timeout 1s --csv"
            with self.subTest(arguments):
                self.passed(uctool(arguments, program=FAULTY))
                run = uctool(arguments, env=dict(ENV, UCTOOL_FAULT="skipped-lap"), program=FAULTY)
                self.expect(run, 1, "wrong data")

    def test_the_share_that_was_checked(self):
        def row(arguments):
            return self.expect(uctool(f"{arguments} --tl shm --json"), 0).rows[-1]
        sampled = row("put -s 64K --mode bw -D 100ms")
        self.assertTrue(0 < sampled["checked_share"] < 1, sampled)
        # A pass that checks everything follows it.
        self.assertGreater(sampled["verified_bytes"], 1.01 * sampled["checked_share"] * sampled["bytes"])
        self.assertEqual([row(f"put -s 4K -n 900 --verify {verify}")["checked_share"]
                          for verify in ("all", "after", "off")], [1, 0, None])
        self.assertEqual([row(f"{command} -n 900")["checked_share"] for command in ("mix", "memheap")], [1, 1])
        self.assertRegex(uctool("get --tl shm -s 8 -n 9 --mode lat").out, r"checked +status\n.* 100% +pass")


if __name__ == "__main__":
    main()
