//! A result for people: its first rows, aligned, and a count of the rest.

use unicode_width::UnicodeWidthStr;

use crate::machine::terminal_width;
use crate::text::{count, printable};

const MOST_ROWS: usize = 40;
const WIDEST: usize = 60;
/// A time keeps its seconds.
const NARROWEST: usize = 20;
const GAP: &str = "  ";

#[derive(Default)]
pub struct Screen {
    names: Option<Vec<String>>,
    rows: Vec<Vec<String>>,
    pub left_out: usize,
}

impl Screen {
    pub fn name_columns(&mut self, names: impl Iterator<Item = impl AsRef<[u8]>>) {
        self.names = Some(names.map(cell).collect());
    }

    /// How many more rows it shows.
    pub fn room(&self) -> usize {
        MOST_ROWS - self.rows.len()
    }

    pub fn push(&mut self, values: impl Iterator<Item = impl AsRef<[u8]>>) {
        if self.room() > 0 { self.rows.push(values.map(cell).collect()) } else { self.left_out += 1 }
    }

    /// As wide as the terminal at most.
    pub fn render(self) -> String {
        self.render_within(terminal_width().unwrap_or(usize::MAX))
    }

    /// Numbers stand to the right, and are never cut.
    fn render_within(self, width: usize) -> String {
        let lines = || self.names.iter().chain(&self.rows);
        let column = |index: usize| Column {
            width: lines().filter_map(|line| Some(line.get(index)?.width())).max().unwrap_or(0),
            of_values: self.rows.iter().filter_map(|row| Some(row.get(index)?.width())).max().unwrap_or(0),
            is_number: !self.rows.is_empty()
                && self.rows.iter().all(|row| row.get(index).is_none_or(|cell| is_number_or_null(cell))),
        };
        let all = Vec::from_iter((0..lines().map(Vec::len).max().unwrap_or(0)).map(column));
        let shown = fitted(&all, width);
        let ruler =
            self.names.is_some().then(|| shown.iter().map(|column| "-".repeat(column.width)).collect());
        let mut text = String::new();
        for line in self.names.iter().chain(&ruler).chain(&self.rows) {
            let cells = Vec::from_iter(line.iter().zip(&shown).map(|(cell, column)| column.show(cell)));
            text.extend([cells.join(GAP).trim_end(), "\n"]);
        }
        let missing = [(self.left_out, "more row"), (all.len() - shown.len(), "more column")];
        let missing = Vec::from_iter(
            missing.into_iter().filter(|(more, _)| *more > 0).map(|(more, what)| count(more, what)),
        );
        if !missing.is_empty() {
            text += &format!("… and {}; -o or a pipe takes them all\n", missing.join(" and "));
        }
        text
    }
}

#[derive(Clone, Copy)]
struct Column {
    width: usize,
    /// Its width without its name.
    of_values: usize,
    is_number: bool,
}

impl Column {
    fn cut_to(self, most: usize) -> Column {
        Column { width: self.width.min(most.max(if self.is_number { self.of_values } else { 0 })), ..self }
    }

    fn show(&self, cell: &str) -> String {
        let mut cell = cell.to_owned();
        if cell.width() > self.width {
            while cell.width() >= self.width && cell.pop().is_some() {}
            cell.push('…');
        }
        let padding = " ".repeat(self.width.saturating_sub(cell.width()));
        if self.is_number { padding + &cell } else { cell + &padding }
    }
}

/// The widest text is cut first. If that is not enough, the last columns are left out.
fn fitted(columns: &[Column], width: usize) -> Vec<Column> {
    let fits = |columns: &[Column], most: usize| {
        columns
            .iter()
            .map(|column| column.cut_to(most).width + GAP.len())
            .sum::<usize>()
            .saturating_sub(GAP.len())
            <= width
    };
    let shown = (2..=columns.len()).take_while(|&shown| fits(&columns[..shown], NARROWEST)).last();
    let shown = &columns[..shown.unwrap_or(columns.len().min(1))];
    let widest = shown.iter().map(|column| column.width).max().unwrap_or(0);
    let most = (NARROWEST..=widest).rfind(|&most| fits(shown, most)).unwrap_or(NARROWEST);
    shown.iter().map(|column| column.cut_to(most)).collect()
}

fn is_number_or_null(cell: &str) -> bool {
    ["", "NULL", r"\N"].contains(&cell) || cell.parse::<f64>().is_ok()
}

/// No value may steer the terminal.
fn cell(value: impl AsRef<[u8]>) -> String {
    let text = String::from_utf8_lossy(value.as_ref());
    match text.char_indices().nth(WIDEST) {
        Some((end, _)) => printable(&text[..end], "") + "…",
        None => printable(&text, ""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(width: usize) -> String {
        let mut screen = Screen::default();
        screen.name_columns(["name", "amount", "note"].iter());
        screen.push(["名前がとても長い人です", "1234567890.12345", "short"].iter());
        screen.render_within(width)
    }

    #[test]
    fn text_is_cut_and_then_columns_are_left_out() {
        assert!(shown(47).ends_with("\n名前がとても長い人です  1234567890.12345  short\n"));
        assert!(shown(46).ends_with("\n名前がとても長い人で…  1234567890.12345  short\n"));
        assert!(shown(38).ends_with(
            "\n名前がとても長い人…   1234567890.12345\n… and 1 more column; -o or a pipe takes them all\n"
        ));
    }
}
