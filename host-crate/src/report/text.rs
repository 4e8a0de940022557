//! Paragraphs and columns for a terminal, and text that stays text.

use console::{Alignment, StyledObject, measure_text_width, pad_str};

const COLUMNS: usize = 100;

/// `text`, ready to be styled whatever stdout is. [`plain`] takes the styles off again.
pub fn style<D>(text: D) -> StyledObject<D> {
    console::style(text).force_styling(true)
}

pub fn plain(styled: &str) -> String {
    console::strip_ansi_codes(styled).into_owned()
}

/// `text` with nothing in it that a terminal would obey, or that XML forbids.
pub fn printable(text: &str) -> String {
    text.replace(|it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

/// `text` as the content of an HTML or SVG element, or of a quoted attribute.
pub fn escape(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// `text` broken into lines, the first after `lead` and the others indented as far.
pub fn paragraph(lead: &str, text: &str) -> String {
    let indent = measure_text_width(lead);
    let (mut lines, mut width) = (lead.to_owned(), indent);
    let text = printable(text);
    let words: Vec<_> = text.split_whitespace().collect();
    for word in words.chunk_by(|_, next| is_unit(next)).map(|glued| glued.join(" ")) {
        let length = measure_text_width(&word);
        if width > indent && width + 1 + length > COLUMNS {
            lines += &format!("\n{:indent$}", "");
            width = indent;
        } else if width > indent {
            lines.push(' ');
            width += 1;
        }
        lines += &word;
        width += length;
    }
    lines + "\n"
}

/// Whether `word` belongs on the line of the figure before it.
fn is_unit(word: &str) -> bool {
    matches!(
        word.trim_end_matches([',', '.', ';', ':']),
        "ns" | "µs" | "ms" | "s" | "KiB" | "MiB" | "GiB" | "GB/s"
    )
}

/// Cells under headings. The first column names the row.
pub struct Grid {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Grid {
    pub fn new(headings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { headings: headings.into_iter().map(Into::into).collect(), rows: Vec::new() }
    }

    /// Drops the columns that have nothing in them.
    pub fn compact(mut self) -> Self {
        for column in (1..self.headings.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_empty()) {
                self.remove(column);
            }
        }
        self
    }

    pub fn remove(&mut self, column: usize) {
        self.headings.remove(column);
        self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
    }

    /// The columns left over in a terminal, unless the grid is too wide for one.
    pub fn room(&self) -> Option<usize> {
        COLUMNS.checked_sub(measure_text_width(&self.lines()[0]))
    }

    /// The line of headings and the line of each row, all of one width.
    fn lines(&self) -> Vec<String> {
        let rows = || std::iter::once(&self.headings).chain(&self.rows);
        let width = |column: usize| {
            let widest = rows().map(|row| measure_text_width(&printable(&row[column]))).max();
            widest.unwrap_or(0).min(24)
        };
        let widths: Vec<_> = (0..self.headings.len()).map(width).collect();
        let line = |row: &Vec<String>| {
            let cell = |(column, cell): (usize, &String)| {
                let alignment = if column == 0 { Alignment::Left } else { Alignment::Right };
                format!("  {}", pad_str(&printable(cell), widths[column], alignment, Some("…")))
            };
            row.iter().enumerate().map(cell).collect()
        };
        rows().map(line).collect()
    }

    /// The grid for a terminal, with what `suffix` gives for each row at that row's end.
    pub fn to_text_with(&self, suffix: impl Fn(usize) -> String) -> String {
        let lines = self.lines();
        let row = |(row, line)| format!("{line}  {}", suffix(row)).trim_end().to_owned() + "\n";
        let rows: String = lines[1..].iter().enumerate().map(row).collect();
        format!("{}\n{rows}", style(lines[0].trim_end()).dim())
    }

    pub fn to_text(&self) -> String {
        self.to_text_with(|_| String::new())
    }

    pub fn to_html(&self) -> String {
        let row = |tag: &str, cells: &[String]| {
            let cell = |cell: &String| format!("<{tag}>{}</{tag}>", escape(cell));
            format!("<tr>{}</tr>\n", cells.iter().map(cell).collect::<String>())
        };
        let body: String = self.rows.iter().map(|cells| row("td", cells)).collect();
        format!(
            "<div class=\"scroll\"><table>\n{}{body}</table></div>\n",
            row("th", &self.headings)
        )
    }
}
