//! Aligned columns of untrusted text.

use std::iter;

use unicode_width::UnicodeWidthStr;

/// A wider cell pushes the rest of its own row aside. Otherwise one client with an id of 64 KiB would pad every row.
const MAX_COLUMN: usize = 60;
const GAP: usize = 2;

pub(in crate::cli) struct Table<const N: usize> {
    /// Each has its cells with tabs between them, which cannot occur in an escaped cell.
    rows: Vec<String>,
    widths: [usize; N],
}

impl<const N: usize> Table<N> {
    pub(in crate::cli) fn new(headings: [&str; N]) -> Self {
        let mut table = Self::without_headings();
        table.push(headings.map(String::from));
        table
    }

    pub(in crate::cli) fn without_headings() -> Self {
        Self { rows: Vec::new(), widths: [0; N] }
    }

    pub(in crate::cli) fn push(&mut self, cells: [String; N]) {
        let cells = cells.map(super::text);
        for (column, width) in self.widths.iter_mut().zip(cells.iter().map(|cell| cell.width())) {
            if width <= MAX_COLUMN {
                *column = width.max(*column);
            }
        }
        self.rows.push(cells.join("\t"));
    }

    pub(in crate::cli) fn lines(self) -> impl Iterator<Item = String> {
        self.rows.into_iter().map(move |row| {
            let (mut line, mut padding) = (String::new(), 0);
            for (cell, column) in row.split('\t').zip(self.widths) {
                line.extend(iter::repeat_n(' ', padding));
                line.push_str(cell);
                padding = column.saturating_sub(cell.width()) + GAP;
            }
            line
        })
    }
}

/// A short table, as one text.
pub(in crate::cli) fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new(headings);
    rows.for_each(|row| table.push(row));
    Vec::from_iter(table.lines()).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_aligned_by_what_a_terminal_shows() {
        let rows = [["日本語".into(), "x\ty".into()], ["a\n".into(), "b".into()]];
        assert_eq!(table(["N", "TEXT"], rows.into_iter()), "N       TEXT\n日本語  x\\ty\na\\n     b");
    }

    #[test]
    fn a_very_wide_cell_is_shown_whole_and_pads_no_other_row() {
        let wide = "w".repeat(MAX_COLUMN + 1);
        let rows = [[wide.clone(), "1".into()], ["ab".into(), "2".into()]];
        assert_eq!(table(["N", "M"], rows.into_iter()), format!("N   M\n{wide}  1\nab  2"));
    }
}
