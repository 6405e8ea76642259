"""`uctool doctor` on made-up sysfs trees, on the software NIC, and against a server."""

import json
import os
import pathlib
import tempfile

from harness import TestCase, main, model, server, uctool
from sysfs_trees import (EMPTY_GID, IPV4_GID, Link, bridge, device, function, gid, infiniband, pcie, port, roce, under,
                         write)

IB, TWO = infiniband(), {**infiniband(0), **infiniband(1)}
THREE = {**TWO, **infiniband(2)}
DOWN = under(port(), state="1: DOWN", phys_state="2: Polling")
GEN4_X8, GEN3_X16 = ("16.0 GT/s PCIe", 8), ("8.0 GT/s PCIe", 16)
BOND = {**roce("bond0"), **under("class/net/bond0/bonding", mode="802.3ad 4", slaves="p0 p1"),
        **under("class/net", p0__bonding_slave__mii_status="up", p1__bonding_slave__mii_status="up")}

# A tree, and every finding on it that is worse than unknown: "check status" and a pattern for its text.
FAULTS = [
    ({"class/net/lo/mtu": 65536}, {"devices fail": "no RDMA device.*rdma link add"}),
    ({"class/net/lo/mtu": 65536, "bus/pci/devices/0000:03:00.0/class": "0x020700"},
     {"devices fail": "0000:03:00.0.*modprobe"}),
    ({**IB, "class/infiniband_verbs/uverbs0/ibdev": "other"}, {"access fail": "modprobe ib_uverbs"}),
    ({**IB, **DOWN}, {"state fail": "down .2: Polling.*cable"}),
    ({**IB, **DOWN, **under(port(), phys_state="3: Disabled")}, {"state fail": "ibportstate -C mlx5_0"}),
    ({**TWO, **DOWN}, {"state note": "if the port should be in use"}),
    ({**TWO, **DOWN, **under(port(), counters__link_downed=1)}, {"state warn": "been up", "counters note": "flaps"}),
    ({**IB, **under(port(), state="2: INIT")}, {"state fail": "no subnet manager.*opensm"}),
    ({**IB, **under(port(), lid="0xffff")}, {"subnet_manager fail": "65535"}),
    ({**IB, **under(port(), pkeys__0="0x7fff")}, {"pkeys warn": "0x7fff.*limited"}),
    ({**IB, **under(port(), pkeys__0="0x8000")}, {"pkeys fail": "no partition"}),
    ({**TWO, **under(port(), rate="100 Gb/sec (1X NDR)")}, {"rate warn": "1X NDR.*200 Gb"}),
    ({**TWO, **under(port(), rate="25 Gb/sec (1X EDR)"), **under(device(), board_id="other", fw_ver="1")}, {}),
    ({**THREE, **under(device(), fw_ver="28.39.1")}, {"firmware warn": "28.39.1.*MT_01.*28.41.1000"}),
    ({**IB, **under(device(), node_guid="0000:0000:0000:0000")}, {"guid warn": "zero"}),
    ({**IB, **pcie(function(), GEN4_X8)},
     {"pcie_link warn": "x8, but.*x16.*lspci -vv -s 0000:80:00.0", "pcie_capacity warn": "126 Gb/s.*200 Gb/s"}),
    ({**IB, **pcie(function(), GEN3_X16), **pcie(bridge(), GEN3_X16, GEN3_X16), **under(port(), rate="100 Gb/sec")},
     {"pcie_link note": "slot offers only 8 GT/s x16"}),
    ({**IB, **pcie(bridge(), GEN4_X8)}, {"pcie_capacity warn": "at the bridge 0000:00:01.0"}),
    ({**IB, **pcie(function(), ("Unknown", 0), ("Unknown", 255))}, {}),
    ({**IB, **under(function(), aer_dev_fatal="TOTAL_ERR_FATAL 2")}, {"pcie_errors warn": "2 fatal"}),
    ({**IB, "devices/system/cpu/cpu0/cpufreq/scaling_governor": "powersave"},
     {"cpu_governor note": "powersave.*timings stay right"}),
    ({**IB, **under(port(), counters__symbol_error=65535)}, {"stuck_counters note": "symbol_error at 65535"}),
    ({**IB, **under(port(), counters__link_downed=255)}, {"stuck_counters note": "255", "link_flaps warn": "255"}),
    ({**IB, **under(port(), hw_counters__packet_seq_err=255)}, {"counters note": r"loss \(packet_seq_err \+255"}),
    (roce(), {}),
    ({**roce(), "class/net/eth2/mtu": 1500}, {"mtu warn": "MTU 1500.*ip link set eth2 mtu 4200"}),
    ({**roce(), "class/net/eth2/operstate": "lowerlayerdown"}, {"netdev fail": "ip link set eth2 up"}),
    ({**roce(), **gid(7, EMPTY_GID)}, {"gids warn": "link-local.*ip addr add .* dev eth2"}),
    ({**roce(), **gid(4, EMPTY_GID), **gid(7, IPV4_GID, "IB/RoCE v1")}, {"gids warn": "none is RoCE v2"}),
    ({**roce(), **gid(4, EMPTY_GID), **gid(7, EMPTY_GID)}, {"gids fail": "empty"}),
    (BOND, {"bond note": "2 links.*only one.*-q 8"}),
    ({**BOND, "class/net/p1/bonding_slave/mii_status": "down", "class/net/bond0/bonding/mode": "active-backup 1"},
     {"bond warn": "p1, a member of bond0, is down"}),
]


def by_check(rows):
    return {row["check"]: row for row in rows}


def worse_than_unknown(rows):
    return [row for row in rows if row["status"] not in ("ok", "unknown")]


class SavedTrees(TestCase):
    def doctor(self, tree, options="--csv", ending="\n"):
        with tempfile.TemporaryDirectory() as folder:
            write(f"{folder}/sys", tree, ending)
            return uctool(f"doctor --sysfs {folder} {options}")

    def test_each_fault_is_found_and_nothing_else(self):
        for tree, expected in FAULTS:
            with self.subTest(expected):
                run = self.expect(self.doctor(tree), int(any(key.endswith("fail") for key in expected)))
                rows = worse_than_unknown(run.rows)
                self.assertCountEqual([f"{row['check']} {row['status']}" for row in rows], expected, str(run))
                for row in rows:
                    self.assertRegex(f"{row['found']} {row['advice']}", expected[f"{row['check']} {row['status']}"])
                    self.assertTrue(row["advice"])

    def test_a_healthy_host_gets_a_short_answer(self):
        nine = {name: text for number in range(9) for name, text in infiniband(number).items()}
        lines = self.expect(self.doctor(nine, ""), 0).out.splitlines()
        self.assertRegex(lines[0], r": no fault found; \d+ checks passed$")
        self.assertEqual([line.split() for line in lines[1:]], [["unknown", "access,", "memlock,", "mtu"]])
        self.assertIn("NUMA node 1, with CPUs 8-15", self.doctor(IB, "--all").out)

    def test_columns(self):
        run = self.doctor(roce())
        self.assertEqual(run.out.splitlines()[0], "host,device,port,check,status,found,advice,time")
        self.assertIn("7 = 198.18.0.1 (RoCE v2)", by_check(run.rows)["gids"]["found"])
        row = by_check(self.doctor(IB, "--json").rows)["rate"]
        self.assertEqual((row["device"], row["port"], row["status"], row["advice"]), ("mlx5_0", 1, "ok", None))

    def test_what_cannot_be_read_is_unknown(self):
        for text in (None, "", "N/A (no PMA)"):
            tree = {name: value if isinstance(value, Link) or name.endswith("/ibdev") else text
                    for name, value in IB.items()}
            tree.update(under(device(), fw_ver=None), **{"devices/system/cpu/cpu0/cpufreq/scaling_governor": None})
            for known in ({}, under(port(), state="4: ACTIVE", link_layer="InfiniBand")):
                run = self.expect(self.doctor({**tree, **known}), 0)
                self.assertEqual([row["check"] for row in run.rows if row["status"] != "unknown"],
                                 ["devices", "state"] if known else ["devices"], str(run))

    def test_line_ends_make_no_difference(self):
        def findings(ending):
            return [list(row.values())[1:-1] for row in self.doctor(BOND, ending=ending).rows]
        for ending in ("", "\r\n", " \n\n", "\n\0\0\0"):
            self.assertEqual(findings(ending), findings("\n"))

    def test_nothing_outside_the_tree_is_read(self):
        tree = {**IB, "../outside": "secret", **under(device(), fw_ver=Link("../outside"))}
        self.assertEqual(by_check(self.doctor(tree).rows)["firmware"]["status"], "unknown")
        with tempfile.TemporaryDirectory() as folder:
            write(folder, {**IB, **DOWN, **under(device(), fw_ver=None)})
            os.mkfifo(f"{folder}/{device()}/fw_ver")
            rows = by_check(uctool(f"doctor --sysfs {folder} --csv", model()).rows)
        self.assertEqual([rows[check]["status"] for check in ("state", "firmware", "memlock", "access")],
                         ["fail", "unknown", "unknown", "unknown"])

    def test_a_device_can_be_named(self):
        self.expect(self.doctor({**TWO, **DOWN}, "-d mlx5_0"), 1)
        run = self.expect(self.doctor({**TWO, **DOWN}, "-d mlx5_1:1 --csv"), 0)
        self.assertEqual({row["device"] for row in run.rows}, {"", "mlx5_1"})
        for name in ("mlx5_7", "mlx5_0:2"):
            self.assertIn(f"{name}: there is no such", self.expect(self.doctor(TWO, f"-d {name}"), 1).out)

    def test_prometheus_and_hostile_text(self):
        odd = 'x"} 1\n\x1b[2J\udcff'
        tree = {**IB, **under(port(), state="2: INIT"), f"class/infiniband/{odd}/fw_ver": "=1\x1b"}
        lines = self.expect(self.doctor(tree, "--format prometheus"), 1).out.splitlines()
        samples = [line for line in lines if not line.startswith("# ")]
        for line in samples:
            self.assertRegex(line, r'^uctool_doctor_\w+\{(\w+="([ !#-\[\]-~]|\\[\\"])*",?)+\} \d+$')
        self.assertEqual(len({line.rsplit(" ", 1)[0] for line in samples}), len(samples))
        self.assertTrue(any(line.endswith('device="mlx5_0",port="1",check="state"} 4') for line in samples))
        for options in ("--all", "--csv", "--json"):
            self.assertNotIn("\x1b", self.doctor(tree, options).out)

    def test_misuse(self):
        self.expect(uctool("doctor --sysfs /no/such/folder"), 2, "/no/such/folder", "No such file")
        self.expect(self.doctor({"other": 1}), 2, "not a copy of /sys")
        self.expect(self.doctor(IB, "127.0.0.1"), 2, "no HOST")
        self.expect(uctool("doctor -m 1024"), 2, "--mtu .*needs a HOST")


def on_model(script, switches=""):
    """A prefix for the software NIC that first runs `script` in the device's sysfs folder."""
    return [*model(switches), "bash", "-ec", f'cd "$SYSFS_PATH/class/infiniband/mlx5_0"; {script}; exec "$@"', "-"]


def core_of(cpu):
    return pathlib.Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()


FAR_NODE = "echo 3 >device/numa_node; echo 1000-1003 >device/local_cpulist"


class OnTheSoftwareNic(TestCase):
    def test_this_host(self):
        rows = by_check(uctool("doctor --csv", model()).rows)
        self.assertEqual({rows[check]["status"] for check in ("access", "state", "gids", "pkeys", "mtu")}, {"ok"})
        self.assertRegex(uctool("doctor", on_model(FAR_NODE)).out, r"(?s)warn .*none of which.*numactl -N 3")
        self.assertRegex(self.expect(uctool("doctor", model("--port-down")), 1).out, "fail .*link is down")

    def test_a_failed_run_gives_the_cause(self):
        run = uctool("put --json", on_model("echo '2: INIT' >ports/1/state", "--port-down"))
        self.expect(run, 3, "no active", "likely cause: at this host: mlx5_0:1: .*no subnet manager.*opensm")
        self.assertEqual(json.loads(run.out)["diagnosis"]["cause"]["check"], "state")

    def test_the_share_of_the_link_and_its_limit(self):
        small, large = self.passed(uctool("put -s 8,2K -n 2000 -t 1 --mode bw --json", model()))
        self.assertAlmostEqual(large["link_share"], large["bytes_per_s"] * 8 / 100e9)
        self.assertEqual((small["limit"], large["limit"]), ("size", "depth"))
        [row] = self.passed(uctool("put -s 2K -n 2000 -b --json", model()))
        self.assertAlmostEqual(row["link_share"], row["bytes_per_s"] * 8 / 200e9)
        run = self.expect(uctool("put -s 2K -n 2000 --mode bw", on_model(FAR_NODE)), 0,
                          r"\d+% of the link's rate: CPU \d+ at this host is far .* node 3")
        self.assertRegex(run.out, r"of link .*limit\n.* \d+% .*numa\n")
        self.assertNotIn("of link", uctool("put --tl shm -n 9", model()).out)

    def test_a_run_takes_a_core_near_the_device(self):
        allowed = sorted(os.sched_getaffinity(0))
        for cpu in {allowed[0], allowed[-1]}:
            mask = ",".join(f"{(1 << cpu) >> shift & 0xffffffff:08x}" for shift in range(cpu // 32 * 32, -1, -32))
            document = json.loads(uctool("put -n 9 --json", on_model(f"echo {mask} >device/local_cpus")).out)
            self.assertEqual(core_of(document["local"]["cpus"][0]), core_of(cpu))

    def test_placement_and_stuck_counters_are_recorded(self):
        script = f"{FAR_NODE}; mkdir ports/1/counters; echo 255 >ports/1/counters/link_downed"
        document = json.loads(uctool("put -n 9 --json", on_model(script)).out)
        self.assertEqual(document["placement"]["remote"]["numa_node"], 3)
        self.assertEqual(document["stuck_counters"], {"local": ["link_downed"], "remote": ["link_downed"]})
        self.assertEqual(document["counter_changes"], [])


class AgainstAServer(TestCase):
    def test_the_stages_pass_over_one_connection(self):
        with server("--once") as far:
            rows = self.expect(uctool(f"doctor {far.where} --tl tcp --csv"), 0).rows
            self.assertEqual(far.wait(60), 0)
        self.assertEqual([row["check"] for row in rows],
                         ["probe_control", "path", "probe_byte", "probe_mtu", "probe_load"])
        self.assertEqual({(row["host"], row["status"]) for row in rows[:4]}, {("127.0.0.1", "ok")})

    def test_no_server(self):
        with server() as far:
            pass
        run = self.expect(uctool(f"doctor {far.where} --json"), 3, "refused")
        self.assertEqual(by_check(run.rows)["probe_control"]["status"], "fail")
        self.assertIn("devices", by_check(run.rows))

    def test_the_end_at_fault_is_named(self):
        with server(prefix=model("--port-down")) as far:
            run = self.expect(uctool(f"doctor {far.where} --csv", model()), 1)
            self.expect(uctool(f"put {far.where}", model()), 3,
                        "likely cause: at 127.0.0.1: mlx5_0:1: the link is down")
        self.assertEqual([(row["host"], row["check"]) for row in run.rows
                          if row["status"] == "fail" and row["check"] != "memlock"],
                         [("127.0.0.1", "state"), ("127.0.0.1", "path")])

    def test_a_device_that_gets_wrong_what_it_offers(self):
        for fault, what in (("masked-atomic:1", "masked atomics"), ("atomic-reply:1", "standard atomics"),
                            ("drop:1", "writes, reads, sends"), ("flip:1", "writes, reads, sends")):
            run = self.expect(uctool("doctor --csv", model(f"--fault {fault}")), 1)
            self.assertRegex("{status} {found}".format(**by_check(run.rows)["loopback"]), f"^fail .*its own {what}")
        # It is no fault to lack them.
        for switches in ("", "--fault no-masked-atomic", "--fault no-masked-atomic --no-devx"):
            self.assertEqual(by_check(uctool("doctor --csv", model(switches)).rows)["loopback"]["status"], "ok")
            self.expect(uctool("test --tl rc_mlx5 --filter masked_atomics", model(switches)), 0)

    def test_through_ssh(self):
        stand_in = """--ssh-command "sh -c 'exec sh -c \\"$1\\"'" """
        run = uctool(f"doctor localhost {stand_in} --csv", model())
        rows = by_check(row for row in run.rows if row["host"] == "localhost")
        self.assertEqual({rows[check]["status"] for check in ("state", "ends", "probe_byte", "probe_mtu")}, {"ok"}, run)
        self.assertRegex(rows["probe_load"]["found"], r"\d+% of the link's rate")
        run = self.expect(uctool(f"doctor localhost {stand_in} --csv", model("--fault flip:4:100")), 1)
        self.assertRegex(by_check(run.rows)["probe_load"]["found"], "under load .*(expected|damaged)")


if __name__ == "__main__":
    main()
