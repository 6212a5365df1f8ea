//! Base64, as forgiving as Java's decoder for mail.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD_INDIFFERENT};
use mrjoin_core::text::Shown;

use crate::failure::{Fault, Outcome};

/// Whatever is not of the alphabet is passed over.
pub fn unbase64(text: &[u8]) -> Outcome<Vec<u8>> {
    const FORGIVING: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        PAD_INDIFFERENT.with_decode_allow_trailing_bits(true),
    );
    let digits: Vec<_> =
        text.iter().copied().filter(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte)).collect();
    FORGIVING.decode(digits).map_err(|_| Fault::BadValue(format!("{} is not Base64", Shown(text))))
}
