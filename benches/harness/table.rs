//! Lays out a table, as text or as Markdown.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Text,
    Markdown,
}

/// The first line is the heading. The first column is set to the left, and the rest to the right.
pub(crate) fn render(lines: &[Vec<String>], format: Format) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> =
        (0..lines[0].len()).map(|column| width(column).unwrap_or(0).max(3)).collect();
    let lay_out = |cells: &[String]| {
        let pad = |(column, (cell, &width)): (usize, (&String, &usize))| match column {
            0 => format!("{cell:<width$}"),
            _ => format!("{cell:>width$}"),
        };
        let cells: Vec<_> = cells.iter().zip(&widths).enumerate().map(pad).collect();
        match format {
            Format::Text => format!("{}\n", cells.join("  ")),
            Format::Markdown => format!("| {} |\n", cells.join(" | ")),
        }
    };
    let dashes = |(column, &width): (usize, &usize)| match (format, column) {
        (Format::Markdown, 1..) => "-".repeat(width - 1) + ":",
        _ => "-".repeat(width),
    };
    let rule: Vec<_> = widths.iter().enumerate().map(dashes).collect();
    [&lines[0], &rule].into_iter().chain(&lines[1..]).map(|cells| lay_out(cells)).collect()
}

/// About three significant digits, and commas between thousands.
pub(crate) fn number(value: f64) -> String {
    if value.abs() < 99.95 {
        return format!("{value:.*}", usize::from(value.fract() != 0.0));
    }
    let mut text = format!("{value:.0}");
    let first_digit = usize::from(value < 0.0);
    for index in (first_digit + 1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(index, ',');
    }
    text
}

/// Rounds down, so that a miss never reads as the target.
pub(crate) fn times(ratio: f64) -> String {
    format!("{:.2}x", (ratio * 100.0).floor() / 100.0)
}
