"""The page of `uctool report`, as Chromium shows it."""

import contextlib
import json
import os
import subprocess

from browser import browser
from harness import ENV, UCTOOL, main
from results import SAMPLES, ReportCase, all_pairs, as_csv, as_json, flow, host, sample

PUT = sample("put.json")
HOSTILE = ("\"'></title></svg></style><img src=absent.png onerror=document.title=1>"
           "<script>document.title=1</script>&lt;{}")
ELEMENTS = set("html head meta style title body header h1 h2 h3 nav a main footer sup section div p strong b i span ul "
               "li dl dt dd table thead tbody tr th td details summary figure figcaption svg g path text circle "
               "rect".split())
CENTRE = "(b => [b.x + b.width / 2, b.y + b.height / 2])(e.getBoundingClientRect())"
CELLS = "[e.textContent, e.getAttribute('class')]"
USUAL, VERY_POOR, ERROR, CORRUPT = "s1", "s5", "s6", "s7"


class PageCase(ReportCase):
    @classmethod
    def setUpClass(cls):
        stack = contextlib.ExitStack()
        cls.addClassCleanup(stack.close)
        cls.tab = stack.enter_context(browser())

    def show(self, *arguments, status=0):
        """Opens the page, and asserts that it fetched nothing and that the browser objected to nothing."""
        self.expect(self.report(*arguments, "-o", self.folder / "page.html"), status)
        return self.look()

    def look(self, width=1280):
        page = self.folder / "page.html"
        self.tab.open(page, width)
        self.assertLessEqual(set(self.tab.each("*", "e.localName")), ELEMENTS)
        requests = [event["request"]["url"] for event in self.tab.reported("Network.requestWillBeSent")]
        self.assertEqual((requests, self.tab.reported("Log.entryAdded")), ([page.resolve().as_uri()], []))
        self.assertLessEqual(self.tab.evaluate("document.documentElement.scrollWidth"), width)
        return self.tab

    def verdict(self):
        return self.tab.each("#verdict", "e.className + ': ' + e.firstChild.textContent")[0]


class Page(PageCase):
    def test_every_sample_together_on_wide_and_narrow_screens(self):
        tab = self.show(*sorted(SAMPLES.iterdir()))
        links = tab.each("[href], [src]", "e.getAttribute('href')")
        self.assertEqual(links, tab.each("section", "'#' + e.id"))
        self.assertEqual(" ".join(links), "#failures #fabric #sizes #intervals #operations #registration #scenarios "
                                          "#checks #files")
        self.look(width=400)

    def test_points_lie_where_the_axes_say(self):
        rows = [{**row, "bytes_per_s": bits / 8, "lat_p50_ns": 1000, "lat_p99_ns": 10000, "lat_p999_ns": 100000}
                for row, bits in zip(PUT, (100e9, 200e9, 300e9, 400e9))]
        halved = [{**row, "bytes_per_s": 12.5e9} for row in rows]
        tab = self.show(self.write("a.json", as_json(rows)), self.write("b.csv", as_csv(halved)))
        self.assertEqual(tab.each(".legend li"), ["a.json: put, shm", "b.csv: put, shm"])
        self.assertEqual(len(set(tab.each(".line path", "getComputedStyle(e).stroke"))), 2)
        for title, line, heights in (("Bandwidth", "c0", ["100 Gb/s", "200 Gb/s", "300 Gb/s", "400 Gb/s"]),
                                     ("Bandwidth", "c1", ["100 Gb/s"] * 4), ("Median latency", "c0", ["1 us"] * 4),
                                     ("99th percentile", "c0", ["10 us"] * 4),
                                     ("99.9th percentile", "c0", ["100 us"] * 4)):
            plot = f"svg[aria-label='{title}']"
            ticks = dict(tab.each(f"{plot} > text", f"[e.textContent, {CENTRE}]"))
            points = tab.each(f"{plot} .{line} circle", CENTRE)
            self.assertEqual(len(points), 4)
            self.assertAlmostEqual(points[0][0], ticks["8"][0], delta=1)
            self.assertAlmostEqual((points[3][0] - points[0][0]) / (points[1][0] - points[0][0]), 17 / 7, 1)
            for (_, y), height in zip(points, heights):
                self.assertAlmostEqual(y, ticks[height][1], delta=2, msg=f"{title} at {height}")
        self.assertEqual(self.verdict(), "verdict good: Nothing failed")

    def test_failures_are_on_the_first_screen_and_in_the_plots(self):
        for status in ("corrupt", "error", "interrupted"):
            rows = PUT[:3] + [{**PUT[3], "status": status}]
            tab = self.show(self.write("a.json", as_json(rows, error={"message": "the cause"})))
            self.assertEqual(self.verdict(), "verdict bad: 1 run did not finish · 1 row failed")
            self.assertRegex(tab.each("#failures")[0], f"(?s)the cause.*{status}.*size 1M")
            self.assertLess(tab.each("#failures tr.bad", CENTRE)[0][1], 600)
            self.assertEqual(tab.each(".mark.bad text"), [status] * 5)
            self.assertEqual(len(tab.each("#sizes circle")), 3 * 5)

    def test_a_long_soak_keeps_its_dip(self):
        rows = [{**PUT[2], "interval": i, "seconds": 1, "status": "unchecked", "bytes_per_s": 0 if i == 7512 else 5e10}
                for i in range(1, 10001)]
        tab = self.show(self.write("a.csv", as_csv(rows + [{**PUT[2], "status": "interrupted"}])))
        [path] = tab.each(".line path", "e.getAttribute('d')")
        steps = [tuple(map(float, step.split())) for step in path[1:].split("L")]
        self.assertLess(len(steps), 1000)
        dip = max(steps, key=lambda step: step[1])
        self.assertAlmostEqual((dip[0] - steps[0][0]) / (steps[-1][0] - steps[0][0]), 0.75, 2)
        self.assertEqual(tab.each("#intervals .mark.bad text"), ["interrupted"])

    def test_text_stays_text(self):
        def hostile(rows):
            return [{key: HOSTILE if key in texts else value for key, value in row.items()} for row in rows]
        texts = set("test op layout tl device peer lat_kind mem peer_mem rail reason scenario host port check found "
                    "advice method access pass".split())
        end = {"hostname": HOSTILE, "kernel": HOSTILE, "device": {"summary": HOSTILE}}
        context = {"command": HOSTILE, "version": HOSTILE, "notes": [HOSTILE], "local": end,
                   "settings": {HOSTILE: HOSTILE}, "error": {"message": HOSTILE}}
        suspect = {"host": HOSTILE, "kind": HOSTILE, "reason": HOSTILE, "findings": [{"found": HOSTILE}]}
        flows = hostile(all_pairs(3, lambda a, b: {"source": HOSTILE + str(a), "status": "error"}))
        files = [self.write("fabric", as_json(flows, suspects=[suspect]))]
        for name in ("put.json", "mix.json", "intervals.csv", "reg.csv", "test.csv", "doctor.csv"):
            files.append(self.write("<i onclick='x'>" + name, as_json(hostile(sample(name)), **context)))
        files.append(self.write("latin.csv", as_csv([{**PUT[0], "op": "caf\xe9\x1b<"}]).encode("latin-1")))
        tab = self.show(*files, "--baseline", files[1], status=5)
        self.assertEqual(tab.each("[onerror], [onclick]"), [])
        self.assertRegex(tab.evaluate("document.title"), "^uctool report")
        self.assertEqual(len(tab.each("section")), 10)
        for text in tab.each("section"):
            self.assertIn(HOSTILE, text)
        self.assertIn("caf\ufffd\\x1b&#60;", (self.folder / "page.html").read_text(encoding="utf-8"))

    def test_a_small_fabric_has_its_suspect_first(self):
        def change(source, peer):
            return {"bytes_per_s": 1e9} if source == 10 else {"status": "corrupt"} if (source, peer) == (2, 9) else {}
        rows = all_pairs(12, change)
        suspect = {"host": "node10", "reason": "sends slowly", "counters": {"symbol_error": 7},
                   "findings": [{"check": "pcie_link", "found": "x8"}]}
        for text in (as_csv(rows), as_json(rows, suspects=[suspect])):
            tab = self.show(self.write("fabric", text))
            self.assertEqual(tab.each(".suspects td.name"), ["node10"])
            self.assertEqual(tab.each(".matrix text.y")[:12], [host(i) for i in (10, *range(1, 10), 11, 12)])
            cells = dict(tab.each("figure:first-child .matrix rect", CELLS))
            self.assertEqual(len(cells), 12 * 11)
            self.assertEqual({name: shade for name, shade in cells.items() if shade != USUAL},
                             {"node2 → node9: corrupt": CORRUPT,
                              **{f"node10 → {host(i)}: 8.00 Gb/s": VERY_POOR for i in range(1, 13) if i != 10}})
        self.assertEqual(tab.each(".suspects td div"), ["pcie_link: x8", "symbol_error +7"])

    def test_many_slow_hosts_do_not_become_the_median(self):
        # Three hosts in ten have most of the flows.
        slow = (2, 5, 9)
        rows = all_pairs(10, lambda *ends: {"bytes_per_s": 1e9} if set(ends) & set(slow) else {})
        tab = self.show(self.write("fabric.csv", as_csv(rows)))
        self.assertCountEqual(tab.each(".suspects td.name"), [host(i) for i in slow])
        shades = [shade for _, shade in tab.each("figure:first-child .matrix rect", CELLS)]
        self.assertEqual((shades.count(VERY_POOR), shades.count(USUAL)), (48, 42))

    def test_an_unstable_flow_is_called_so(self):
        rows = all_pairs(4, lambda *ends: {"status": "unstable"} if ends == (1, 3) else {})
        self.assertIn("node1 → node3: unstable", self.page(self.write("fabric.csv", as_csv(rows))))

    def test_a_slow_flow_counts_once_and_colours_the_figure_that_was_slow(self):
        rows = all_pairs(4) + [flow(1, 2, bytes_per_s=1e9, status="slow", retest=True)] * 3
        page = self.page(self.write("fabric.csv", as_csv(rows)))
        self.assertIn("<strong>1 flow marked slow", page)
        self.assertIn("node1 → node2: 1.23 us", page)
        self.assertNotIn("<rect class=s3", page)

    def test_a_healthy_fabric_and_a_dead_host(self):
        cleared = [flow(1, 2, retest=True), flow(1, 2, retest=True, status="slow", bytes_per_s=1)]
        tab = self.show(self.write("a.csv", as_csv(all_pairs(5) + cleared)))
        self.assertEqual((self.verdict(), set(tab.each(".matrix rect", "e.getAttribute('class')"))),
                         ("verdict good: Nothing failed", {USUAL}))
        dead = {**flow(6, 0, status="error", reason="no answer"), "peer": None}
        tab = self.show(self.write("a.csv", as_csv(all_pairs(5) + [dead])))
        self.assertEqual(tab.each(".suspects td"), ["dead", "node6", "no answer"])
        self.assertEqual(len(tab.each(f"figure:first-child .matrix .{ERROR}")), 10)
        rails = [{**row, "rail": rail} for rail in ("mlx5_0:1", "mlx5_1:1") for row in all_pairs(5)]
        tab = self.show(self.write("a.csv", as_csv([dead] + rails)))
        self.assertEqual(tab.each(".matrix", f"e.querySelectorAll('.{ERROR}').length"), [10] * 4)


class LargeFabric(PageCase):
    # Under a sanitizer the full size would take minutes, and its memory would say nothing.
    HOSTS = 256 if "ASAN_OPTIONS" in os.environ else 2048

    def stream(self, start, line, end):
        """Pipes every flow to a report, with node77 sending slowly and one bad flow. Returns its peak memory."""
        usual, slow = (line(flow(0, 0, bytes_per_s=speed)).split(host(0)) for speed in (48123456789.01234, 1e9))
        peers = [host(number) for number in range(1, self.HOSTS + 1)]
        command = [UCTOOL, "report", "/dev/stdin", "-o", self.folder / "page.html"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=ENV, encoding="ascii") as process:
            process.stdin.write(start)
            for source in peers:
                before, between, after = slow if source == "node77" else usual
                others = [peer for peer in peers if peer != source and (source, peer) != ("node200", "node9")]
                first = before + source + between
                process.stdin.write(first + (after + first).join(others) + after)
            process.stdin.write(end)
            process.stdin.close()
            _, status, usage = os.wait4(process.pid, 0)
        self.assertEqual(status, 0)
        return usage.ru_maxrss << 10

    def check(self, memory):
        self.assertLess(memory, 512 << 20)
        self.assertLess((self.folder / "page.html").stat().st_size, 500_000)
        tab = self.look()
        flows = self.HOSTS * (self.HOSTS - 1)
        self.assertEqual(tab.each(".tiles b")[:2], [f"{self.HOSTS:,} hosts", f"{flows:,} flows"])
        self.assertEqual(tab.each(".suspects td.name") + tab.each(".matrix text.y")[:1], ["node77"] * 2)
        odd = [name for name, shade in tab.each("figure:first-child .matrix rect", CELLS) if shade != USUAL]
        self.assertEqual([name for name in odd if not name.startswith("node77 →")], ["node200 → node9: 8.00 Gb/s"])
        self.assertIn("node200 → node9", tab.each("#fabric td.name"))
        labels = tab.each("figure:first-child .matrix text.y", CENTRE)
        self.assertGreaterEqual(min(below[1] - above[1] for above, below in zip(labels, labels[1:])), 10)

    def test_csv(self):
        header, bad = as_csv([flow(200, 9, bytes_per_s=1e9)]).splitlines(True)
        self.check(self.stream(header, lambda row: as_csv([row]).splitlines(True)[1], bad))

    def test_json(self):
        def line(row):
            return json.dumps(row, separators=(",", ":")) + ",\n    "
        end = json.dumps(flow(200, 9, bytes_per_s=1e9)) + '], "suspects": [{"host": "node77", "reason": "slow"}]}'
        self.check(self.stream('{"schema": 1, "results": [', line, end))


if __name__ == "__main__":
    main()
