//! The hash table of held records.
//!
//! One allocation holds everything, so the budget bounds it exactly. Entries come first, each a link and a
//! record. `index` then appends the slots, when their number is known, so nothing is ever rehashed.
//!
//! A slot is 0, or a tag from the key's hash above the address of the key's *last* entry. The entries of one
//! key form a ring in input order, so the last links to the first.
//!
//! A large table misses the cache twice for each key: at the slot and at the entry. Keys are therefore looked
//! up in batches, and a batch's loads are all started before any is needed.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use xxhash_rust::xxh3::xxh3_64;

use super::Record;
use super::key::NULL;
use crate::machine::{prefer_huge_pages, prefetch};

const LINK: usize = 5;
const ADDRESS_BITS: usize = 8 * LINK;
const ADDRESS_MASK: u64 = (1 << ADDRESS_BITS) - 1;
const SLOT: usize = 8;
const SLOTS_PER_ROW: usize = 2;
const BATCH: usize = 32;

/// What the table adds to the size of each record.
pub const ROW_OVERHEAD: usize = LINK + SLOTS_PER_ROW * SLOT + 1;

pub struct Table {
    arena: Vec<u8>,
    budget: usize,
    rows: usize,
    /// The end of the entries, and the start of the slots.
    slots_at: usize,
    slots: usize,
    /// A bit for each slot: a streamed row had this key.
    matched: Vec<AtomicU64>,
    /// A bit for each four bytes of the entries, for joins in which rows of one key can fare differently.
    matched_entries: OnceLock<Vec<AtomicU64>>,
    keys: usize,
    /// An entry whose key an earlier one has.
    repeated: Option<usize>,
}

/// Where a record is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry(usize);

/// The held records that share a key.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    slot: usize,
    address: usize,
    last: Record<'a>,
}

impl Group<'_> {
    #[inline(always)]
    pub fn last(self) -> Entry {
        Entry(self.address)
    }
}

/// A slot at which a search stops to look. It has no address if it is vacant.
#[derive(Clone, Copy, Default)]
struct Candidate {
    slot: usize,
    address: Option<usize>,
}

impl Table {
    pub fn new(budget: u64) -> Table {
        // Reserving takes address space only. Pages become memory as entries reach them.
        let mut budget = budget.min(ADDRESS_MASK) as usize;
        let mut arena = Vec::new();
        while arena.try_reserve_exact(budget).is_err() {
            budget /= 2;
        }
        prefer_huge_pages(&arena);
        Table {
            arena,
            budget,
            rows: 0,
            slots_at: 0,
            slots: 0,
            matched: Vec::new(),
            matched_entries: OnceLock::new(),
            keys: 0,
            repeated: None,
        }
    }

    pub fn clear(&mut self) {
        self.arena.clear();
        self.matched_entries.take();
        (self.rows, self.slots_at, self.slots, self.keys) = (0, 0, 0, 0);
    }

    pub fn rows(&self) -> u64 {
        self.rows as u64
    }

    /// The memory that the records will take once they are indexed.
    pub fn size(&self) -> usize {
        self.slots_at + self.rows * (ROW_OVERHEAD - LINK)
    }

    /// Changes the budget, within the one that it was made with.
    pub fn set_budget(&mut self, budget: usize) {
        self.budget = budget.min(self.arena.capacity());
    }

    pub fn is_full(&self) -> bool {
        self.size() >= self.budget
    }

    /// Adds a record, or returns `false` if that would break the budget.
    #[inline]
    pub fn insert(&mut self, record: Record) -> bool {
        let fits = self.size() + record.size() + ROW_OVERHEAD <= self.budget;
        if fits {
            self.push(record);
        }
        fits
    }

    #[inline]
    pub(super) fn push(&mut self, record: Record) {
        self.arena.extend_from_slice(&self.slots_at.to_le_bytes()[..LINK]);
        record.write_to(&mut self.arena);
        self.slots_at = self.arena.len();
        self.rows += 1;
    }

    /// A key that the indexed records have more than once.
    pub fn repeated_key(&self) -> Option<&[u8]> {
        self.repeated.map(|address| self.record(address).key)
    }

    pub fn first_entry(&self) -> Option<Entry> {
        (self.slots_at > 0).then_some(Entry(0))
    }

    /// The next in input order.
    #[inline]
    pub fn entry_after(&self, entry: Entry) -> Option<Entry> {
        Some(entry.0 + LINK + self.at(entry).size()).filter(|&next| next < self.slots_at).map(Entry)
    }

    #[inline(always)]
    pub fn at(&self, entry: Entry) -> Record<'_> {
        self.record(entry.0)
    }

    /// The entry after this one among those of its key. The first follows the last.
    #[inline(always)]
    pub fn next_of_key(&self, entry: Entry) -> Entry {
        Entry(self.link(entry.0))
    }

    #[inline]
    pub fn mark_entry(&self, entry: Entry) {
        let (word, bit) = self.bit_of(entry);
        if word.load(Relaxed) & bit == 0 {
            word.fetch_or(bit, Relaxed);
        }
    }

    #[inline]
    pub fn is_entry_marked(&self, entry: Entry) -> bool {
        let (word, bit) = self.bit_of(entry);
        word.load(Relaxed) & bit != 0
    }

    pub fn marked_entries(&self) -> u64 {
        self.matched_entries
            .get()
            .into_iter()
            .flatten()
            .map(|bits| u64::from(bits.load(Relaxed).count_ones()))
            .sum()
    }

    #[inline]
    fn bit_of(&self, Entry(address): Entry) -> (&AtomicU64, u64) {
        let bits = self
            .matched_entries
            .get_or_init(|| (0..=self.slots_at / 256).map(|_| AtomicU64::default()).collect());
        (&bits[address / 256], 1 << (address / 4 % 64))
    }

    /// Every record, in input order.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let mut address = 0;
        std::iter::from_fn(move || {
            let record = (address < self.slots_at).then(|| self.record(address))?;
            address += LINK + record.size();
            Some(record)
        })
    }

    /// Makes the records findable.
    pub(super) fn index(&mut self) {
        self.slots = self.rows * SLOTS_PER_ROW;
        self.arena.resize(self.slots_at + self.slots * SLOT, 0);
        self.matched.clear();
        self.matched.resize_with(self.slots.div_ceil(64), AtomicU64::default);
        let mut repeated = None;
        let mut batch = [(0, 0); BATCH];
        let mut address = 0;
        while address < self.slots_at {
            let mut length = 0;
            while length < BATCH && address < self.slots_at {
                let record = self.record(address);
                if record.key != NULL {
                    batch[length] = (address, self.hash_and_prefetch(record.key));
                    length += 1;
                }
                address += LINK + record.size();
            }
            for &(address, hash) in &batch[..length] {
                if self.link_in(address, hash) {
                    repeated.get_or_insert(address);
                }
            }
        }
        self.repeated = repeated;
    }

    /// Keeps one record of each key. Returns whether that made enough room to be worth doing again.
    pub fn drop_repeats(&mut self) -> bool {
        const KEPT: [u8; LINK] = [u8::MAX; LINK];
        self.index();
        for at in (self.slots_at..self.arena.len()).step_by(SLOT) {
            if self.arena[at..at + SLOT] != [0; SLOT] {
                let address = self.link(at);
                self.arena[address..address + LINK].copy_from_slice(&KEPT);
            }
        }
        let (rows, mut from, mut to) = (self.rows, 0, 0);
        while from < self.slots_at {
            let length = LINK + self.record(from).size();
            if self.arena[from..from + LINK] == KEPT {
                self.arena.copy_within(from..from + length, to);
                self.arena[to..to + LINK].copy_from_slice(&to.to_le_bytes()[..LINK]);
                to += length;
            }
            from += length;
        }
        self.arena.truncate(to);
        (self.rows, self.slots_at, self.slots, self.keys) = (self.keys, to, 0, 0);
        self.rows <= rows - rows.div_ceil(16)
    }

    /// Makes an entry the last of its key's ring. Returns whether the key was known.
    #[inline]
    fn link_in(&mut self, address: usize, hash: u64) -> bool {
        let found = self.find(self.record(address).key, hash, self.candidate(hash, self.home(hash)));
        let found = found.map(|group| (group.slot, group.address));
        let slot = match found {
            Ok((slot, last)) => {
                self.arena.copy_within(last..last + LINK, address);
                self.arena[last..last + LINK].copy_from_slice(&address.to_le_bytes()[..LINK]);
                slot
            }
            Err(vacant) => {
                self.keys += 1;
                vacant
            }
        };
        let at = self.slots_at + slot * SLOT;
        self.arena[at..at + SLOT].copy_from_slice(&(tag(hash) | address as u64).to_le_bytes());
        found.is_ok()
    }

    /// Calls `visit` for each record in turn, with the group of its key.
    #[inline(always)]
    pub fn look_up<'r, E>(
        &self,
        mut records: impl Iterator<Item = Record<'r>>,
        mut visit: impl FnMut(Record<'r>, Option<Group>) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.keys == 0 {
            return records.try_for_each(|record| visit(record, None));
        }
        let is_wide = self.slots_at > 64 * self.rows;
        let mut batch = [(Record::default(), 0, Candidate::default()); BATCH];
        loop {
            let mut length = 0;
            for ((record, hash, _), next) in batch.iter_mut().zip(records.by_ref()) {
                (*record, *hash) = (next, self.hash_and_prefetch(next.key));
                length += 1;
            }
            for (_, hash, candidate) in &mut batch[..length] {
                *candidate = self.candidate(*hash, self.home(*hash));
                let address = candidate.address.unwrap_or(0);
                prefetch(&self.arena, address);
                prefetch(&self.arena, address + 48);
                if is_wide {
                    prefetch(&self.arena, address + 112);
                }
            }
            for &(record, hash, candidate) in &batch[..length] {
                visit(record, self.find(record.key, hash, candidate).ok())?;
            }
            if length < BATCH {
                return Ok(());
            }
        }
    }

    /// Calls `visit` for each of a group's records, in input order.
    #[inline(always)]
    pub fn for_each_member<E>(
        &self,
        group: Group,
        mut visit: impl FnMut(Record) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut address = self.link(group.address);
        while address != group.address {
            visit(self.record(address))?;
            address = self.link(address);
        }
        visit(group.last)
    }

    #[inline]
    pub fn mark_matched(&self, group: Group) {
        // Looking first keeps threads from fighting over cache lines whose bits are set already.
        if !self.is_matched(group) {
            self.matched[group.slot / 64].fetch_or(1 << (group.slot % 64), Relaxed);
        }
    }

    #[inline]
    pub fn is_matched(&self, group: Group) -> bool {
        self.matched[group.slot / 64].load(Relaxed) >> (group.slot % 64) & 1 == 1
    }

    /// Whether each row has a key of its own, and each key was matched.
    pub fn is_all_matched(&self) -> bool {
        self.matched.iter().map(|bits| bits.load(Relaxed).count_ones() as usize).sum::<usize>() == self.rows
    }

    /// The key's group, or else the vacant slot where it belongs. The search starts with `candidate`.
    #[inline(always)]
    fn find(&self, key: &[u8], hash: u64, mut candidate: Candidate) -> Result<Group<'_>, usize> {
        while let Candidate { slot, address: Some(address) } = candidate {
            let last = self.record(address);
            if is_same(last.key, key) {
                return Ok(Group { slot, address, last });
            }
            candidate = self.candidate(hash, self.after(slot));
        }
        Err(candidate.slot)
    }

    /// The first slot from `slot` on that is vacant or has the hash's tag.
    #[inline(always)]
    fn candidate(&self, hash: u64, mut slot: usize) -> Candidate {
        loop {
            let at = self.slots_at + slot * SLOT;
            match u64::from_le_bytes(self.arena[at..at + SLOT].try_into().expect("a slot is eight bytes")) {
                0 => return Candidate { slot, address: None },
                found if found & !ADDRESS_MASK == tag(hash) => {
                    return Candidate { slot, address: Some((found & ADDRESS_MASK) as usize) };
                }
                _ => slot = self.after(slot),
            }
        }
    }

    #[inline(always)]
    fn hash_and_prefetch(&self, key: &[u8]) -> u64 {
        let hash = xxh3_64(key);
        prefetch(&self.arena, self.slots_at + self.home(hash) * SLOT);
        hash
    }

    /// The first slot to try. It depends on the high bits of the hash, and the tag on the low ones.
    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.slots as u128) >> 64) as usize
    }

    #[inline(always)]
    fn after(&self, slot: usize) -> usize {
        if slot + 1 == self.slots { 0 } else { slot + 1 }
    }

    #[inline(always)]
    fn link(&self, address: usize) -> usize {
        // Slots follow the entries, so there are always eight bytes to read.
        let word = self.arena[address..address + 8].try_into().expect("eight bytes");
        (u64::from_le_bytes(word) & ADDRESS_MASK) as usize
    }

    #[inline(always)]
    fn record(&self, address: usize) -> Record<'_> {
        Record::take(&mut &self.arena[address + LINK..]).expect("an entry starts here")
    }
}

/// Most keys are short, and a call to compare them would cost more than the comparing.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        4..8 => (a.first_chunk::<4>(), a.last_chunk::<4>()) == (b.first_chunk(), b.last_chunk()),
        8..=16 => (a.first_chunk::<8>(), a.last_chunk::<8>()) == (b.first_chunk(), b.last_chunk()),
        _ => a == b,
    }
}

/// Never 0, so that a used slot is never 0.
#[inline(always)]
fn tag(hash: u64) -> u64 {
    (hash | 1) << ADDRESS_BITS
}
