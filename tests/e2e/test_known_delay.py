"""The clock and the histogram report a planted delay: 100 us for each operation, but 2 ms for one in 49.

Load can only lengthen a sample, so upper bounds are put on those figures alone that it leaves untouched.
"""

import json
import time

from harness import ENV, FAULTY, TestCase, main, uctool

COUNT = 1960
MEAN_NS = (48 * 100e3 + 2e6) / 49


class KnownDelay(TestCase):
    def delayed(self, arguments):
        [row] = self.passed(uctool(f"{arguments} --tl self -s 8 -n {COUNT} --warmup 0 --verify all --json",
                                   env=dict(ENV, UCTOOL_FAULT="delay"), program=FAULTY))
        return row

    def test_a_round_trip(self):
        row = self.delayed("get --mode lat")
        self.assertEqual((row["lat_kind"], row["lat_samples"]), ("rtt", COUNT))
        self.assertTrue(99.8e3 <= row["lat_min_ns"] <= row["lat_p50_ns"] <= 110e3, row)
        self.assertGreaterEqual(row["lat_p99_ns"], 1.99e6)
        self.assertGreaterEqual(row["lat_mean_ns"], MEAN_NS * 0.998)

    def test_half_a_round_trip(self):
        row = self.delayed("put --mode lat")
        self.assertEqual(row["lat_kind"], "half_rtt")
        self.assertTrue(99.8e3 <= row["lat_p50_ns"] <= 110e3, row)
        self.assertGreaterEqual(row["lat_p99_ns"], 1.04e6)

    def test_the_cost_of_a_sample_is_reported(self):
        cost = json.loads(uctool("get --tl self -s 8 -n 10 --json").out)["latency_sample_ns"]
        self.assertTrue(0 < cost < 100e3, cost)

    def test_the_bandwidth_clock(self):
        start = time.monotonic()
        row = self.delayed("put --mode bw")
        self.assertTrue(COUNT * MEAN_NS / 1e9 <= row["seconds"] <= time.monotonic() - start, row)


if __name__ == "__main__":
    main()
