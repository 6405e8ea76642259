"""The tcp transport in network namespaces: two hosts, counted packets, and bytes altered in flight."""

from harness import main, server, uctool
from namespaces import NamespaceCase


class Namespaces(NamespaceCase):
    def test_is_the_default_between_hosts(self):
        with server(address="198.18.0.2", prefix=self.add_far_host().prefix) as far:
            for options in ("", "-d eth1 --peer-device eth2"):
                self.passed(uctool(f"mix {far.where} -n 500 {options} --csv", self.near.prefix), "tcp")

    def test_link_local_addresses(self):
        with server(address="::", prefix=self.add_far_host().prefix) as far:
            self.passed(uctool(f"mix fe80::2%eth1 -p {far.port} -n 500 --csv", self.near.prefix), "tcp")

    def test_a_device_carries_the_data_and_loopback_the_control(self):
        self.add_far_host()
        self.passed(uctool("put -d eth1 -s 8 -n 100 --csv", self.near.prefix), "tcp")
        self.near.shell("ip address flush dev eth1")
        self.expect(uctool("put -d eth1", self.near.prefix), 3, "eth1 has no IP address")

    def test_coalescing_decides_the_number_of_packets(self):
        def segments(op, coalesce):
            before = self.near.segments()
            self.expect(uctool(f"{op} --tl tcp -s 8 -n 5000 --mode bw --warmup 0 --verify off "
                               f"--set tcp.coalesce={coalesce}", self.near.prefix), 0)
            return self.near.segments() - before

        for op, packets in (("put", 5000), ("am", 5000), ("get", 10000)):
            with self.subTest(op):
                self.assertLess(segments(op, "y"), 500)
                self.assertGreaterEqual(segments(op, "n"), packets)

    def test_a_filtered_data_port_ends_the_run(self):
        self.near.filter("meta l4proto tcp drop")
        self.expect(uctool("put --tl tcp --timeout 2s", self.near.prefix), 4, "no progress for 2 s")

    def run_altered(self, op):
        # Each operation is one packet. A local run's control channel does not use the network.
        return uctool(f"{op} --tl tcp -s 4000 -n 20 --mode bw --verify all --set tcp.coalesce=n", self.near.prefix)

    def test_altered_payloads_are_caught(self):
        self.near.alter(longer_than=1000, offset=200)
        for op in ("put", "get", "am"):
            with self.subTest(op):
                self.expect(self.run_altered(op), 1, "wrong data", r"offset 1[79]\d")

    def test_altered_headers_are_named(self):
        self.near.alter(longer_than=1000, offset=0)
        for op in ("put", "get", "am"):
            with self.subTest(op):
                self.expect(self.run_altered(op), 1, "tcp frame arrived with a damaged header")


if __name__ == "__main__":
    main(needs_root=True)
