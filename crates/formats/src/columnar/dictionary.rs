//! Gives each distinct value of a column a code, while that is worth it.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use mrjoin_values::column::{self, values};
use mrjoin_values::keys::mix;
use xxhash_rust::xxh3::xxh3_64;

/// More would not stay in the cache, and would seldom repay it.
const MOST_ENTRIES: usize = 1 << 15;
const MOST_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Dictionary {
    /// One more than a code, or 0.
    slots: Vec<u16>,
    /// A number's bits, a short string's view, or a long one's length, start and hash.
    keys: Vec<u128>,
    /// For each entry, its bytes if it is a long string.
    long: Vec<Box<[u8]>>,
    /// The entries, in the order of their codes.
    parts: Vec<ArrayRef>,
    pub bytes: usize,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// There must be one.
    pub fn entries(&self) -> ArrayRef {
        column::concat(&Vec::from_iter(self.parts.iter().map(|part| &**part)))
    }

    /// Whether it has grown too large, or is of values that hardly repeat.
    pub fn is_full(&self, values_seen: usize) -> bool {
        self.len() > MOST_ENTRIES
            || self.bytes > MOST_BYTES
            || (self.len() > 4000 && self.len() > values_seen / 10 * 9)
    }

    /// Adds the codes of at most a batch of values, of which none is null. It must not be full.
    pub fn encode(&mut self, column: &ArrayRef, codes: &mut Vec<u32>) {
        self.make_room(column.len());
        let mut new = Vec::new();
        let mut code = |row: usize, key: u128, long: &[u8]| self.code_of(key, long, || new.push(row as u32));
        match column.data_type() {
            DataType::Int32 => codes.extend(
                values::<i32>(column).iter().enumerate().map(|(row, &value)| code(row, value as u128, b"")),
            ),
            DataType::Int64 => codes.extend(
                values::<i64>(column).iter().enumerate().map(|(row, &value)| code(row, value as u128, b"")),
            ),
            DataType::Float64 => codes.extend(
                values::<f64>(column)
                    .iter()
                    .enumerate()
                    .map(|(row, value)| code(row, value.to_bits().into(), b"")),
            ),
            DataType::BinaryView => {
                let strings = column.as_binary_view();
                codes.extend(strings.views().iter().enumerate().map(|(row, &view)| match view as u32 {
                    ..=12 => code(row, view, b""),
                    _ => code(
                        row,
                        u128::from(view as u64) | u128::from(xxh3_64(strings.value(row))) << 64,
                        strings.value(row),
                    ),
                }))
            }
            _ => codes.extend(
                values::<i128>(column).iter().enumerate().map(|(row, &value)| code(row, value as u128, b"")),
            ),
        }
        if !new.is_empty() {
            let rows = new.len();
            self.parts.extend(
                mrjoin_values::Batch::new(vec![column::take(column, &new.into())], rows).compact().columns,
            );
        }
    }

    fn make_room(&mut self, more: usize) {
        let wanted = (2 * (self.len() + more)).next_power_of_two();
        if self.slots.len() < wanted {
            self.slots = vec![0; wanted];
            for (code, &key) in self.keys.iter().enumerate() {
                let start = slot_of(key);
                let free = (start..).map(|slot| slot & (wanted - 1)).find(|&slot| self.slots[slot] == 0);
                self.slots[free.expect("half are free")] = code as u16 + 1;
            }
        }
    }

    #[inline(always)]
    fn code_of(&mut self, key: u128, long: &[u8], is_new: impl FnOnce()) -> u32 {
        let mask = self.slots.len() - 1;
        let mut slot = slot_of(key) & mask;
        while let Some(code) = usize::from(self.slots[slot]).checked_sub(1) {
            if self.keys[code] == key && (long.is_empty() || *self.long[code] == *long) {
                return code as u32;
            }
            slot = (slot + 1) & mask;
        }
        is_new();
        self.keys.push(key);
        self.long.push(long.into());
        self.bytes += 16 + long.len();
        self.slots[slot] = self.keys.len() as u16;
        self.keys.len() as u32 - 1
    }
}

#[inline(always)]
fn slot_of(key: u128) -> usize {
    (mix((key >> 64) as u64, key as u64) >> 32) as usize
}
