"""The headline figures as SVG bars. It brings its own background, so it reads the same on a light or a dark page."""

from html import escape

from report.results import Sheet, contestants, figure_names, lead, value
from report.tables import OURS, number

WIDTH, LEFT, LONGEST, TOP, BAR, GAP = 760, 110, 500, 76, 13, 13
# The peers differ in lightness, so that no reader has to tell hues apart.
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 } .title { font-size: 15px } .strong { font-weight: 600 }
.page { fill: #fff; stroke: #d0d7de } .bar0 { fill: #0969da } .bar1 { fill: #57606a } .bar2 { fill: #afb8c1 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117; stroke: #30363d }
  .bar0 { fill: #4493f8 } .bar1 { fill: #b1bac4 } .bar2 { fill: #59636e }
}
"""
TITLE = "Work for the same CPU time, or connections in the same memory: longer is better"


def label(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, length: float, place: int) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{max(length, 1):.1f}" height="{BAR - 2}" rx="2" class="bar{place}"/>'


def chart(sheets: dict[str, Sheet]) -> str:
    """Each item's first figure, which is a cost. Every group has a scale of its own, on which its best bar is full."""
    names = sorted(contestants(list(sheets.values())), key=lambda name: name != OURS)
    shapes = [label(16, 28, TITLE, "title strong")]
    for place, name in enumerate(names):
        shapes += [bar(LEFT + 120 * place, 45, 14, place), label(LEFT + 120 * place + 20, 55, name)]
    y = TOP
    for item, sheet in sheets.items():
        row = next(iter(sheet.values()))
        figure = next(iter(figure_names(sheet)), "")
        costs = [value(row, name, figure) for name in names]
        least = min((cost for cost in costs if cost), default=0)
        shapes.append(label(LEFT - 10, y + BAR * len(names) / 2 + 3, item, "strong", "end"))
        for place, (name, cost) in enumerate(zip(names, costs, strict=True)):
            length = LONGEST * least / cost if cost else 0
            words = f"{number(cost)} {'ns' if 'ns/' in figure else 'B'}" if cost else "no figure"
            if name == OURS and (ratio := lead(row, OURS, names[1:], figure)):
                words += f", {ratio:.1f}x"
            shapes.append(bar(LEFT, y, length, place))
            shapes.append(label(LEFT + length + 6, y + BAR - 3, words, "strong" if name == OURS else ""))
            y += BAR
        y += GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" width="{WIDTH}" role="img">',
            f"<title>{TITLE}</title>",
            f"<style>{STYLE}</style>",
            f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{y - 1}" rx="6" class="page"/>',
            *shapes,
            "</svg>\n",
        ]
    )
