//! The memory of a hash table: its entries, and after them its slots.
//!
//! One allocation holds both, so the budget bounds it exactly. An entry is a mark, a link and a record. Threads
//! that share the arena change only marks and slots, which are atomic. A mark lies beside its key because a
//! bitmap would cost another cache miss, on a line that all threads write.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use super::Record;
use crate::cpu::prefetch;
use crate::machine::prefer_huge_pages;
use crate::{append, parallel};

const LINK: usize = 5;
pub(super) const ADDRESS_BITS: usize = 8 * LINK;
pub(super) const HEAD: usize = 1 + LINK;
pub(super) const SLOT: usize = size_of::<AtomicU64>();
/// The slots in a cache line.
pub(super) const LINE: usize = 8;
/// The most that aligning the slots and filling their last line can take.
const SLACK: usize = 2 * LINE * SLOT;
const _: () = assert!(SLACK >= append::SPAN, "pushing the last entry must not move the others");

/// Where a record is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entry(pub(super) usize);

pub(super) struct Arena {
    /// The slots are in its spare capacity.
    entries: Vec<u8>,
    slots: Range<usize>,
}

impl Arena {
    /// Reserving takes address space only. Pages become memory as entries reach them.
    pub fn new(budget: u64) -> Arena {
        let (mut budget, mut entries) = (budget.min(1 << ADDRESS_BITS) as usize, Vec::new());
        while entries.try_reserve_exact(budget + SLACK).is_err() {
            budget /= 2;
        }
        prefer_huge_pages(entries.as_ptr(), entries.capacity());
        Arena { entries, slots: 0..0 }
    }

    pub fn capacity(&self) -> usize {
        self.entries.capacity() - SLACK
    }

    /// The address of the entry that would come next.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.entries.len()
    }

    pub fn truncate(&mut self, end: usize) {
        self.entries.truncate(end);
        self.slots = 0..0;
    }

    /// The entry is unmarked, and links to itself. It ends the slots.
    #[inline(always)]
    pub fn push(&mut self, record: Record) {
        self.slots = 0..0;
        self.entries.extend_from_slice(&(self.end() << 8).to_le_bytes()[..HEAD]);
        record.write_to(&mut self.entries);
    }

    /// Moves an entry to an earlier address, as if it were pushed there.
    pub fn move_back(&mut self, entry: Entry, to: usize) {
        let end = self.after(entry);
        self.entries.copy_within(entry.0..end, to);
        self.entries[to..to + HEAD].copy_from_slice(&(to << 8).to_le_bytes()[..HEAD]);
    }

    /// They are all 0, and fill whole cache lines.
    pub fn make_slots(&mut self, count: usize, threads: usize) {
        self.entries.reserve(count * SLOT + SLACK);
        let count = count.next_multiple_of(LINE);
        let (end, spare) = (self.end(), self.entries.spare_capacity_mut());
        let padding = spare.as_ptr().addr().wrapping_neg() % (LINE * SLOT);
        let pieces = spare[padding..padding + count * SLOT].chunks_mut(4 << 20);
        parallel::for_each(threads, pieces, |piece| piece.fill(MaybeUninit::new(0)));
        self.slots = end + padding..end + padding + count * SLOT;
    }

    #[inline(always)]
    pub fn slots(&self) -> &[AtomicU64] {
        if self.slots.is_empty() {
            return &[];
        }
        // SAFETY: `make_slots` aligned and zeroed them, and whatever could move or overwrite them ends them.
        unsafe {
            slice::from_raw_parts(self.entries.as_ptr().add(self.slots.start).cast(), self.slots.len() / SLOT)
        }
    }

    #[inline(always)]
    pub fn record(&self, entry: Entry) -> Record<'_> {
        Record::read_at(entry.0 + HEAD, |range| self.bytes(range))
    }

    /// The address of the next entry, or `end`.
    #[inline(always)]
    pub fn after(&self, entry: Entry) -> usize {
        entry.0 + HEAD + self.record(entry).size()
    }

    #[inline(always)]
    pub fn link(&self, entry: Entry) -> Entry {
        let mut word = [0; 8];
        word[..LINK].copy_from_slice(self.bytes(entry.0 + 1..entry.0 + HEAD));
        Entry(u64::from_le_bytes(word) as usize)
    }

    #[inline(always)]
    pub fn set_link(&mut self, entry: Entry, to: Entry) {
        self.entries[entry.0 + 1..entry.0 + HEAD].copy_from_slice(&to.0.to_le_bytes()[..LINK]);
    }

    #[inline(always)]
    pub fn is_marked(&self, entry: Entry) -> bool {
        self.mark(entry).load(Relaxed) != 0
    }

    #[inline(always)]
    pub fn set_mark(&self, entry: Entry, is_marked: bool) {
        self.mark(entry).store(is_marked.into(), Relaxed);
    }

    #[inline(always)]
    pub fn prefetch(&self, address: usize) {
        prefetch(self.entries.as_ptr().wrapping_add(address));
    }

    #[inline(always)]
    fn mark(&self, entry: Entry) -> &AtomicU8 {
        assert!(entry.0 < self.end());
        // SAFETY: it is within the entries. No slice from `bytes` covers the mark of an entry of this arena.
        unsafe { &*self.entries.as_ptr().add(entry.0).cast() }
    }

    /// A slice of all entries would cover marks, which may change under it.
    #[inline(always)]
    fn bytes(&self, range: Range<usize>) -> &[u8] {
        assert!(range.start <= range.end && range.end <= self.end());
        // SAFETY: it is within the entries, and links and records change only through `&mut self`.
        unsafe { slice::from_raw_parts(self.entries.as_ptr().add(range.start), range.end - range.start) }
    }
}
