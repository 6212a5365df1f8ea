//! The generators behind `rand`, so that a seed gives the engine's own numbers.

use std::hash::{BuildHasher, RandomState};

use mrjoin_values::Engine;

use super::hash::Murmur;

pub enum Random {
    /// `java.util.Random`, which Hive uses.
    Congruential(u64),
    /// Spark's `XORShiftRandom`.
    XorShift(u64),
}

const MULTIPLIER: u64 = 0x5_DEEC_E66D;
const MASK: u64 = (1 << 48) - 1;

impl Random {
    pub fn new(seed: Option<i64>, engine: Engine) -> Random {
        let seed = seed.map_or_else(|| RandomState::new().hash_one(0), |seed| seed as u64);
        if engine != Engine::Spark {
            return Random::Congruential((seed ^ MULTIPLIER) & MASK);
        }
        const SCALAS_SEED: u32 = 0x3C07_4A61;
        let low = Murmur(SCALAS_SEED).of_bytes(&seed.to_be_bytes());
        Random::XorShift(u64::from(Murmur(low).of_bytes(&seed.to_be_bytes())) << 32 | u64::from(low))
    }

    fn next_bits(&mut self, bits: u32) -> u64 {
        match self {
            Random::Congruential(state) => {
                *state = state.wrapping_mul(MULTIPLIER).wrapping_add(11) & MASK;
                *state >> (48 - bits)
            }
            Random::XorShift(state) => {
                *state ^= *state << 21;
                *state ^= *state >> 35;
                *state ^= *state << 4;
                *state & ((1 << bits) - 1)
            }
        }
    }

    pub fn next_double(&mut self) -> f64 {
        (self.next_bits(26) << 27 | self.next_bits(27)) as f64 / (1u64 << 53) as f64
    }
}
