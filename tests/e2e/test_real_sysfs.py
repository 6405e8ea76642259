"""`uctool doctor` on copies of real hosts' sysfs, which are not in this repository."""

import os
import pathlib

from harness import ROOT, TestCase, main, skip, uctool
from test_doctor import worse_than_unknown

CAPTURES = pathlib.Path(os.environ.get("UCTOOL_SYSFS_CAPTURES", ROOT.parent / "shared/data/sysfs"))


class RealHosts(TestCase):
    def test_captures_of_real_hosts(self):
        rows = {name: self.expect(uctool(f"doctor --sysfs {CAPTURES / name}/sys --csv"), 0).rows
                for name in ("gpud-h100", "hwloc-mic", "procfs")}
        alarms = [(name, row["device"], row["check"]) for name in rows for row in rows[name] if row["status"] == "warn"]
        self.assertEqual(alarms, [("gpud-h100", "mlx5_1", "link_flaps")])
        stuck = {row["device"]: row["found"] for row in rows["gpud-h100"] if row["check"] == "stuck_counters"}
        self.assertEqual(sum("excessive_buffer_overrun_errors at 15" in found for found in stuck.values()), 9)
        self.assertIn("link_downed at 255", stuck["mlx5_1"])
        self.assertEqual(worse_than_unknown(rows["hwloc-mic"]), [])


if __name__ == "__main__":
    if not CAPTURES.is_dir():
        skip("UCTOOL_SYSFS_CAPTURES names no folder")
    main()
