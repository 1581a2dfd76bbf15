//! Prometheus's text format, version 0.0.4.

use std::fmt::Write;

pub(super) const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The most values of one label. Neighbours choose the names of routers, so nothing else bounds them.
const MAX_SERIES: usize = 1000;

/// A metric's name without its prefix, and its help. One that ends in `_total` is a counter, and any other a gauge.
pub(super) type Metric<'a> = (&'a str, &'a str);

/// A metric that has one series for each `T`, and how to read it.
pub(super) type Column<'a, T> = (&'a str, &'a str, fn(&T) -> f64);

#[derive(Default)]
pub(super) struct Exposition {
    text: String,
    omitted: usize,
}

impl Exposition {
    pub(super) fn single(&mut self, metric: Metric<'_>, value: f64) {
        self.head(metric);
        self.line(format_args!("spinetail_{} {value}", metric.0));
    }

    /// Writes each of the `columns` with one series for each of the `rows`, whose names must differ.
    pub(super) fn table<'a, T>(
        &mut self,
        prefix: &str,
        label: &str,
        rows: impl IntoIterator<Item = (&'a str, T)>,
        columns: &[Column<'_, T>],
    ) {
        let mut rows = rows.into_iter();
        let kept: Vec<_> = rows.by_ref().take(MAX_SERIES).map(|(name, row)| (escape(name), row)).collect();
        self.omitted += rows.count() * columns.len();
        for (name, help, read) in columns {
            self.head((&format!("{prefix}{name}"), help));
            for (key, row) in &kept {
                self.line(format_args!("spinetail_{prefix}{name}{{{label}=\"{key}\"}} {}", read(row)));
            }
        }
    }

    pub(super) fn finish(mut self) -> String {
        self.single(("series_omitted", "Series left out, because a label had over 1000 values."), self.omitted as f64);
        self.text
    }

    fn head(&mut self, (name, help): Metric<'_>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.line(format_args!("# HELP spinetail_{name} {help}\n# TYPE spinetail_{name} {kind}"));
    }

    fn line(&mut self, line: std::fmt::Arguments<'_>) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{line}");
    }
}

fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_label() {
        let mut out = Exposition::default();
        out.table("link_", "neighbour", [("a\"} 1\n\\", 2.5)], &[("up", "Help.", |value| *value)]);
        assert_eq!(out.finish().lines().nth(2), Some(r#"spinetail_link_up{neighbour="a\"} 1\n\\"} 2.5"#));
    }

    #[test]
    fn series_past_the_limit_are_counted_and_left_out() {
        let names: Vec<_> = (0..MAX_SERIES + 7).map(|number| number.to_string()).collect();
        let mut out = Exposition::default();
        out.table("", "name", names.iter().map(|name| (name.as_str(), ())), &[("up", "Help.", |()| 1.0)]);
        let text = out.finish();
        assert_eq!(text.matches("spinetail_up{").count(), MAX_SERIES);
        assert!(text.ends_with("spinetail_series_omitted 7\n"));
    }
}
