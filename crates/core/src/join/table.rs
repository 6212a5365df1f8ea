//! The hash table of held records.
//!
//! Records are pushed first. `index` then makes the slots, when their number is known, so nothing is ever rehashed.
//! A slot is 0, or a tag from the key's hash above the address of the key's *last* entry. The entries of one
//! key form a ring, so the last links to the first. With one thread, the ring is in input order.
//!
//! A large table misses the cache twice for each key: at the slot and at the entry. Keys are therefore looked
//! up in batches. A batch's loads are started back to back, since only then do their page walks overlap.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wide::{bytemuck, u32x4, u64x2};
use xxhash_rust::xxh3::xxh3_64;

use super::Record;
use super::arena::{ADDRESS_BITS, Arena, Entry, HEAD, LINE, SLOT};
use super::key::NULL;
use crate::cpu::prefetch;
use crate::parallel::{self, lock};

const ADDRESS_MASK: u64 = (1 << ADDRESS_BITS) - 1;
const SLOTS_PER_ROW: usize = 2;
const BATCH: usize = 32;
/// The rows that a thread indexes at a time.
const STRETCH: usize = 32 << 10;

/// What the table adds to the size of each record.
pub const ROW_OVERHEAD: usize = HEAD + SLOTS_PER_ROW * SLOT;

pub struct Table {
    arena: Arena,
    budget: usize,
    rows: usize,
    /// The address of each stretch's first entry.
    stretches: Vec<usize>,
    /// An entry whose key another has.
    repeated: Option<Entry>,
}

/// The held records that share a key.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    slot: usize,
    pub last: Entry,
    record: Record<'a>,
}

/// A slot at which a search stops to look. It has no entry if it is vacant.
#[derive(Clone, Copy, Default)]
struct Candidate {
    slot: usize,
    entry: Option<Entry>,
}

impl Table {
    pub fn new(budget: u64) -> Table {
        let arena = Arena::new(budget);
        Table { budget: arena.capacity(), arena, rows: 0, stretches: Vec::new(), repeated: None }
    }

    pub fn clear(&mut self) {
        self.arena.truncate(0);
        self.stretches.clear();
        (self.rows, self.repeated) = (0, None);
    }

    pub fn rows(&self) -> u64 {
        self.rows as u64
    }

    /// The memory that the records will take once they are indexed.
    pub fn size(&self) -> usize {
        self.arena.end() + self.rows * SLOTS_PER_ROW * SLOT
    }

    /// Changes the budget, within the one that it was made with.
    pub fn set_budget(&mut self, budget: usize) {
        self.budget = budget.min(self.arena.capacity());
    }

    pub fn is_full(&self) -> bool {
        self.size() >= self.budget
    }

    /// Adds a record, or returns `false` if that would break the budget.
    #[inline(always)]
    pub fn insert(&mut self, record: Record) -> bool {
        let fits = self.size() + record.size() + ROW_OVERHEAD <= self.budget;
        if fits {
            self.push(record);
        }
        fits
    }

    #[inline(always)]
    pub(super) fn push(&mut self, record: Record) {
        self.count_row(self.arena.end());
        self.arena.push(record);
    }

    #[inline(always)]
    fn count_row(&mut self, address: usize) {
        if self.rows.is_multiple_of(STRETCH) {
            self.stretches.push(address);
        }
        self.rows += 1;
    }

    /// A key that the indexed records have more than once.
    pub fn repeated_key(&self) -> Option<&[u8]> {
        self.repeated.map(|entry| self.at(entry).key)
    }

    pub fn first_entry(&self) -> Option<Entry> {
        self.entries().next()
    }

    /// The next in input order.
    #[inline]
    pub fn entry_after(&self, entry: Entry) -> Option<Entry> {
        Some(self.arena.after(entry)).filter(|&next| next < self.arena.end()).map(Entry)
    }

    /// In input order.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.entries_in(0..self.arena.end())
    }

    #[inline(always)]
    fn entries_in(&self, mut addresses: Range<usize>) -> impl Iterator<Item = Entry> {
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let entry = (!addresses.is_empty()).then_some(Entry(addresses.start))?;
                self.arena.prefetch(entry.0 + 1024);
                addresses.start = self.arena.after(entry);
                Some(entry)
            },
        )
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.entries().map(|entry| self.at(entry))
    }

    #[inline(always)]
    pub fn at(&self, entry: Entry) -> Record<'_> {
        self.arena.record(entry)
    }

    /// The entry after this one among those of its key. The first follows the last.
    #[inline(always)]
    pub fn next_of_key(&self, entry: Entry) -> Entry {
        self.arena.link(entry)
    }

    /// Notes that an entry has a partner.
    #[inline(always)]
    pub fn mark(&self, entry: Entry) {
        // Looking first keeps threads from fighting over cache lines whose marks are set already.
        if !self.is_marked(entry) {
            self.arena.set_mark(entry, true);
        }
    }

    /// The last entry is marked last, so it stands for all of its key.
    #[inline(always)]
    pub fn mark_all(&self, group: Group) {
        let mut entry = group.last;
        while !self.is_marked(group.last) {
            entry = self.next_of_key(entry);
            self.arena.set_mark(entry, true);
        }
    }

    #[inline(always)]
    pub fn is_marked(&self, entry: Entry) -> bool {
        self.arena.is_marked(entry)
    }

    /// Makes the records findable.
    pub(super) fn index(&mut self, threads: usize) {
        let threads = threads.min(self.rows.div_ceil(4 * STRETCH));
        self.arena.make_slots(self.rows * SLOTS_PER_ROW, threads);
        self.repeated = None;
        if threads <= 1 {
            return self.link_in(0..self.arena.end(), false);
        }
        // Threads claim the slots of new keys. Rings are left to one thread, as is all else once most keys repeat.
        let (end, repeats) = (self.arena.end(), Mutex::new(Vec::new()));
        let ends = self.stretches[1..].iter().chain(std::iter::once(&end));
        let mut stretches = self.stretches.iter().zip(ends).map(|(&start, &end)| start..end);
        let is_worth_it = || lock(&repeats).last().is_none_or(|&(_, rows)| rows < STRETCH / 2);
        let shared = std::iter::from_fn(|| is_worth_it().then(|| stretches.next()).flatten());
        parallel::for_each(threads, shared, |stretch| {
            let rows = self.claim_slots(stretch.clone());
            lock(&repeats).extend((rows > 0).then_some((stretch, rows)));
        });
        let rest = stretches.next().map_or(end, |stretch| stretch.start)..end;
        for (stretch, _) in repeats.into_inner().expect("no thread panicked") {
            self.link_in(stretch, true);
        }
        self.link_in(rest, false);
    }

    /// Marks the entries whose key has a slot already, and counts them.
    fn claim_slots(&self, addresses: Range<usize>) -> usize {
        let keyed = self.entries_in(addresses).map(|entry| (entry, self.at(entry).key));
        let mut repeats = 0;
        let Ok(()) = self.search::<_, Infallible>(
            keyed.filter(|&(_, key)| key != NULL),
            |entry, key, hash, mut from| {
                while let Err(vacant) = self.find(key, hash, from) {
                    if self.arena.slots()[vacant]
                        .compare_exchange(0, slot_of(hash, entry), Relaxed, Relaxed)
                        .is_ok()
                    {
                        return Ok(());
                    }
                    from = self.candidate(hash, vacant);
                }
                self.arena.set_mark(entry, true);
                repeats += 1;
                Ok(())
            },
        );
        repeats
    }

    /// Makes each entry, or each marked one, the last of its key's ring.
    fn link_in(&mut self, mut addresses: Range<usize>, only_marked: bool) {
        let mut batch = [(Entry(0), 0); BATCH];
        while !addresses.is_empty() {
            let mut length = 0;
            while length < BATCH && !addresses.is_empty() {
                let entry = Entry(addresses.start);
                let key = self.at(entry).key;
                if key != NULL && (!only_marked || self.is_marked(entry)) {
                    batch[length] = (entry, xxh3_64(key));
                    length += 1;
                }
                addresses.start = self.arena.after(entry);
            }
            batch[..length].iter().for_each(|&(_, hash)| self.prefetch_slot(hash));
            for &(_, hash) in batch[..length].iter().filter(|_| self.repeated.is_some()) {
                self.arena.prefetch(self.candidate(hash, self.home(hash)).entry.map_or(0, |last| last.0));
            }
            for &(entry, hash) in &batch[..length] {
                let found = self.find(self.at(entry).key, hash, self.candidate(hash, self.home(hash)));
                let slot = found.map(|group| (group.slot, group.last)).map_or_else(
                    |vacant| vacant,
                    |(slot, last)| {
                        self.arena.set_link(entry, self.next_of_key(last));
                        self.arena.set_link(last, entry);
                        self.arena.set_mark(entry, false);
                        self.repeated.get_or_insert(entry);
                        slot
                    },
                );
                self.arena.slots()[slot].store(slot_of(hash, entry), Relaxed);
            }
        }
    }

    /// Keeps one record of each key. Returns whether that made enough room to be worth doing again.
    pub fn drop_repeats(&mut self) -> bool {
        self.index(1);
        for slot in self.arena.slots().iter().map(|slot| slot.load(Relaxed)).filter(|&slot| slot != 0) {
            self.mark(entry_in(slot));
        }
        let (rows, mut next, mut end) = (std::mem::take(&mut self.rows), self.first_entry(), 0);
        self.stretches.clear();
        while let Some(entry) = next {
            next = self.entry_after(entry);
            if self.is_marked(entry) {
                self.arena.move_back(entry, end);
                self.count_row(end);
                end = self.arena.after(Entry(end));
            }
        }
        self.arena.truncate(end);
        self.rows <= rows - rows.div_ceil(16)
    }

    /// Calls `visit` for each record in turn, with the group of its key.
    #[inline(always)]
    pub fn look_up<'r, E>(
        &self,
        mut records: impl Iterator<Item = Record<'r>>,
        mut visit: impl FnMut(Record<'r>, Option<Group>) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.arena.slots().is_empty() {
            return records.try_for_each(|record| visit(record, None));
        }
        self.search(
            records.map(|record| (record.body, record.key)),
            #[inline(always)]
            |body, key, hash, from| visit(Record { key, body }, self.find(key, hash, from).ok()),
        )
    }

    /// Calls `visit` for each item in turn, with its key, that key's hash, and where the search for it starts.
    #[inline(always)]
    fn search<'k, T: Copy + Default, E>(
        &self,
        items: impl Iterator<Item = (T, &'k [u8])>,
        mut visit: impl FnMut(T, &'k [u8], u64, Candidate) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut items = items.fuse();
        // The last byte that a usual entry's reader touches.
        let reach = (self.arena.end() / self.rows + 24).min(192);
        let mut batches = [[((T::default(), NULL), 0, Candidate::default()); BATCH]; 2];
        let ([mut next, mut ready], mut waiting) = (batches.each_mut(), 0);
        loop {
            let mut length = 0;
            for (place, item) in next.iter_mut().zip(&mut items) {
                (place.0, place.1, length) = (item, xxh3_64(item.1), length + 1);
            }
            next[..length].iter().for_each(|&(_, hash, _)| self.prefetch_slot(hash));
            for &((item, key), hash, candidate) in &ready[..waiting] {
                visit(item, key, hash, candidate)?;
            }
            if length == 0 {
                return Ok(());
            }
            for (_, hash, candidate) in &mut next[..length] {
                *candidate = self.candidate(*hash, self.home(*hash));
            }
            for offset in [0, reach / 2, reach] {
                for (.., candidate) in &next[..length] {
                    self.arena.prefetch(candidate.entry.map_or(0, |entry| entry.0) + offset);
                }
            }
            (next, ready, waiting) = (ready, next, length);
        }
    }

    /// Calls `visit` for each of a group's records.
    #[inline(always)]
    pub fn for_each_member<E>(
        &self,
        group: Group,
        mut visit: impl FnMut(Record) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut entry = self.next_of_key(group.last);
        while entry != group.last {
            visit(self.at(entry))?;
            entry = self.next_of_key(entry);
        }
        visit(group.record)
    }

    /// The key's group, or else the vacant slot where it belongs. The search starts with `candidate`.
    #[inline(always)]
    fn find(&self, key: &[u8], hash: u64, mut candidate: Candidate) -> Result<Group<'_>, usize> {
        while let Candidate { slot, entry: Some(last) } = candidate {
            let record = self.at(last);
            if is_same(record.key, key) {
                return Ok(Group { slot, last, record });
            }
            candidate = self.candidate(hash, self.after(slot));
        }
        Err(candidate.slot)
    }

    /// The first slot from `slot` on that is vacant or has the hash's tag.
    #[inline(always)]
    fn candidate(&self, hash: u64, mut slot: usize) -> Candidate {
        loop {
            // Looking at the whole line takes less time than a wrong guess at where the search stops.
            let line =
                self.arena.slots()[slot - slot % LINE..].first_chunk::<LINE>().expect("lines are whole");
            let stops = stops_in(line, hash) >> (slot % LINE);
            if stops != 0 {
                let slot = slot + stops.trailing_zeros() as usize;
                let found = line[slot % LINE].load(Relaxed);
                return Candidate { slot, entry: (found != 0).then_some(entry_in(found)) };
            }
            slot = self.after(slot | (LINE - 1));
        }
    }

    #[inline(always)]
    fn prefetch_slot(&self, hash: u64) {
        prefetch(self.arena.slots().as_ptr().wrapping_add(self.home(hash)));
    }

    /// The first slot to try, which starts a line, so that few searches leave it.
    /// It depends on the high bits of the hash, and the tag on the low ones.
    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.arena.slots().len() as u128) >> 64) as usize / LINE * LINE
    }

    #[inline(always)]
    fn after(&self, slot: usize) -> usize {
        if slot + 1 == self.arena.slots().len() { 0 } else { slot + 1 }
    }
}

/// A bit for each slot that is vacant or has the hash's tag. Only a vacant one has the tag 0.
#[inline(always)]
fn stops_in(line: &[AtomicU64; LINE], hash: u64) -> u32 {
    let wanted = u32x4::splat((tag(hash) >> ADDRESS_BITS) as u32);
    let tags_of = |first: usize| {
        u64x2::from([line[first].load(Relaxed), line[first + 2].load(Relaxed)]) >> ADDRESS_BITS as u32
    };
    let four_from = |first: usize| {
        const { assert!(cfg!(target_endian = "little"), "a word's low half is the earlier lane") };
        let tags: u32x4 = bytemuck::cast(tags_of(first) | tags_of(first + 1) << 32);
        (tags.simd_eq(wanted) | tags.simd_eq(u32x4::ZERO)).to_bitmask()
    };
    four_from(0) | four_from(4) << 4
}

/// Most keys are short, and a call to compare them would cost more than the comparing.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        length @ 4..=16 => {
            let (middle, word) =
                (length / 8 * 4, |key: &[u8], at: usize| key[at..].first_chunk::<4>().copied());
            [0, middle, length - 4 - middle, length - 4].into_iter().all(|at| word(a, at) == word(b, at))
        }
        _ => a == b,
    }
}

/// Never 0, so that a used slot is never 0.
#[inline(always)]
fn tag(hash: u64) -> u64 {
    (hash | 1) << ADDRESS_BITS
}

#[inline(always)]
fn slot_of(hash: u64, last: Entry) -> u64 {
    tag(hash) | last.0 as u64
}

#[inline(always)]
fn entry_in(slot: u64) -> Entry {
    Entry((slot & ADDRESS_MASK) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_index_every_row_once_however_keys_repeat() {
        const ROWS: u32 = 300_000;
        for keys in [ROWS, ROWS - 1000, ROWS / 3, 5] {
            let mut table = Table::new(1 << 30);
            for row in 0..ROWS {
                table.push(Record { key: &(row % keys).to_le_bytes(), body: &row.to_le_bytes() });
            }
            table.index(3);
            assert_eq!(table.repeated_key().is_some(), keys < ROWS);
            assert!(!table.entries().any(|entry| table.is_marked(entry)));
            let (wanted, mut found) = (Vec::from_iter((0..keys).map(u32::to_le_bytes)), Vec::new());
            let Ok(()) = table.look_up::<Infallible>(
                wanted.iter().map(|key| Record { key, body: &[] }),
                |probe, group| {
                    table.for_each_member(group.unwrap(), |held| {
                        assert_eq!(held.key, probe.key);
                        found.push(u32::from_le_bytes(held.body.try_into().unwrap()));
                        Ok(())
                    })
                },
            );
            found.sort();
            assert!(found.into_iter().eq(0..ROWS));
        }
    }
}
