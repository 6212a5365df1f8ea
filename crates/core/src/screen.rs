//! A result for people: its first rows, aligned, and a count of the rest.

use unicode_width::UnicodeWidthStr;

use crate::text::{count, printable};

const MOST_ROWS: usize = 40;
const WIDEST: usize = 60;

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

    /// Columns of numbers stand to the right.
    pub fn render(self) -> String {
        let lines = || self.names.iter().chain(&self.rows);
        let layout: Vec<_> = (0..lines().map(Vec::len).max().unwrap_or(0))
            .map(|column| {
                let is_number =
                    |row: &Vec<String>| row.get(column).is_none_or(|cell| is_number_or_null(cell));
                let width = lines().filter_map(|line| Some(line.get(column)?.width())).max().unwrap_or(0);
                (width, !self.rows.is_empty() && self.rows.iter().all(is_number))
            })
            .collect();
        let ruler =
            self.names.is_some().then(|| layout.iter().map(|&(width, _)| "-".repeat(width)).collect());
        let mut text = String::new();
        for line in self.names.iter().chain(&ruler).chain(&self.rows) {
            let pad = |(cell, &(width, is_number)): (&String, &(usize, bool))| {
                let padding = " ".repeat(width - cell.width());
                if is_number { padding + cell } else { format!("{cell}{padding}") }
            };
            text.extend([line.iter().zip(&layout).map(pad).collect::<Vec<_>>().join("  ").trim_end(), "\n"]);
        }
        if self.left_out > 0 {
            text += &format!("… and {}; -o or a pipe takes them all\n", count(self.left_out, "more row"));
        }
        text
    }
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
