"""Faults from public bug reports, set up between two Soft-RoCE guests: each must be given its cause."""

import json
import re

from harness import GUEST_A, GUEST_B, TestCase, in_guests, main

PATIENT = "--timeout 30s"
PUT, DOCTOR = f"uctool put {GUEST_B} -n 20 {PATIENT}", f"uctool doctor {GUEST_B} {PATIENT} --csv"
LINK_LOCAL_B = "fe80::5054:ff:fe00:2%eth0"
PLAIN_USER = "setpriv --reuid 65534 --regid 65534 --clear-groups /run/uctool"

# Packets that a filter sends to 1:4 are dropped, as are 1% of those sent to 1:5 and 10% of those to 1:6.
SETUP = """ip link set eth0 mtu 9000; cp "$(command -v uctool)" /run/
tc qdisc add dev eth0 root handle 1: prio bands 6
tc qdisc add dev eth0 parent 1:4 netem loss 100%; tc qdisc add dev eth0 parent 1:5 netem loss 1%
tc qdisc add dev eth0 parent 1:6 netem loss 10%
"""
ROCE4, ROCE6 = "ip u32 match ip dport 4791 0xffff", "ipv6 u32 match ip6 dport 4791 0xffff"
LARGE = [f"ip u32 match u16 {bit} {bit} at 2" for bit in ("0x0800", "0x1000", "0x2000", "0x4000", "0x8000")]
FAR_SETUP = SETUP + f"""tc filter add dev eth0 parent 1: protocol {ROCE4} match ip tos 104 0xfc flowid 1:4
(ulimit -l 2048; {PLAIN_USER} serve -p 2000) &
uctool serve -p 2001 2>server.log &"""


def filtered(matches, command, to="1:4"):
    filters = "".join(f"tc filter add dev eth0 parent 1: protocol {match} flowid {to}; " for match in matches)
    return f"{filters}{command}; status=$?; tc filter del dev eth0 parent 1:; exit $status"


def hiding(folder, command):
    return f"unshare -m sh -c 'mount -t tmpfs none {folder}; {command}'"


CASES = {
    "healthy": DOCTOR,
    "memlock_here": f"ulimit -l 8192; {PLAIN_USER} put {GUEST_B} {PATIENT} -s 6M -n 1",
    "memlock_there": f"{PUT} -p 2000",
    "memlock_doctor": f"ulimit -l 8192; {PLAIN_USER} doctor --csv",
    "no_provider": hiding("/etc/libibverbs.d", PUT),
    "no_node": hiding("/dev/infiniband", "uctool doctor --csv"),
    "no_right": f"chmod 600 /dev/infiniband/uverbs0; {PLAIN_USER} doctor --csv; chmod 666 /dev/infiniband/uverbs0",
    "cgroup": ("mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup; echo +rdma +cpu >cgroup.subtree_control; "
               "mkdir job; echo rxe0 hca_handle=0 >job/rdma.max; echo 150000 >job/cpu.max; "
               "echo $$ >job/cgroup.procs; uctool doctor --csv"),
    "empty_gid": f"{PUT} -x 7",
    "roce_dropped": filtered([ROCE4, ROCE6], f"busybox ping -c 1 -W 20 {GUEST_B} >&2 && {PUT} -p 2001 --json"),
    "server_log": "for i in $(seq 60); do grep diagnosis server.log && break; sleep 0.5; done",
    "one_gid_dropped": filtered([ROCE4], DOCTOR),
    "one_address_dropped": filtered([f"{ROCE4} match ip src {GUEST_A}"], f"ip addr add 198.18.0.11/24 dev eth0; {PUT}; "
                                    f"{PUT} -s 8 -x 2,1; ip addr del 198.18.0.11/24 dev eth0"),
    "large_dropped": filtered(LARGE, f"{PUT} --mode bw"),
    "large_dropped_tcp": filtered(LARGE, f"uctool doctor {GUEST_B} --tl tcp --timeout 15s --csv"),
    "cut_while_running": filtered([], f"{PUT} -s 8,64K -n 300 --mode bw --csv | {{ read -r; read -r; "
                                      f"tc filter add dev eth0 parent 1: protocol {ROCE4} flowid 1:4; cat; }}"),
    "loss": filtered([ROCE4], f"{PUT} -s 64K -n 60 -t 8 --mode bw --json", to="1:5"),
    "loss_atomics": filtered([ROCE4], " && ".join(f"uctool atomic {GUEST_B} {PATIENT} --op {op} --mode bw -n 300 "
                                                  "-t 8 --max-stall 1m" for op in ("fadd", "add", "or")), to="1:5"),
    "loss_tcp": filtered(["ip u32 match ip protocol 6 0xff"], f"{PUT} --tl tcp -s 8 -n 60 --mode lat --json", to="1:6"),
    "class_dropped_back": f"{PUT} --tclass 104",
    "class_dropped_out": filtered([f"{ROCE4} match ip tos 96 0xfc"], f"{PUT} --tclass 96"),
    "small_mtu": f"ip link set eth0 mtu 1500; {DOCTOR}; ip link set eth0 mtu 9000",
    "wrong_route": (f"ip link add v0 type veth peer name v1; ip link set v1 up; ip link set v0 up; "
                    f"ip addr add 198.18.0.9/24 dev v0; ip route add {GUEST_B} dev v0; "
                    f"uctool doctor {LINK_LOCAL_B} {PATIENT} --csv; ip link del v0"),
    # From here on, this guest has only IPv6.
    "families_forced": ("ip -4 addr flush dev eth0; sleep 1; ip addr add 2001:db8::1/64 dev eth0 nodad; sleep 1; "
                        f"uctool put {LINK_LOCAL_B} {PATIENT} -x 1"),
    "families_chosen": f"uctool put {LINK_LOCAL_B} {PATIENT} -n 20",
}


class BetweenGuests(TestCase):
    @classmethod
    def setUpClass(cls):
        cls.runs = dict(zip(CASES, in_guests(CASES.values(), setup=SETUP, far_setup=FAR_SETUP)))

    def finding(self, case, check, status, pattern="."):
        run = self.runs[case]
        texts = [f"{row['found']} -> {row['advice']}" for row in run.rows
                 if (row["check"], row["status"]) == (check, status)]
        self.assertTrue(texts, f"no {check} {status}: {run}")
        self.assertRegex(texts[0], pattern, str(run))

    def test_a_healthy_pair(self):
        run = self.expect(self.runs["healthy"], 0)
        self.assertEqual([row for row in run.rows if row["status"] == "warn" and row["check"] != "probe_load"], [])
        for check in ("access", "memlock", "mtu", "route", "arp", "ends", "probe_byte", "probe_mtu"):
            self.finding("healthy", check, "ok")
        self.assertEqual([row["host"] for row in run.rows if row["check"] == "route"], ["guest1", GUEST_B])

    def test_locked_memory(self):
        needed = r"registering (\d+) bytes.*needs (\d+) bytes locked in all"
        run = self.expect(self.runs["memlock_here"], 3, needed, "cause: at this host: .*8388608 bytes.*ulimit -l",
                          f"note: at {GUEST_B}: locked memory is unlimited")
        last, in_all = map(int, re.search(needed, run.err).groups())
        self.assertTrue(last < 8388608 < in_all, str(run))
        self.expect(self.runs["memlock_there"], 3, needed, f"cause: at {GUEST_B}: .*2097152 bytes.*ulimit -l",
                    "note: at this host: locked memory is unlimited")
        self.finding("memlock_doctor", "memlock", "fail", "8388608 bytes.*ulimit -l")

    def test_a_device_that_does_not_open(self):
        self.expect(self.runs["no_provider"], 3, "cause: at this host: rxe0: .*no provider.*ibverbs-providers")
        self.finding("no_node", "access", "fail", "/dev/infiniband/uverbs0 is missing")
        self.finding("cgroup", "cgroup", "fail", "0 hca_handles.*job/rdma.max")
        self.finding("cgroup", "cpu_quota", "note", "1.5 CPUs")
        self.finding("no_right", "access", "fail", "this user may not open")

    def test_gids(self):
        self.expect(self.runs["empty_gid"], 3, r"index 7: here .*1 = 198.18.0.1 \(RoCE v2\)", "leave out -x")
        self.expect(self.runs["families_forced"], 3, f"family at index 1: .*2001:db8::1.*{GUEST_B}")
        self.assertRegex(self.expect(self.runs["families_chosen"], 0).out, "GID 0 fe80:.* to GID 0 fe80:")
        self.finding("one_gid_dropped", "probe_byte", "fail", "not one byte.*GID 0 fe80:.* works: use -x 0$")
        run = self.expect(self.runs["one_address_dropped"], 0, "likely cause: .*198.18.0.11 .* works: use -x 2,1")
        self.assertRegex(run.out, r"(?s)GID 2 198.18.0.11 .* pass")

    def test_roce_is_dropped_while_ping_works(self):
        run = self.expect(self.runs["roce_dropped"], 4, "1 packets received", "status 12",
                          "likely cause: the control connection works, but not one byte.*UDP port 4791")
        self.assertEqual(json.loads(run.out)["diagnosis"]["cause"]["check"], "probe_byte")
        self.assertIn("UDP port 4791", self.runs["server_log"].out)

    def test_a_path_that_is_lost_is_told_from_one_that_never_worked(self):
        self.assertIn("likely cause: the path was lost during the run", self.runs["cut_while_running"].err)

    def test_large_packets_are_dropped(self):
        self.expect(self.runs["large_dropped"], 4, "likely cause: .*real MTU is 1024, and the ends' is 4096.*-m 1024")
        self.finding("large_dropped_tcp", "probe_mtu", "fail", "drops large packets")

    def test_checking_atomics_survives_loss(self):
        self.expect(self.runs["loss_atomics"], 0)

    def test_loss(self):
        run = self.expect(self.runs["loss"], 0, f"here: packet loss .*at {GUEST_B}: packet loss")
        [row] = self.passed(run)
        self.assertEqual(row["limit"], "loss")
        self.assertIn("out_of_seq_request +", row["counter_changes"])
        self.assertEqual({change["end"] for change in json.loads(run.out)["counter_changes"]}, {"local", "remote"})
        [row] = self.passed(self.expect(self.runs["loss_tcp"], 0, r"packet loss \(tcp.retransmissions \+\d"))
        self.assertGreater(row["retransmissions"], 0)

    def test_the_traffic_class_is_set_both_ways(self):
        for case, dscp in (("class_dropped_back", 26), ("class_dropped_out", 24)):
            self.expect(self.runs[case], 4, f"DSCP {dscp}.*works without --tclass")

    def test_mtus_that_differ(self):
        self.finding("small_mtu", "mtu", "warn", "MTU 1500.*mtu 4200")
        self.finding("small_mtu", "ends_mtu", "warn", "1024 here, 4096 there")
        self.finding("small_mtu", "probe_mtu", "ok")

    def test_two_interfaces_in_one_subnet(self):
        self.finding("wrong_route", "route", "warn", "leaves by v0, but GID 1 is on eth0")
        self.finding("wrong_route", "arp", "warn", "eth0 shares a subnet with v0.*arp_ignore=1")


if __name__ == "__main__":
    main()
