//! What newer processors do in fewer instructions. Each operation has a portable form, which defines it.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use wide::u8x16;

/// Proof that this processor has some instructions. Within [`Cpu::run`] it is a constant, so asking costs nothing.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(Level);

#[derive(Clone, Copy, Debug)]
enum Level {
    Portable,
    /// Since 2013.
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// Since 2019. VBMI2 also rules out the older ones that slow down for wide vectors.
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Cpu {
    pub const PORTABLE: Cpu = Cpu(Level::Portable);

    pub fn best() -> Cpu {
        Cpu::available().last().unwrap_or(Cpu::PORTABLE)
    }

    /// From the oldest to the newest.
    pub fn available() -> impl Iterator<Item = Cpu> {
        #[cfg(target_arch = "x86_64")]
        macro_rules! has {
            ($($feature:tt)+) => { $(is_x86_feature_detected!($feature))&&+ };
        }
        let levels = [
            (Level::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, has!("popcnt" "bmi1" "bmi2" "avx2" "pclmulqdq")),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, has!("avx512f" "avx512bw" "avx512vl" "avx512vbmi2" "fma" "f16c")),
        ];
        levels.into_iter().map_while(|(level, is_here)| is_here.then_some(Cpu(level)))
    }

    /// Runs `work`, which must be inlined, as a function of its own that is compiled for these instructions.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(Cpu) -> T) -> T {
        #[inline(never)]
        fn portable<T>(work: impl FnOnce(Cpu) -> T) -> T {
            work(Cpu::PORTABLE)
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "popcnt,bmi1,bmi2,avx2,pclmulqdq")]
        #[inline(never)]
        fn avx2<T>(work: impl FnOnce(Cpu) -> T) -> T {
            work(Cpu(Level::Avx2))
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "popcnt,bmi1,bmi2,avx2,pclmulqdq,avx512f,avx512bw,avx512vl,avx512vbmi2")]
        #[inline(never)]
        fn avx512<T>(work: impl FnOnce(Cpu) -> T) -> T {
            work(Cpu(Level::Avx512))
        }
        match self.0 {
            Level::Portable => portable(work),
            // SAFETY: the level vouches for the instructions, here and in each operation below.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { avx2(work) },
            // SAFETY: likewise.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512(work) },
        }
    }

    /// A bit for each byte that is one of `wanted`.
    #[inline(always)]
    pub fn any_of<const N: usize>(self, block: &[u8; 64], wanted: [u8; N]) -> u64 {
        let mut bits = 0;
        match self.0 {
            Level::Portable => {
                for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
                    let mut matches = u8x16::splat(0);
                    for byte in wanted {
                        matches |= u8x16::from_array(*lane).simd_eq(u8x16::splat(byte));
                    }
                    bits |= u64::from(matches.to_bitmask()) << (16 * index);
                }
            }
            // SAFETY: a lane has 32 bytes, and the load needs no alignment.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe {
                for (index, lane) in block.as_chunks::<32>().0.iter().enumerate() {
                    let (lane, mut matches) =
                        (_mm256_loadu_si256(lane.as_ptr().cast()), _mm256_setzero_si256());
                    for byte in wanted {
                        matches =
                            _mm256_or_si256(matches, _mm256_cmpeq_epi8(lane, _mm256_set1_epi8(byte as i8)));
                    }
                    bits |= opaque((_mm256_movemask_epi8(matches) as u32).into()) << (32 * index);
                }
            },
            // SAFETY: the block has 64 bytes, and the load needs no alignment.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe {
                let block = _mm512_loadu_si512(block.as_ptr().cast());
                for byte in wanted {
                    bits |= _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(byte as i8));
                }
                bits = opaque(bits);
            },
        }
        bits
    }

    /// The position of the set bit that has `earlier` set bits below it. There must be one.
    #[inline(always)]
    pub fn nth_bit(self, bits: u64, earlier: usize) -> usize {
        let lowest = match self.0 {
            Level::Portable => (0..earlier).fold(bits, |bits, _| bits & (bits - 1)),
            // SAFETY: both have BMI2.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => unsafe { _pdep_u64(1 << earlier, bits) },
        };
        lowest.trailing_zeros() as usize
    }

    /// Sets each bit at or below which an odd number of `bits` are set.
    #[inline(always)]
    pub fn running_parity(self, bits: u64) -> u64 {
        match self.0 {
            Level::Portable => [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ (bits << shift)),
            // SAFETY: both multiply without carry.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => unsafe {
                let product = _mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1));
                _mm_cvtsi128_si64(product) as u64
            },
        }
    }

    /// Copies the first 64 bytes but for the `dropped` ones, and returns `marks` without their bits.
    /// What follows those bytes in `target` is undefined. The further 64 of each are room to move whole blocks in.
    #[inline(always)]
    pub fn squeeze(self, source: &[u8; 128], marks: u64, mut dropped: u64, target: &mut [u8; 128]) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if let Level::Avx512 = self.0 {
            // SAFETY: both have 64 bytes, and neither the load nor the store needs alignment.
            return unsafe {
                let kept = _mm512_maskz_compress_epi8(!dropped, _mm512_loadu_si512(source.as_ptr().cast()));
                _mm512_storeu_si512(target.as_mut_ptr().cast(), kept);
                _pext_u64(marks, !dropped)
            };
        }
        // Each byte is dropped by moving a whole block over it.
        target[..64].copy_from_slice(&source[..64]);
        let (mut moved, mut count) = (marks, 0);
        while dropped != 0 {
            let position = dropped.trailing_zeros() as usize;
            let place = (position - count) % 64;
            target[place..place + 64].copy_from_slice(&source[position + 1..position + 65]);
            let before = (1 << place) - 1;
            moved = (moved & before) | (moved >> 1 & !before);
            (dropped, count) = (dropped & (dropped - 1), count + 1);
        }
        moved
    }
}

/// Hides where the bits are from, or LLVM may turn them back into vectors, bit by bit.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn opaque(mut bits: u64) -> u64 {
    // SAFETY: it is a comment.
    unsafe { std::arch::asm!("/* {0} */", inout(reg) bits, options(pure, nomem, nostack, preserves_flags)) };
    bits
}

/// Starts loading the cache line at `address`, which may be any.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    let address = std::ptr::without_provenance::<i8>(address.addr());
    // SAFETY: a prefetch never faults and has no effect that the program can see.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        _mm_prefetch::<_MM_HINT_T0>(address);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64_with_seed;

    use super::*;

    #[test]
    fn every_processor_gives_the_plain_answer() {
        for (cpu, seed) in Cpu::available().flat_map(|cpu| (0..2000).map(move |seed| (cpu, seed))) {
            let random = |index: usize| xxh3_64_with_seed(&index.to_le_bytes(), seed);
            let source: [u8; 128] =
                std::array::from_fn(|index| [0, 7, 0x80, 0xFE][random(index) as usize % 4]);
            let bits = [0, u64::MAX, random(200), random(200) & random(201)][seed as usize % 4];
            let set = |bits: u64| (0..64).filter(move |position| bits >> position & 1 == 1);
            let bits_of = |is_set: &dyn Fn(usize) -> bool| {
                (0..64).filter(|&at| is_set(at)).map(|at| 1 << at).sum::<u64>()
            };

            let found = cpu.any_of(source.first_chunk().unwrap(), [7, 0xFE]);
            assert_eq!(found, bits_of(&|at| [7, 0xFE].contains(&source[at])));
            assert!(set(bits).enumerate().all(|(earlier, position)| cpu.nth_bit(bits, earlier) == position));
            assert_eq!(cpu.running_parity(bits), bits_of(&|at| (bits << (63 - at)).count_ones() % 2 == 1));

            let (kept, mut target) = (Vec::from_iter(set(!bits)), [1; 128]);
            let marks = cpu.squeeze(&source, found, bits, &mut target);
            assert_eq!(marks, bits_of(&|at| kept.get(at).is_some_and(|&from| found >> from & 1 == 1)));
            assert!(kept.iter().zip(target).all(|(&from, byte)| source[from] == byte));
        }
    }
}
