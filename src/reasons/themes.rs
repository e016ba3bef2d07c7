//! Picks each speaker's main causes, and sorts them into themes by meaning.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;

use super::groups::{dot, groups};
use super::meanings::{Meaning, meanings};
use super::mentions::Mention;
use super::{Frame, Stage};
use crate::dialogue::Role;

/// A cause that is this close to a vague phrase says no more than the phrase does.
const TOO_VAGUE: f32 = 0.7;
/// A long quote touches on much, so it looks typical, but it makes a poor name.
const HEADLINE_WORDS: usize = 10;
const COST_OF_A_WORD: f32 = 0.01;

/// Each theme's mentions mean much the same. The most typical comes first.
pub(super) fn themes<'a>(
    mentions: &[&'a Mention],
    frame: &Frame,
    encode: impl FnMut(&[&str]) -> Result<Vec<Vec<f32>>>,
    mut progress: impl FnMut(Stage, usize, usize),
) -> Result<Vec<Vec<&'a Mention>>> {
    let (meanings, which) = meanings(mentions, encode, |done, all| progress(Stage::Encoding, done, all))?;
    let mut by_meaning = BTreeMap::<_, Vec<_>>::new();
    for main in main_causes(mentions, frame, |at| meanings[which[at]].vagueness) {
        by_meaning.entry(which[main]).or_default().push(mentions[main]);
    }
    // A wording weighs the same however often it is said, so a canned line cannot take a theme over.
    let wordings = by_meaning.into_iter().map(|(which, mentions)| (&meanings[which], mentions)).collect_vec();
    let groups =
        groups(wordings.len(), |at| wordings[at].0.vector(), |done| progress(Stage::Grouping, done, wordings.len()));
    Ok(groups.into_iter().map(|members| typical_first(members.iter().map(|&at| &wordings[at]).collect())).collect())
}

/// For each speaker, the turn that is blamed most, and the one blamed most of the customers' own.
/// Counting every cause would let the small talk of support outweigh the faults that began it.
fn main_causes(mentions: &[&Mention], frame: &Frame, vagueness: impl Fn(usize) -> f32) -> impl Iterator<Item = usize> {
    let telling = (0..mentions.len()).filter(|&at| vagueness(at) < TOO_VAGUE);
    let speakers = telling.into_group_map_by(|&at| {
        let Mention { dialogue, speaker, section, .. } = mentions[at];
        (dialogue, speaker, section, frame.is_current(mentions[at]))
    });
    let weight = |at: usize| mentions[at].cause.confidence * (1.0 - vagueness(at));
    let main = speakers.into_values().flat_map(|all| {
        let turns = all.into_iter().into_group_map_by(|&at| mentions[at].blamed_turn()).into_values();
        let blamed = turns.filter_map(|quotes| {
            let blame: f32 = quotes.iter().map(|&at| weight(at)).sum();
            Some((quotes.into_iter().max_by(|&a, &b| weight(a).total_cmp(&weight(b)))?, blame))
        });
        let ranked = blamed.sorted_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))).map(|(at, _)| at).collect_vec();
        let own = ranked.iter().find(|&&at| matches!(mentions[at].cause.role, None | Some(Role::Customer)));
        [ranked.first().copied(), own.copied()]
    });
    main.flatten().sorted().dedup()
}

fn typical_first<'a>(wordings: Vec<&(&Meaning, Vec<&'a Mention>)>) -> Vec<&'a Mention> {
    let add = |sum: Vec<f32>, vector: Vec<f32>| sum.into_iter().zip(vector).map(|(sum, value)| sum + value).collect();
    let centre = wordings.iter().map(|(meaning, _)| meaning.vector()).reduce(add).unwrap_or_default();
    let length = dot(&centre, &centre).sqrt();
    let ranked = wordings.into_iter().map(|(meaning, mentions)| {
        let words = mentions[0].cause.span.text.split_whitespace().count();
        let wordiness = words.saturating_sub(HEADLINE_WORDS) as f32 * COST_OF_A_WORD;
        (dot(&centre, &meaning.vector()) / length - wordiness, mentions)
    });
    ranked.sorted_by(|a, b| b.0.total_cmp(&a.0)).flat_map(|(_, mentions)| mentions.iter().copied()).collect()
}
