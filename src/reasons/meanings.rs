//! What each cause means, and how vague it is.

use std::collections::HashMap;

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use itertools::Itertools;

use super::groups::dot;
use super::mentions::Mention;

const ENCODED_AT_ONCE: usize = 512;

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

/// Of one wording. Canned lines and repeated quotes share it.
pub(super) struct Meaning {
    vector: Box<[f16]>,
    /// The cosine to the nearest vague phrase.
    pub vagueness: f32,
}

impl Meaning {
    pub fn vector(&self) -> Vec<f32> {
        self.vector.to_f32_vec()
    }
}

/// The distinct meanings and, for each mention, which of them it has.
pub(super) fn meanings(
    mentions: &[&Mention],
    mut encode: impl FnMut(&[&str]) -> Result<Vec<Vec<f32>>>,
    mut progress: impl FnMut(usize, usize),
) -> Result<(Vec<Meaning>, Vec<usize>)> {
    let (mut texts, mut known) = (Vec::new(), HashMap::new());
    let which = (mentions.iter().map(|mention| {
        *known.entry(wording(&mention.cause.span.text)).or_insert_with(|| {
            texts.push(&*mention.cause.span.text);
            texts.len() - 1
        })
    }))
    .collect_vec();
    let (vague, mut meanings) = (encode(VAGUE)?, Vec::with_capacity(texts.len()));
    for some in texts.chunks(ENCODED_AT_ONCE) {
        progress(meanings.len(), texts.len());
        meanings.extend(encode(some)?.into_iter().map(|vector| Meaning {
            vagueness: vague.iter().map(|phrase| dot(&vector, phrase)).fold(0.0, f32::max),
            vector: vector.into_iter().map(f16::from_f32).collect(),
        }));
    }
    Ok((meanings, which))
}

/// The same for quotes that differ only in case and punctuation.
pub(super) fn wording(quote: &str) -> String {
    quote.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
