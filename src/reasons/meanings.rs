//! What each complaint means, and how vague it is.

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use itertools::{Itertools, izip};

use super::encoder::Encode;
use super::vectors::products;
use super::words::{plain, telling_words};
use crate::halves;

const ENCODED_AT_ONCE: usize = 512;
/// A text that is this close to a vague phrase says no more than the phrase does.
const TOO_VAGUE: f32 = 0.7;
/// The first byte of a stored meaning.
const VERSION: u8 = 1;

/// Complaints and replies that name no fault. They are common, and no one can act on them.
const VAGUE: &[&str] = &[
    "it is still not working",
    "the problem is not solved",
    "same issue again",
    "this keeps happening",
    "nothing has changed",
    "I already tried that",
    "I already told you",
    "that does not help",
    "that is not good enough",
    "nobody is helping me",
    "worst customer service ever",
    "you do not care about your customers",
    "this is ridiculous",
    "this is unacceptable",
    "what a joke",
    "I am so angry",
    "this is outrageous, I am furious",
    "this is useless",
    "I am so frustrated",
    "I am fed up with this",
    "I am very disappointed",
    "we are sorry for the inconvenience",
    "we are looking into this",
    "please give us some time",
    "please contact our team",
    "please send us a DM",
    "could you give us more details",
    "we will pass this on to our team",
    "please let us know if we can help with anything else",
];

/// Only meanings from the same model can be compared.
#[derive(Clone, Debug, PartialEq)]
pub struct Meaning {
    vector: Box<[f16]>,
    /// The cosine to the nearest vague phrase.
    vagueness: f16,
}

impl Meaning {
    pub fn vector(&self) -> Vec<f32> {
        self.vector.to_f32_vec()
    }

    pub(super) fn vagueness(&self) -> f32 {
        self.vagueness.into()
    }

    /// Whether the text names no fault.
    pub fn is_vague(&self) -> bool {
        self.vagueness() >= TOO_VAGUE
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [vec![VERSION], halves::to_bytes(&[self.vagueness]), halves::to_bytes(&self.vector)].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let values = halves::from_bytes(bytes.strip_prefix(&[VERSION])?)?;
        values.split_first().map(|(&vagueness, vector)| Self { vagueness, vector: vector.into() })
    }
}

pub fn meanings(texts: &[&str], encode: &mut Encode) -> Result<Vec<Meaning>> {
    Meanings::new(encode).of(texts, drop)
}

/// An encoder, with the vague phrases once they have been needed.
pub(super) struct Meanings<'a, 'b> {
    encode: &'a mut Encode<'b>,
    vague: Vec<Vec<f32>>,
}

impl<'a, 'b> Meanings<'a, 'b> {
    pub fn new(encode: &'a mut Encode<'b>) -> Self {
        Self { encode, vague: Vec::new() }
    }

    /// `progress` hears how many are done.
    pub fn of(&mut self, texts: &[&str], mut progress: impl FnMut(usize)) -> Result<Vec<Meaning>> {
        let mut meanings = Vec::with_capacity(texts.len());
        for texts in texts.chunks(ENCODED_AT_ONCE) {
            progress(meanings.len());
            if self.vague.is_empty() {
                self.vague = (self.encode)(VAGUE)?;
            }
            // A model gives no vector for a text with no tokens.
            let texts = texts.iter().map(|text| plain(text)).collect_vec();
            let readable = texts.iter().map(|text| if text.contains(char::is_alphanumeric) { &**text } else { "." });
            let vectors = (self.encode)(&readable.collect_vec())?;
            let [rows, columns] = [&vectors, &self.vague].map(|all| all.iter().map(Vec::as_slice).collect_vec());
            let cosines = products(&rows, &columns);
            meanings.extend(izip!(&texts, &vectors, cosines.chunks(VAGUE.len())).map(|(text, vector, cosines)| {
                let least = if telling_words(text).next().is_some() { 0.0 } else { 1.0 };
                let vagueness = f16::from_f32(cosines.iter().copied().fold(least, f32::max));
                Meaning { vector: Vec::from_f32_slice(vector).into(), vagueness }
            }));
        }
        Ok(meanings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_meaning_is_read_back_and_a_damaged_one_is_refused() {
        let meaning = meanings(&["lost"], &mut |texts| Ok(vec![vec![0.6, 0.8]; texts.len()])).unwrap().remove(0);
        let bytes = meaning.to_bytes();
        assert_eq!(Meaning::from_bytes(&bytes), Some(meaning));
        assert_eq!([&bytes[1..], &bytes[..4], &[]].map(Meaning::from_bytes), [None, None, None]);
    }
}
