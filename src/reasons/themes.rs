//! Sorts mentions into themes by the meaning of their words.

use std::collections::HashMap;

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use itertools::Itertools;

use super::groups::{Groups, ROUND, dot};
use super::mentions::Mention;

/// Complaints that name no fault. They are common, and no one can act on them.
const VAGUE: &[&str] = &[
    "it is still not working",
    "the issue is not resolved",
    "same problem again",
    "this keeps happening",
    "I already tried that",
    "that does not help",
    "nobody is helping me",
    "terrible customer service",
    "you do not care about your customers",
    "this is ridiculous",
    "I am very disappointed",
    "I am so frustrated",
    "we are sorry for the inconvenience",
];
/// The mean cosine to one of them at which a theme is vague too.
const VAGUE_LIKENESS: f32 = 0.5;

/// Mentions that mean much the same.
pub(super) struct Theme<'a> {
    /// The most typical first.
    pub mentions: Vec<&'a Mention>,
    pub vague: bool,
}

pub(super) fn themes<'a>(
    mentions: &[&'a Mention],
    mut meanings: impl FnMut(&[&str]) -> Result<Vec<Vec<f32>>>,
    mut progress: impl FnMut(usize, usize),
) -> Result<Vec<Theme<'a>>> {
    let wordings = by_wording(mentions);
    let (mut groups, mut vectors) = (Groups::default(), Vec::<Vec<f16>>::new());
    for round in wordings.chunks(ROUND) {
        progress(vectors.len(), wordings.len());
        let round = meanings(&round.iter().map(|same| &*same[0].cause.span.text).collect_vec())?;
        vectors.extend(round.iter().map(|vector| vector.iter().copied().map(f16::from_f32).collect()));
        groups.add_round(round);
    }
    let vague = meanings(VAGUE)?;
    let theme = |members: Vec<usize>| {
        let mut mean = vec![0.0; vague[0].len()];
        for vector in members.iter().map(|&member| vectors[member].to_f32_vec()) {
            mean.iter_mut().zip(vector).for_each(|(mean, value)| *mean += value / members.len() as f32);
        }
        let typicality = members.iter().map(|&member| (member, dot(&mean, &vectors[member].to_f32_vec())));
        let typical_first = typicality.sorted_by(|a, b| b.1.total_cmp(&a.1));
        Theme {
            mentions: typical_first.flat_map(|(member, _)| wordings[member].iter().copied()).collect(),
            vague: vague.iter().any(|phrase| dot(&mean, phrase) >= VAGUE_LIKENESS),
        }
    };
    Ok(groups.into_members().map(theme).collect())
}

/// Canned lines and repeated quotes are encoded once, and weigh no more than other wordings.
fn by_wording<'a>(mentions: &[&'a Mention]) -> Vec<Vec<&'a Mention>> {
    let (mut wordings, mut known) = (Vec::<Vec<_>>::new(), HashMap::new());
    for &mention in mentions {
        let at = *known.entry(mention.wording()).or_insert_with(|| {
            wordings.push(Vec::new());
            wordings.len() - 1
        });
        wordings[at].push(mention);
    }
    wordings
}

impl Mention {
    /// The same for quotes that differ only in case and punctuation.
    pub(super) fn wording(&self) -> String {
        self.cause.span.text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
    }
}
