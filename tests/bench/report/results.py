"""The figures so far, in a JSON file to which each run adds its own."""

import json
from pathlib import Path

from items.item import Figures

# The figures, or a few words on why there are none.
Cell = Figures | str
# By size and then by contestant.
Sheet = dict[int, dict[str, Cell]]


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        stored = json.loads(path.read_text()) if path.exists() else {}
        self.sheets: dict[str, Sheet] = {
            item: {int(size): row for size, row in sheet.items()} for item, sheet in stored.items()
        }

    def merge(self, item: str, sheet: Sheet) -> None:
        """Contestants that did not run keep their figures, if those were taken at the same size."""
        old = self.sheets.get(item, {})
        self.sheets[item] = {size: old.get(size, {}) | row for size, row in sheet.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".new")
        draft.write_text(json.dumps(self.sheets, indent=1, ensure_ascii=False) + "\n")
        draft.replace(self.path)


def contestants(sheets: list[Sheet]) -> list[str]:
    return list(dict.fromkeys(name for sheet in sheets for row in sheet.values() for name in row))


def figure_names(sheet: Sheet) -> list[str]:
    cells = (cell for row in sheet.values() for cell in row.values())
    return list(dict.fromkeys(name for cell in cells if isinstance(cell, dict) for name in cell))


def value(row: dict[str, Cell], contestant: str, figure: str) -> float | None:
    cell = row.get(contestant)
    return cell.get(figure) if isinstance(cell, dict) else None


def lead(row: dict[str, Cell], ours: str, others: list[str], figure: str) -> float | None:
    """How many times better than the best of the others."""
    own = value(row, ours, figure)
    theirs = [found for other in others if (found := value(row, other, figure))]
    if not own or not theirs:
        return None
    return own / max(theirs) if figure.endswith("/s") else min(theirs) / own
