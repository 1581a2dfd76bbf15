"""Markdown tables. An item with two sizes has both figures in each cell."""

from collections.abc import Iterable, Iterator

from items.item import Item, Section
from report.results import Cell, Sheet, contestants, figure_names, lead, value

OURS = "Spinetail"
BETWEEN_SIZES = " → "


def number(figure: float) -> str:
    return f"{figure:,.0f}" if abs(figure) >= 10 else f"{figure:.1f}" if abs(figure) >= 1 else f"{figure:.2f}"


def text(row: dict[str, Cell], contestant: str, figure: str) -> str:
    if isinstance(cell := row.get(contestant), str):
        return cell
    return "-" if (found := value(row, contestant, figure)) is None else number(found)


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def rows(item: Item, sheet: Sheet, names: list[str], *, has_lead: bool) -> Iterator[str]:
    title = [item.name, item.shape.format(BETWEEN_SIZES.join(f"{size:,}" for size in sheet))]
    for figure in figure_names(sheet) or ["-"]:
        cells = [[text(row, name, figure) for row in sheet.values()] for name in names]
        if has_lead:
            leads = (lead(row, OURS, [name for name in names if name != OURS], figure) for row in sheet.values())
            cells.append(["-" if ratio is None else f"{ratio:.1f}x" for ratio in leads])
        yield line([*title, figure, *("" if set(cell) == {"-"} else BETWEEN_SIZES.join(cell) for cell in cells)])
        title = ["", ""]


def table(section: Section, items: list[Item], sheets: dict[str, Sheet]) -> str:
    """Empty if nothing in the section has been measured."""
    measured = [item for item in items if item.section == section and item.name in sheets]
    if not measured:
        return ""
    names = contestants([sheets[item.name] for item in measured])
    has_lead = OURS in names and len(names) > 1
    columns = [*names, "Lead"] if has_lead else names
    lines = [line(["Item", "Shape", "Figure", *columns]), line(["---"] * 3 + ["---:"] * len(columns))]
    lines += (row for item in measured for row in rows(item, sheets[item.name], names, has_lead=has_lead))
    return "\n".join(lines)
