//! What values look like: the evidence by which a row is told from a header, a ruler or a footer.

const MARKERS: [&str; 12] =
    ["NA", "N/A", "#N/A", "NULL", "None", "NaN", "nil", "(null)", "<NA>", "-", "?", r"\N"];

/// Whether some exporter writes this for no value.
pub fn is_marker(value: &[u8]) -> bool {
    MARKERS.iter().any(|marker| value.eq_ignore_ascii_case(marker.as_bytes()))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Look {
    Missing,
    Number,
    /// Text with digits in it, such as a date, with `9` for each run of them.
    Pattern(Vec<u8>),
    Word,
}

impl Look {
    pub fn of(value: &[u8]) -> Look {
        let value = value.trim_ascii();
        if value.is_empty() || is_marker(value) {
            Look::Missing
        } else if !value.iter().any(u8::is_ascii_digit) {
            Look::Word
        } else if str::from_utf8(value).is_ok_and(|text| text.replace(',', ".").parse::<f64>().is_ok()) {
            Look::Number
        } else {
            let mut pattern: Vec<_> =
                value.iter().map(|&byte| if byte.is_ascii_digit() { b'9' } else { byte }).collect();
            pattern.dedup_by(|a, b| (*a, *b) == (b'9', b'9'));
            Look::Pattern(pattern)
        }
    }

    /// The look that all values have but the missing ones, and how many they are.
    pub fn shared_by<'a>(values: impl Iterator<Item = &'a [u8]>) -> Option<(Look, usize)> {
        let mut looks = values.map(Look::of).filter(|look| *look != Look::Missing);
        let first = looks.next()?;
        let rows = looks.try_fold(1, |rows, look| (look == first).then_some(rows + 1))?;
        Some((first, rows))
    }

    pub fn has_digits(&self) -> bool {
        matches!(self, Look::Number | Look::Pattern(_))
    }
}

/// Years name columns as often as they fill them.
pub fn is_year(value: &[u8]) -> bool {
    matches!(value.trim_ascii(), [b'1', b'8' | b'9', a, b] | [b'2', b'0', a, b] if a.is_ascii_digit() && b.is_ascii_digit())
}

/// A line such as `---+----`, which database shells draw under the names.
pub fn is_ruler<'a>(mut values: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
    let strokes = values.clone().flatten().filter(|byte| b"-=".contains(byte)).count();
    strokes >= 2
        && values.clone().any(|value| value.windows(2).any(|pair| pair == b"--" || pair == b"=="))
        && values.all(|value| !value.is_empty() && value.iter().all(|byte| b"-=+| ".contains(byte)))
}

/// A line such as `(2 rows)`, `2 rows selected.` or `Time taken: …`, with which they end.
pub fn is_footer(line: &[u8]) -> bool {
    let line = line.trim_ascii().to_ascii_lowercase();
    let counted = line.strip_prefix(b"(").unwrap_or(&line);
    let digits = counted.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let tells_rows = ["row", "rows", "row(s)", "record", "records", "record(s)"].iter().any(|noun| {
        let rest = counted[digits..].strip_prefix(format!(" {noun}").as_bytes());
        rest.is_some_and(|rest| {
            [")", " affected", " selected", " in set", " returned"]
                .iter()
                .any(|verb| rest.starts_with(verb.as_bytes()))
        })
    });
    (digits > 0 && tells_rows) || line.starts_with(b"time taken: ")
}
