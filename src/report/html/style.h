#pragma once

#include <string_view>

namespace uctool::report {

/// The page up to its title. Its policy tells the browser to fetch nothing and to run nothing.
inline constexpr std::string_view kPageStart = R"css(<!DOCTYPE html>
<html lang=en><head><meta charset=utf-8>
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<meta name=viewport content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --page: #f4f6f9; --card: #fff; --ink: #1b2430; --soft: #5b6778; --rule: #e1e6ed;
  --good: #13754a; --warn: #935c00; --bad: #c0262d; --good-fill: #e2f4ea; --warn-fill: #fdf2d8;
  --bad-fill: #fce8e8; --usual: #b7dfd0; --accent: #2468c8; --corrupt: #7a2bc2; --error: #29303b }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #11161d; --card: #1a212b; --ink: #e4e9f0; --soft: #9aa7b8; --rule: #2e3846; --good: #62d39b;
    --warn: #f0bd58; --bad: #ff8a8a; --good-fill: #15332a; --warn-fill: #382e17; --bad-fill: #3f2025;
    --usual: #27594c; --accent: #63a4ff; --corrupt: #a35cf0; --error: #7f8b9c } }
* { box-sizing: border-box; print-color-adjust: exact }
body { max-width: 1200px; margin: 0 auto; padding: 0 24px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 4px 32px; padding: 28px 0 16px }
h1 { margin: 0; font-size: 24px; letter-spacing: -.02em }
h2 { margin: 32px 0 10px; font-size: 18px }
h3 { margin: 0 0 6px; font-size: 15px }
.plots + h3 { margin-top: 18px }
p { margin: 6px 0 }
nav { display: flex; flex-wrap: wrap; gap: 2px 18px; font-size: 14px }
a, summary { color: var(--accent); text-decoration: none }
summary { margin-top: 8px; cursor: pointer; font-size: 14px }
footer { padding: 28px 0 }
footer, .aside { color: var(--soft); font-size: 13px }
.card { margin: 12px 0; padding: 16px 20px; border: 1px solid var(--rule); border-radius: 10px;
  background: var(--card); break-inside: avoid }
.good { --tone: var(--good); --fill: var(--good-fill) }
.warn { --tone: var(--warn); --fill: var(--warn-fill) }
.bad { --tone: var(--bad); --fill: var(--bad-fill) }
.plain { --tone: var(--soft); --fill: var(--page) }
.verdict { padding: 14px 20px; border-left: 6px solid var(--tone); border-radius: 10px; background: var(--fill) }
.verdict strong { color: var(--tone); font-size: 20px }
.badge { padding: 1px 9px; border: 1px solid; border-radius: 99px; background: var(--fill); color: var(--tone);
  font-size: 12px; font-weight: 600; white-space: nowrap }
@media screen { .scroll { max-height: 560px; overflow: auto } }
table { width: 100%; border-collapse: collapse; font-size: 13.5px; overflow-wrap: break-word }
th, td { padding: 6px 10px; text-align: left; vertical-align: top }
th { position: sticky; top: 0; background: var(--card); color: var(--soft); font-size: 12px; font-weight: 600 }
td { border-top: 1px solid var(--rule) }
td:has(> .badge) { width: 1% }
tr.bad td { background: var(--fill) }
.n { text-align: right; font-variant-numeric: tabular-nums }
.n, .name { white-space: nowrap }
.bar { width: 72px; height: 9px; margin-left: 8px; border-radius: 2px; background: var(--rule); fill: var(--accent) }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 2px 18px; margin: 0; font-size: 13.5px }
dt { color: var(--soft) }
dd { margin: 0 }
.tiles, .legend { display: flex; flex-wrap: wrap; margin: 0; padding: 0; list-style: none }
.tiles { gap: 8px 48px; color: var(--soft); font-size: 13px }
.tiles b { display: block; color: var(--ink); font-size: 22px }
.legend { gap: 4px 22px; font-size: 13.5px }
.legend.small { gap: 2px 14px; margin-top: 6px; color: var(--soft); font-size: 12px }
.key { display: inline-block; width: 22px; margin-right: 7px; border-top: 3px solid var(--c); vertical-align: middle }
.key.dashed { border-top-style: dashed }
.swatch { display: inline-block; width: 11px; height: 11px; margin-right: 5px; background: var(--c); vertical-align: -1px }
.plots { display: grid; gap: 0 24px }
@media (min-width: 860px), print { .two { grid-template-columns: 1fr 1fr } .three { grid-template-columns: 1fr 1fr 1fr } }
figure { min-width: 0; margin: 16px 0 0 }
figcaption { font-size: 14px; font-weight: 600 }
figure svg { display: block; width: 100%; overflow: visible; font-size: 11.5px }
.three svg { max-width: 460px }
text { fill: var(--soft) }
.x, .mark text { text-anchor: middle }
.y, .corner { text-anchor: end }
.grid { stroke: var(--rule) }
.axis { stroke: var(--soft) }
.line { fill: var(--c) }
.line path { fill: none; stroke: var(--c); stroke-width: 2; stroke-linejoin: round }
.line:hover path { stroke-width: 3.5 }
.line.dashed path { stroke-dasharray: 5 4 }
.line.dashed circle { fill: var(--card); stroke: var(--c) }
.mark path { stroke: var(--tone); stroke-dasharray: 2 3; opacity: .5 }
.mark.bad path { stroke-width: 2; opacity: 1 }
.mark text { fill: var(--tone); font-weight: 700; stroke: var(--card); stroke-width: 4; paint-order: stroke }
.c0 { --c: var(--accent) } .c1 { --c: #e58a00 } .c2 { --c: #12a079 } .c3 { --c: #b862c4 }
.c4 { --c: #45b6e0 } .c5 { --c: #9a6b3f } .c6 { --c: #a3ad1c } .c7 { --c: #7b8594 }
.matrix rect { fill: var(--c) }
.matrix rect:hover { stroke: var(--ink) }
.matrix .leader text { fill: var(--bad); font-weight: 700 }
.matrix .x { fill: #1b2430; pointer-events: none }
.matrix .on1 { fill: var(--ink) }
.matrix .on5, .matrix .on6, .matrix .on7 { fill: #fff }
.s0 { --c: var(--page) } .s1 { --c: var(--usual) } .s2 { --c: #efe6a0 } .s3 { --c: #f5c84c }
.s4 { --c: #f29545 } .s5 { --c: #d2362f } .s6 { --c: var(--error) } .s7 { --c: var(--corrupt) }
.swatch.s0 { outline: 1px solid var(--rule) }
</style>
)css";

}  // namespace uctool::report
