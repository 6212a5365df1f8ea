//! All the files of a scan, shared among threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow::array::UInt32Array;
use mrjoin_core::error::Result;
use mrjoin_core::parallel::lock;
use mrjoin_values::Strings;

use crate::layout::{Layout, TextLayout};
use crate::partition;
use crate::reading::{Bounds, Counts, Piece, Reading, Source, Split, Values};
use crate::stored::{GroupPiece, StoredFile};
use crate::text::{TextCursor, TextFiles};

/// Given the bounds of each field, says whether a row group may have a row that is wanted.
pub type GroupTest<'a> = dyn Fn(&dyn Fn(usize) -> Option<Bounds>) -> bool + Sync + 'a;

pub struct Reader {
    reading: Arc<Reading>,
    splits: Vec<Split>,
    text: Vec<TextFiles>,
    /// The Parquet and ORC files, each with the number of its split.
    columnar: Vec<(usize, Mutex<Groups>)>,
    /// How many of those some thread has begun.
    begun: AtomicUsize,
}

enum Groups {
    Unopened,
    Left(Arc<StoredFile>, std::vec::IntoIter<usize>),
    Done,
}

type NumberedSplit<'a> = (usize, &'a Split);

/// The splits of each layout of text.
fn by_layout(splits: &[Split]) -> Vec<(Arc<TextLayout>, Vec<NumberedSplit<'_>>)> {
    let mut groups: Vec<(Arc<TextLayout>, Vec<_>)> = Vec::new();
    for (number, split) in splits.iter().enumerate() {
        let Layout::Text(layout) = &split.layout else { continue };
        match groups.iter_mut().find(|(known, _)| Arc::ptr_eq(known, layout)) {
            Some((_, group)) => group.push((number, split)),
            None => groups.push((layout.clone(), vec![(number, split)])),
        }
    }
    groups
}

impl Reader {
    pub fn open(splits: Vec<Split>, reading: Arc<Reading>) -> Result<Reader> {
        let text = by_layout(&splits)
            .into_iter()
            .map(|(layout, own)| TextFiles::open(layout, &own))
            .collect::<Result<_>>()?;
        let columnar = (0..splits.len()).filter(|&number| splits[number].layout.as_text().is_none());
        let columnar = columnar.map(|number| (number, Mutex::new(Groups::Unopened))).collect();
        Ok(Reader { reading, splits, text, columnar, begun: AtomicUsize::new(0) })
    }

    pub fn cursor<'a>(&'a self, may_pass: &'a GroupTest<'a>) -> Cursor<'a> {
        Cursor {
            reader: self,
            may_pass,
            texts_begun: 0,
            file: None,
            helped: 0,
            current: Current::Nothing,
            split: 0,
            counts: Counts::default(),
        }
    }

    /// What no cursor has counted, once all have ended.
    pub fn last_counts(&self) -> Counts {
        let mut counts = Counts::default();
        counts.tally.blank = self.text.iter().map(TextFiles::blank_rows).sum();
        counts.tally.read = counts.tally.blank;
        counts
    }
}

/// One thread's place in the files. It begins files while there are any, and then helps with the others'.
pub struct Cursor<'a> {
    reader: &'a Reader,
    may_pass: &'a GroupTest<'a>,
    texts_begun: usize,
    /// The columnar file whose row groups it takes.
    file: Option<usize>,
    /// How many files it has come to help with.
    helped: usize,
    current: Current<'a>,
    split: usize,
    counts: Counts,
}

enum Current<'a> {
    Nothing,
    Text(Box<TextCursor<'a>>),
    Group(GroupPiece),
}

impl Cursor<'_> {
    /// Moves to the next piece, which the cursor then is. Returns whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let split = match &mut self.current {
                Current::Nothing => None,
                Current::Text(text) => text.advance()?,
                Current::Group(group) => group.advance().then_some(self.split),
            };
            if let Some(split) = split {
                self.split = split;
                return Ok(true);
            }
            self.counts = self.take_counts();
            self.current = Current::Nothing;
            if let Some(files) = self.reader.text.get(self.texts_begun) {
                self.texts_begun += 1;
                self.current = Current::Text(Box::new(TextCursor::new(files, &self.reader.reading)));
            } else if !self.claim_group()? {
                return Ok(false);
            }
        }
    }

    fn claim_group(&mut self) -> Result<bool> {
        let Reader { columnar, begun, splits, reading, .. } = self.reader;
        loop {
            let index = self.file.take().unwrap_or_else(|| match begun.fetch_add(1, Relaxed) {
                unbegun if unbegun < columnar.len() => unbegun,
                _ => {
                    self.helped += 1;
                    self.helped - 1
                }
            });
            let Some((number, groups)) = columnar.get(index) else { return Ok(false) };
            let mut groups = lock(groups);
            if let Groups::Unopened = *groups {
                *groups = Groups::Done;
                *groups = self.open(&splits[*number])?;
            }
            if let Groups::Left(file, left) = &mut *groups
                && let Some(group) = left.next()
            {
                let file = file.clone();
                drop(groups);
                self.counts.tally.read += file.groups[group];
                self.counts.bytes += splits[*number].file.status.size / file.groups.len() as u64;
                self.current = Current::Group(file.read(group, &splits[*number].layout, reading)?);
                (self.split, self.file) = (*number, Some(index));
                return Ok(true);
            }
            *groups = Groups::Done;
        }
    }

    fn open(&mut self, split: &Split) -> Result<Groups> {
        let (file, reading) = (
            split.opened.get().cloned().map_or_else(|| StoredFile::open(&split.file), Ok)?,
            &self.reader.reading,
        );
        file.check_belongs(&split.layout, reading)?;
        let may_pass =
            |&group: &usize| (self.may_pass)(&|field| file.bounds(group, field, &split.layout, reading));
        let (needed, skipped): (Vec<_>, Vec<_>) = file.groups_within(split).into_iter().partition(may_pass);
        self.counts.skipped += skipped.iter().map(|&group| file.groups[group]).sum::<u64>();
        Ok(Groups::Left(file, needed.into_iter()))
    }

    /// Those since the last call.
    pub fn take_counts(&mut self) -> Counts {
        let mut counts = std::mem::take(&mut self.counts);
        if let Current::Text(text) = &mut self.current {
            counts.add(text.take_counts());
        }
        counts
    }
}

impl Piece for Cursor<'_> {
    fn rows(&self) -> usize {
        match &self.current {
            Current::Nothing => 0,
            Current::Text(text) => text.piece.rows(),
            Current::Group(group) => group.rows(),
        }
    }

    /// Here any field may be asked for.
    fn column(&mut self, field: usize, rows: Option<&[u32]>) -> Result<Values> {
        let piece: &mut dyn Piece = match &mut self.current {
            Current::Nothing => unreachable!("the cursor is at a piece"),
            Current::Text(text) => &mut text.piece,
            Current::Group(group) => group,
        };
        any_column(piece, &self.reader.splits[self.split], &self.reader.reading, field, rows)
    }
}

/// A field of a piece, or one that its file's path gives.
pub fn any_column(
    piece: &mut dyn Piece,
    split: &Split,
    reading: &Reading,
    field: usize,
    rows: Option<&[u32]>,
) -> Result<Values> {
    let dictionary = match reading.fields[field].source {
        Source::Partition(index) => {
            partition::column(&[split.partition[index].as_deref()], &reading.fields[field], reading)?
        }
        Source::FileName => Strings::column([Some(split.file.location.uri())]),
        _ => return piece.column(field, rows),
    };
    Ok(Values::Coded {
        dictionary,
        codes: UInt32Array::from(vec![0; rows.map_or(piece.rows(), <[u32]>::len)]),
    })
}
