//! `hash()`, which is another function in each engine.

use mrjoin_values::calendar::SECOND;
use mrjoin_values::keys::canonical_double;
use mrjoin_values::{Scalar, Type, Zone};

/// Murmur3 of 32 bits with its seed. Spark mixes each byte of a tail like a whole word, so no library gives it.
pub struct Murmur(pub u32);

impl Murmur {
    pub fn of_bytes(self, bytes: &[u8]) -> u32 {
        let (words, tail) = bytes.as_chunks();
        let words = words
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .chain(tail.iter().map(|&byte| byte as i8 as u32));
        let mixed = words.fold(self.0, |hash, word| {
            let word = word.wrapping_mul(0xCC9E_2D51).rotate_left(15).wrapping_mul(0x1B87_3593);
            (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xE654_6B64)
        });
        let hash = mixed ^ bytes.len() as u32;
        let hash = (hash ^ hash >> 16).wrapping_mul(0x85EB_CA6B);
        let hash = (hash ^ hash >> 13).wrapping_mul(0xC2B2_AE35);
        hash ^ hash >> 16
    }
}

fn parts<'v>(values: &'v [Scalar], ty: &Type) -> Vec<(&'v Scalar, Type)> {
    let part_type = |index: usize| ty.element().unwrap_or_else(|| ty.fields()[index].ty.clone());
    values.iter().enumerate().map(|(index, value)| (value, part_type(index))).collect()
}

/// Each value's hash is the seed of the next.
pub fn of_spark(value: &Scalar, ty: &Type, seed: u32, zone: &Zone) -> u32 {
    let bytes = match (value, ty) {
        (Scalar::Null, _) => return seed,
        (Scalar::Nested(values), _) => {
            return parts(values, ty).iter().fold(seed, |seed, (value, ty)| of_spark(value, ty, seed, zone));
        }
        (Scalar::Bytes(bytes), _) => bytes.to_vec(),
        (Scalar::Boolean(truth), _) => i32::from(*truth).to_le_bytes().into(),
        (Scalar::Double(_), _) => {
            let value = canonical_double(value.as_double().unwrap_or_default());
            if *ty == Type::Float { (value as f32).to_le_bytes().into() } else { value.to_le_bytes().into() }
        }
        (&Scalar::Integer(value), Type::TinyInt | Type::SmallInt | Type::Int | Type::Date) => {
            (value as i32).to_le_bytes().into()
        }
        (&Scalar::Integer(clock), Type::Timestamp) => zone.instant_of(clock as i64).to_le_bytes().into(),
        (&Scalar::Integer(value), Type::Decimal(19.., _)) => {
            let spare = (if value < 0 { value.leading_ones() } else { value.leading_zeros() } - 1) / 8;
            value.to_be_bytes()[spare as usize..].into()
        }
        (&Scalar::Integer(value), _) => (value as i64).to_le_bytes().into(),
    };
    Murmur(seed).of_bytes(&bytes)
}

/// Java's `hashCode`, more or less. The type has no decimal.
pub fn of_hive(value: &Scalar, ty: &Type) -> i32 {
    let folded = |bits: i64| (bits ^ (bits as u64 >> 32) as i64) as i32;
    let polynomial = |start: i32, terms: &mut dyn Iterator<Item = i32>| {
        terms.fold(start, |hash, term| hash.wrapping_mul(31).wrapping_add(term))
    };
    match (value, ty) {
        (Scalar::Null, _) => 0,
        (Scalar::Nested(entries), Type::Map(key, value)) => {
            let entries = entries.iter().filter_map(Scalar::as_nested);
            entries
                .fold(0, |hash, entry| hash.wrapping_add(of_hive(&entry[0], key) ^ of_hive(&entry[1], value)))
        }
        (Scalar::Nested(values), _) => {
            polynomial(0, &mut parts(values, ty).iter().map(|(value, ty)| of_hive(value, ty)))
        }
        (Scalar::Bytes(bytes), _) => {
            let bytes = if matches!(ty, Type::Char(_)) {
                mrjoin_values::chars::without_padding(bytes)
            } else {
                bytes
            };
            polynomial((*ty != Type::String).into(), &mut bytes.iter().map(|&byte| i32::from(byte as i8)))
        }
        (Scalar::Boolean(truth), _) => (*truth).into(),
        (Scalar::Double(_), Type::Float) => (value.as_double().unwrap_or_default() as f32).to_bits() as i32,
        (Scalar::Double(_), _) => folded(value.as_double().unwrap_or_default().to_bits() as i64),
        (&Scalar::Integer(value), Type::BigInt) => folded(value as i64),
        (&Scalar::Integer(clock), Type::Timestamp) => {
            folded((clock as i64).div_euclid(SECOND) << 30 | ((clock as i64).rem_euclid(SECOND) * 1000))
        }
        (&Scalar::Integer(value), _) => value as i32,
    }
}
