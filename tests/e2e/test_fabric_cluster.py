"""`fabric` on hosts in namespaces: each planted fault is blamed alone, however the job is started."""

import json
import time

from cluster import Cluster, isolate
from harness import TestCase, main, started, uctool
from stops import finish

RATE = "100mbit"
SHORT = "-d data -n 32 -s 16K --warmup 0 --timeout 2s --json"
cluster = None


def setUpModule():
    global cluster
    cluster = Cluster(4)
    for name in cluster.names:
        cluster.set_rate(name, RATE)  # So that the links set the pace, as in a fabric, and not the CPUs.
    cluster.start_servers()


def tearDownModule():
    cluster.close()


def blamed(run):
    return [(s["host"], s["kind"], s["scope"], s["peer"]) for s in json.loads(run.out)["suspects"]]


class Faults:
    """Subclasses say how the job starts."""

    prefix, hosts = (), ""

    def fabric(self, status, arguments=""):
        return self.expect(uctool(f"fabric {self.hosts} {SHORT} {arguments}", self.prefix, timeout=400), status)

    def test_a_healthy_fabric_has_no_suspects(self):
        run = self.fabric(0)
        self.assertEqual(blamed(run), [])
        first = [row for row in run.rows if not row["retest"]]
        self.assertCountEqual([(row["source"], row["peer"]) for row in first],
                              [(a, b) for a in cluster.names for b in cluster.names if a != b])
        for row in first:
            self.assertEqual((row["status"], row["tl"], row["device"]), ("pass", "tcp", "data"))
            self.assertTrue(row["verified_bytes"] and row["bytes_per_s"] and row["lat_p50_ns"], row)

    def test_a_slowed_host(self):
        cluster.set_rate("n3", "20mbit")
        self.addCleanup(cluster.set_rate, "n3", RATE)
        run = self.fabric(5)
        self.assertEqual(blamed(run), [("n3", "slow", "receive", None)], run)
        self.assertTrue([row for row in run.rows if row["retest"] and row["status"] == "slow"])

    def test_a_cut_off_host(self):
        with cluster.cut_off("n2"):
            run = self.fabric(5)
        self.assertEqual(blamed(run), [("n2", "error", "host", None)], run)
        self.assertEqual(len({(row["source"], row["peer"]) for row in run.rows if row["status"] == "pass"}), 6)

    def test_one_bad_pair(self):
        with cluster.cut_between("n1", "n3"):
            run = self.fabric(5)
        self.assertEqual(blamed(run), [("n1", "error", "pair", "n3")], run)

    def test_a_host_that_corrupts_data(self):
        with cluster.corrupting("n4"):
            run = self.fabric(1)
        self.assertEqual(blamed(run), [("n4", "corrupt", "send", None)], run)


class UnderMpirun(Faults, TestCase):
    def setUp(self):
        self.prefix = cluster.mpirun()

    def test_further_ranks_of_a_host_stay_out(self):
        self.prefix = cluster.mpirun(ranks_each=2)
        run = self.fabric(0, "--pattern quick --partners 1")
        self.assertEqual([host["name"] for host in json.loads(run.out)["hosts"]], cluster.names)

    def test_a_rank_that_never_reports(self):
        self.prefix += ["sh", "-c", '[ "$(hostname)" = n3 ] && exec sleep 60; exec "$@"', "sh"]
        self.assertEqual(blamed(self.fabric(5)), [("n3", "dead", "host", None)])


class UnderSlurm(Faults, TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = cluster.start_slurm()


class AgainstServers(Faults, TestCase):
    hosts = "--hosts 'n[1-4]'"

    def test_a_host_that_cannot_be_reached_at_all(self):
        with cluster.cut_off("n1", "control"):
            run = self.fabric(5)
        self.assertEqual(blamed(run), [("n1", "dead", "host", None)], run)
        self.assertEqual([(row["source"], row["peer"]) for row in run.rows if row["status"] == "error"], [("n1", None)])

    def test_each_rail_is_judged_by_itself(self):
        with cluster.corrupting("n2"):
            found = json.loads(self.fabric(1, "-d all --tolerance 100% --lat-tolerance 100000%").out)
        self.assertEqual([(rail["rail"], rail["measured"]) for rail in found["rails"]], [("data", 12), ("control", 12)])
        self.assertEqual([(s["host"], s["rail"]) for s in found["suspects"]], [("n2", "data")])

    def test_an_incast_shares_one_link(self):
        run = self.fabric(5, "--pattern incast -n 80 --min-bw 60Mb/s")
        self.assertIn(("(fabric)", "slow", "fabric", None), blamed(run), run)
        self.assertIn("under load, but not alone", run.err)

    def test_the_coordinator_may_be_one_of_the_hosts(self):
        self.prefix, self.hosts = cluster.on("n1"), "--hosts localhost,n2"
        self.assertEqual({row["peer"] for row in self.fabric(0).rows}, {"localhost", "n2"})

    def test_ssh(self):
        self.hosts = f"--hosts 'n[1-5]' --ssh-command {cluster.ssh}"
        with cluster.corrupting("n4"):
            run = self.fabric(1)
        self.assertEqual(blamed(run), [("n5", "dead", "host", None), ("n4", "corrupt", "send", None)], run)


class Truth(TestCase):
    def test_no_total_is_above_the_link(self):
        for length in ("-n 50", "-n 3 --warmup 0", "-D 100ms"):
            run = uctool(f"fabric --hosts n[1-4] -d data --pattern incast --mode bw --tolerance 100% {length} --json")
            total = json.loads(self.expect(run, 0).out)["rails"][0]["total_bytes_per_s"]
            self.assertTrue(0 < total <= 100e6 / 8 * (1.06 if "-n 3" in length else 1), (length, total))

    def test_a_link_that_goes_down_for_a_while_is_never_cleared(self):
        arguments = "fabric --hosts n[1-2] -d data --mode bw -D 1500ms --json"
        with started(arguments) as near:
            out = near.stdout.readline()
            time.sleep(0.5)
            with cluster.cut_off("n2"):
                time.sleep(1.2)
            run = self.expect(finish(near, arguments, out), 5, "unstable towards n.*the traffic stalled")
        self.assertEqual([kind for _, kind, _, _ in blamed(run)], ["unstable"])
        self.assertEqual(list(run.rows[0])[-4:], ["rail", "checked_share", "loss_share", "time"])


if __name__ == "__main__":
    isolate()
    main(needs_root=True)
