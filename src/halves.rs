//! Vectors of half-precision numbers, as they are stored.

use half::f16;

pub fn to_bytes(values: &[f16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// `None` where the bytes end in the middle of a number.
pub fn from_bytes(bytes: &[u8]) -> Option<Box<[f16]>> {
    let (values, []) = bytes.as_chunks() else { return None };
    Some(values.iter().map(|&value| f16::from_le_bytes(value)).collect())
}
