//! Picks what each speaker complains of. Counting every cause would let the small talk of support outweigh the faults
//! that began it.

use compact_str::CompactString;
use itertools::Itertools;
use jiff::Timestamp;

use super::dialogue::{Dialogue, Mention};
use super::meanings::Meaning;
use super::mentions::Mentions;
use super::query::Query;
use super::words::{plain, telling_words};
use crate::dialogue::{Emotion, Role};
use crate::event::EmotionEvent;

/// A text with fewer telling words than this says less.
const ENOUGH_WORDS: usize = 3;
/// So many of the turns that a speaker blames are read, besides the most blamed of customers' own.
const READ: usize = 2;

/// A turn that one speaker blames.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blamed<'a> {
    /// The strongest mention of it.
    pub mention: &'a Mention,
    blame: f32,
}

impl Blamed<'_> {
    fn is_own(&self) -> bool {
        matches!(self.mention.blamed_role, None | Some(Role::Customer))
    }
}

/// For each speaker, the few turns that are worth reading, the most blamed first.
pub(super) fn candidates(dialogue: &Dialogue) -> Vec<Vec<Blamed<'_>>> {
    let speaker = |it: &&Mention| (it.speaker, it.section.clone());
    let mentions = dialogue.mentions.iter().sorted_by_key(|it| (speaker(it), &it.blamed_turn)).collect_vec();
    let speakers = mentions.chunk_by(|a, b| speaker(a) == speaker(b)).map(|mentions| {
        let turns = mentions.chunk_by(|a, b| a.blamed_turn == b.blamed_turn).filter_map(|quotes| {
            let mention = *quotes.iter().min_by(|a, b| b.weight.total_cmp(&a.weight))?;
            let telling = telling_words(&plain(&mention.text)).take(ENOUGH_WORDS).count();
            Some(Blamed { mention, blame: telling as f32 * quotes.iter().map(|it| it.weight).sum::<f32>() })
        });
        let mut turns = turns.sorted_by(|a, b| b.blame.total_cmp(&a.blame)).collect_vec();
        let rest = turns.split_off(READ.min(turns.len()));
        turns.into_iter().chain(rest.into_iter().find(Blamed::is_own)).collect_vec()
    });
    speakers.collect()
}

/// The turn that is blamed most of customers' own, which names the fault, and then one by an agent that is blamed more.
/// A vague one counts only where all are.
pub(super) fn main_causes<'a, 'm>(
    candidates: &[Blamed<'a>],
    meaning: impl Fn(&Mention) -> &'m Meaning,
) -> Vec<&'a Mention> {
    let weight = |it: &Blamed| it.blame * (1.0 - meaning(it.mention).vagueness());
    let telling = candidates.iter().filter(|it| !meaning(it.mention).is_vague());
    let ranked = telling.sorted_by(|a, b| weight(b).total_cmp(&weight(a))).collect_vec();
    let main = ranked.first().copied().or(candidates.first());
    let own = ranked.iter().copied().find(|it| it.is_own()).filter(|_| main.is_some_and(|main| !main.is_own()));
    own.into_iter().chain(main).map(|it| it.mention).collect()
}

/// What one speaker complains of in one dialogue.
#[derive(Clone, Debug, PartialEq)]
pub struct Complaint {
    /// What to find the meaning of.
    pub text: String,
    /// What to show.
    pub quote: String,
    /// The turn that showed the emotion.
    pub turn_id: CompactString,
    pub speaker: Option<CompactString>,
    pub time: Option<Timestamp>,
    pub emotion: Emotion,
    /// Who said the words.
    pub blamed: Option<Role>,
}

/// One for each speaker in a dialogue's events, which come oldest first. It needs no model, so it takes customers' own
/// words where they blame any: those name the fault more often than an agent's do.
pub fn complaints(events: &[EmotionEvent], query: &Query) -> Vec<Complaint> {
    let mut mentions = Mentions::new(query.clone());
    events.iter().for_each(|event| mentions.add(event));
    let speakers = mentions.now.dialogues.values().flat_map(candidates);
    let complaints = speakers.filter_map(|turns| {
        let Blamed { mention, .. } = turns.iter().find(|it| it.is_own() && it.blame > 0.0).or(turns.first())?;
        let event = events.iter().find(|event| *event.event_id == *mention.event_id)?;
        Some(Complaint {
            text: plain(&mention.text),
            quote: mention.text.to_string(),
            turn_id: mention.turn_id.clone(),
            speaker: event.speaker.clone(),
            time: mention.time,
            emotion: mention.emotion,
            blamed: mention.blamed_role,
        })
    });
    complaints.collect()
}
