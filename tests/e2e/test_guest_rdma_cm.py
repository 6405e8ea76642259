"""-R on the kernel's own connection manager, over Soft-RoCE."""

from harness import GUEST_B, TestCase, in_guests, main

# Prints the most connections that the kernel listed while a run was going on.
WATCH = ("uctool put -R -q 3 -s 8 --mode bw -D 3s >/dev/null & run=$!; most=0; while kill -0 $run 2>/dev/null; do "
         "n=$(rdma resource show cm_id | grep -c 'state CONNECT'); ((n > most)) && most=$n; sleep 0.3; done; "
         "echo $most; wait $run")
# RoCE (UDP, protocol 17) goes nowhere, while the control connection lives.
CUT = "ip route add default via 198.18.0.9 dev eth0 onlink table 7 && ip rule add ipproto 17 table 7"


class RdmaCm(TestCase):
    def test_alone_and_between_two_guests(self):
        good = ["uctool mix -R -n 100 --csv",
                f"uctool mix {GUEST_B} -R -n 100 -q 8 --json",
                f"uctool am {GUEST_B} -R -s 8 -n 100 -q 2 --tclass 8 --csv"]
        others = [WATCH, "uctool put -R -m 512", "uctool get --tl rc_verbs --set ib.tx_inline_resp=32",
                  f"{CUT} && uctool put {GUEST_B} -R -s 8 --timeout 60s"]
        *runs, watched, mtu, inline, cut = in_guests(good + others, far_setup="")
        for run in runs:
            self.passed(run, "rc_verbs")
        self.assertIn('"rdma_cm.connections": 8', runs[1].out)
        self.assertEqual(self.expect(watched, 0).out.strip(), "6", "three connections, with both ends here")
        self.expect(mtu, 2, "--mtu does not apply")
        self.expect(inline, 3, "needs an mlx5 device")
        self.assertIn(cut.status, (3, 4), str(cut))
        self.assertIn("rdma_cm could not connect", cut.err)


if __name__ == "__main__":
    main()
