"""The comparison as an SVG: a group of bars for each workload, each group on its own scale from zero."""

from collections.abc import Iterator
from html import escape

from contestants import CONTESTANTS, DISTANT, HOOKLINE, TRACED
from findings import HEADINGS, Findings, shown
from workloads import Row

WIDTH = 720
MARGIN = 20
BARS_LEFT = 185
LONGEST_BAR = 455
LINE = 24
BAR_HEIGHT = 16
GROUP_GAP = 16
CLASSES = {HOOKLINE: "ours", TRACED: "variant", DISTANT: "variant"}
PEER = "peer"

# It paints its own background, since a page's theme need not be the one that the browser reports.
STYLE = """
  text { font: 14px system-ui, sans-serif; fill: #1f2328 }
  .title { font-weight: 600 } .hint { font-weight: 400; fill: #59636e }
  .card { fill: #fff; stroke: #d1d9e0 } .ours { fill: #0969da } .variant { fill: #6cb0f5 } .peer { fill: #8c959f }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 } .hint { fill: #9ea7b3 }
    .card { fill: #0d1117; stroke: #3d444d } .ours { fill: #4493f8 } .variant { fill: #2a5fa8 } .peer { fill: #6e7681 }
  }
"""


def draw(findings: Findings) -> str:
    shapes: list[str] = []
    top = MARGIN
    for row in findings.results:
        medians = findings.medians(row)
        shapes += _group(row, medians, top)
        top += LINE * (len(medians) + 1) + GROUP_GAP
    height = top - GROUP_GAP + MARGIN // 2
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
            f' viewBox="0 0 {WIDTH} {height}" role="img">',
            "<title>Throughput and latency on the same work</title>",
            f"<style>{STYLE}</style>",
            f'<rect class="card" x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="6"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _group(row: Row, medians: dict[str, float], top: int) -> Iterator[str]:
    heading, baseline = HEADINGS[row], BAR_HEIGHT - 3
    hint = f"{heading.unit}, {'shorter' if row.is_latency else 'longer'} is better"
    yield (
        f'<text class="title" x="{MARGIN}" y="{top + baseline}">{escape(heading.title)}'
        f'<tspan class="hint" dx="10">{escape(hint)}</tspan></text>'
    )
    for name, figure in medians.items():
        top += LINE
        length = max(1, round(LONGEST_BAR * figure / max(medians.values())))
        yield f'<text x="{MARGIN}" y="{top + baseline}">{escape(CONTESTANTS[name].title)}</text>'
        look = CLASSES.get(name, PEER)
        yield f'<rect class="{look}" x="{BARS_LEFT}" y="{top}" width="{length}" height="{BAR_HEIGHT}" rx="2"/>'
        yield f'<text x="{BARS_LEFT + length + 8}" y="{top + baseline}">{shown(figure)}</text>'
