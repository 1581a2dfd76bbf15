"""Puts each table into a Markdown page, between `<!-- bench:SECTION -->` and `<!-- /bench:SECTION -->`."""

from pathlib import Path
from typing import get_args

from items import ITEMS
from items.item import Section
from report.chart import chart
from report.results import Sheet
from report.tables import table


class PageError(Exception):
    """The page has no place for a table."""


def publish(page: Path, sheets: dict[str, Sheet]) -> None:
    """A section without results stays as it is. The chart goes beside the page, under the page's name."""
    text, picture = page.read_text(), page.with_suffix(".svg")
    for section in get_args(Section):
        if not (content := table(section, ITEMS, sheets)):
            continue
        start, end = f"<!-- bench:{section} -->", f"<!-- /bench:{section} -->"
        before, _, rest = text.partition(start)
        _, found, after = rest.partition(end)
        if not found:
            raise PageError(f"{page} has no place for a table; add the lines {start} and {end}")
        if section == "headline":
            headline = (item.name for item in ITEMS if item.section == section and item.name in sheets)
            picture.write_text(chart({name: sheets[name] for name in headline}))
            content = f"![The first figure of each item in the table below, as bars]({picture.name})\n\n{content}"
        text = f"{before}{start}\n\n{content}\n\n{end}{after}"
    page.write_text(text)
