"""On a veth pair shaped to 100 Mb/s, which the control connection shares, every figure and verdict is true."""

import json
import random
import re
import time

from harness import main, rounds, server, started, uctool
from namespaces import NamespaceCase
from stops import finish

BYTES_PER_S = 100e6 / 8
BURST = 32 << 10


class ShapedLink(NamespaceCase):
    def setUp(self):
        super().setUp()
        self.far = self.add_far_host()
        for number, host in ((1, self.near), (2, self.far)):
            host.shell(f"tc qdisc add dev eth{number} root tbf rate 100mbit burst {BURST} latency 50ms")
        self.server = self.stack.enter_context(server(address="198.18.0.2", prefix=self.far.prefix))

    def command(self, arguments):
        return f"{arguments} {self.server.where} --json"

    def over(self, arguments):
        return uctool(self.command(arguments), self.near.prefix)

    def test_everything_is_checked_by_default(self):
        for command in ("put", "get", "am", "atomic", "put -s 1M -b", "get -s 4K -q 3", "am -s 4K --threads 2"):
            rows = self.passed(self.over(command))
            self.assertEqual([row["checked_share"] for row in rows], [1] * len(rows), command)

    def test_one_altered_byte_at_any_moment(self):
        dice = random.Random(1)
        data = f"tcp sport != {self.server.port} tcp dport != {self.server.port} meta length gt 59"
        for op in ("put", "get", "am"):
            sender = self.far if op == "get" else self.near
            for _ in rounds(2, 100):
                while True:
                    with started(self.command(op), self.near.prefix) as near:
                        out = near.stdout.readline()
                        time.sleep(dice.uniform(0, 0.7))
                        offset = dice.choice((dice.randrange(8), dice.randrange(1400)))
                        byte = f"@ih,{8 * offset},8"
                        sender.filter(f"{data} {byte} != 0x5a numgen inc mod 1000000000 0 counter {byte} set 0x5a")
                        run = finish(near, op, out)
                    altered = "packets 1 " in sender.shell("nft list table inet f; nft delete table inet f")
                    if altered:
                        break
                self.expect(run, 1, "wrong data|damaged")

    def test_an_altered_byte_on_the_control_connection(self):
        with started(self.command("mix -D 20s"), self.near.prefix) as near:
            out = near.stdout.readline()
            self.near.filter(f"tcp dport {self.server.port} @ih,160,32 set 0x5a5a5a5a")
            self.expect(finish(near, "mix", out), 1, "wrong data on the control connection")

    def test_no_total_is_above_the_rate(self):
        dice = random.Random(2)
        commands = ["memheap --op get -s 64K -n 128 --heap-size 262144 --threads 4"]
        for _ in rounds(6, 200):
            size = dice.choice((1000, 4096, 65536, 200000))
            command = dice.choice(("put --mode bw", "get --mode bw", "am --mode bw", "mix --ops put", "mix --ops get",
                                   f"memheap --heap-size {dice.choice((2, 9)) * size}",
                                   f"memheap --op get --heap-size {3 * size}"))
            length = dice.choice((f"-n {4 + dice.randrange(2000000) // size}", "-D 100ms"))
            commands.append(f"{command} -s {size} {length} --threads {dice.randint(1, 4)} -q {dice.randint(1, 3)} "
                            + dice.choice(("", "-b")))
        for command in commands:
            row = self.passed(self.over(command))[-1]
            ways = 2 if row["bidirectional"] else 1
            # The shaper's bucket may be full at the start, and so at each of memheap's sweeps.
            heap = re.search(r"--heap-size (\d+)", command)
            sweeps = row["bytes"] // (int(heap[1]) * row["threads"] * ways) + 1 if heap else 1
            self.assertLessEqual(row["bytes"], ways * (row["seconds"] * BYTES_PER_S + sweeps * BURST), (command, row))

    def test_intervals_count_what_has_arrived(self):
        for command in ("put -s 64K --mode bw", "get -s 64K --mode bw", "am -s 1K --mode bw -q 2",
                        "put -s 4K --mode bw --threads 2 --verify off", "mix --ops put,am", "memheap --op get -s 64K"):
            *intervals, whole = self.expect(self.over(f"{command} -n 400 --interval 250ms" if "memheap" in command else
                                                      f"{command} -D 1s --interval 250ms --min-bw 30Mb/s"), 0).rows
            intervals = [row for row in intervals if row["interval"]]
            self.assertEqual(sum(row["bytes"] for row in intervals), whole["bytes"])
            for row in intervals:
                self.assertLessEqual(row["bytes"], row["seconds"] * BYTES_PER_S + (600 << 10), (command, intervals))
                self.assertTrue(row["bytes"] or row["seconds"] < 0.1, (command, intervals))

    def test_the_link_goes_down(self):
        commands = ["put -s 64K --mode bw", "get -s 8 --mode lat", "am -s 8 --mode lat", "atomic --mode bw -q 2",
                    "am -s 4K --mode bw -b --threads 2 --verify off", "mix", "memheap -s 1K --heap-size 64K"]
        running = [self.stack.enter_context(started(self.command(f"{command} -D 5s"), self.near.prefix))
                   for command in commands]
        outs = [near.stdout.readline() for near in running]
        time.sleep(2)
        self.near.shell("ip link set eth1 down; sleep 2; ip link set eth1 up")
        for command, near, out in zip(commands, running, outs):
            row = self.expect(finish(near, command, out), 5, "the traffic stalled for").rows[-1]
            self.assertEqual(row["status"], "unstable")
            self.assertGreater(row["longest_stall_ns"], 1.5e9)

    def test_loss(self):
        command = "put -s 4K --mode bw -t 1 -D 300ms --verify all --set tcp.coalesce=n"
        self.far.shell("nft 'table inet f { chain c { type filter hook input priority 0; "
                       "meta length gt 1000 numgen inc mod 20 0 drop; }; }'")
        run = self.expect(self.over(f"{command} --max-loss 0.1% --interval 100ms"), 5,
                          "lost, which is above --max-loss")
        *intervals, whole = run.rows
        self.assertEqual(whole["status"], "unstable")
        self.assertTrue(0.001 < whole["loss_share"] < 0.5, whole)
        self.assertRegex(intervals[1]["counter_changes"], r"here: packet loss \(tcp.retransmissions")
        self.assertTrue(json.loads(run.out)["counter_changes"])
        self.passed(self.over(f"{command} --max-loss 60%"))


if __name__ == "__main__":
    main(needs_root=True)
