"""Two hosts in network namespaces of a test's own, joined by a veth pair."""

import contextlib
import subprocess

from harness import TestCase


class Host:
    """A network namespace with a host name of its own. It lasts as long as its `cat` has input."""

    def __init__(self, stack, name):
        start = f"hostname {name} && ip link set lo up && echo ready && exec cat"
        self.holder = stack.enter_context(subprocess.Popen(["unshare", "-n", "-u", "sh", "-c", start], text=True,
                                                           stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert self.holder.stdout.readline() == "ready\n", "no network namespace could be made"
        self.prefix = ["nsenter", "-t", str(self.holder.pid), "-n", "-u"]

    def shell(self, script):
        return subprocess.run([*self.prefix, "sh", "-ec", script], check=True, stdout=subprocess.PIPE,
                              text=True).stdout

    def segments(self):
        names, values = [line.split() for line in self.shell("grep ^Tcp: /proc/net/snmp").splitlines()]
        return int(values[names.index("OutSegs")])

    def filter(self, rule):
        self.shell(f"nft 'table inet f {{ chain c {{ type filter hook output priority 0; {rule}; }}; }}'")

    def alter(self, longer_than, offset):
        """Overwrites four bytes of every TCP payload above a length, and keeps the checksum right."""
        self.filter(f"meta l4proto tcp meta length gt {longer_than} @ih,{8 * offset},32 set 0x5a5a5a5a")


class NamespaceCase(TestCase):
    def setUp(self):
        self.stack = contextlib.ExitStack()
        self.addCleanup(self.stack.close)
        self.near = Host(self.stack, "near")

    def add_far_host(self):
        far = Host(self.stack, "far")
        self.near.shell(f"ip link add eth1 type veth peer name eth2 netns {far.holder.pid}")
        for number, host in ((1, self.near), (2, far)):
            host.shell(f"ip link set eth{number} addrgenmode none up\n"
                       f"ip address add 198.18.0.{number}/24 dev eth{number}\n"
                       f"ip address add fe80::{number}/64 dev eth{number} nodad")
        return far
