//! One reason, with the figures that an analyst acts on.

use std::cmp::Reverse;

use compact_str::CompactString;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::Frame;
use super::meanings::wording;
use super::mentions::Mention;
use crate::dialogue::{Emotion, Meta, Role};
use crate::event::rounded;

const QUOTES: usize = 5;
const DIALOGUE_IDS: usize = 50;
const HISTORY_STEPS: usize = 24;

#[derive(Clone, Debug, Serialize)]
pub struct Reason {
    /// The most typical quote.
    pub label: String,
    /// Distinct dialogues.
    pub count: usize,
    /// Distinct speakers who felt it.
    pub speakers: usize,
    /// The label first, and then ever less typical ones.
    pub quotes: Vec<String>,
    /// The commonest.
    pub emotion: Emotion,
    /// Of the turns that are blamed.
    pub agent_share: f32,
    pub bot_share: f32,
    /// The count in the period before, where the input reaches back into it.
    pub previous_count: Option<usize>,
    pub trend: Option<Trend>,
    pub first_seen: Option<Timestamp>,
    /// Dialogues in each equal step of time, from the start of the period before.
    pub history: Vec<usize>,
    /// The field that was split by, with its value.
    pub meta: Meta,
    /// The most typical ones.
    pub dialogue_ids: Vec<CompactString>,
    /// The counts are estimates from one dialogue in this many.
    pub sample: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    New,
    Rising,
    Steady,
    Falling,
}

impl Trend {
    /// A change counts when it is twofold, and beyond two standard deviations of chance. Five
    /// dialogues fall in the same one of two periods by chance once in 32 times.
    fn of(count: usize, previous: usize) -> Self {
        let clear = count.abs_diff(previous).pow(2) > 4 * (count + previous);
        match () {
            _ if previous == 0 && count >= 5 => Self::New,
            _ if clear && count >= 2 * previous => Self::Rising,
            _ if clear && previous >= 2 * count => Self::Falling,
            _ => Self::Steady,
        }
    }
}

impl Reason {
    /// `mentions` are of one theme and section, the most typical first. `None` where all are of the period before.
    pub(super) fn new(mentions: &[&Mention], frame: &Frame) -> Option<Self> {
        let (now, before): (Vec<_>, Vec<_>) = mentions.iter().copied().partition(|mention| frame.is_current(mention));
        let typical = now.first()?;
        let (count, previous) = (dialogues(&now), frame.compares.then(|| dialogues(&before)));
        let blamed = now.iter().unique_by(|it| it.blamed_turn()).map(|it| it.cause.role).counts();
        let share =
            |role| rounded(*blamed.get(&Some(role)).unwrap_or(&0) as f32 / blamed.values().sum::<usize>() as f32);
        let emotions = now.iter().map(|mention| mention.emotion).counts();
        Some(Self {
            label: typical.cause.span.text.clone(),
            count: count * frame.sample,
            speakers: now.iter().map(|mention| mention.speaker).unique().count() * frame.sample,
            quotes: quotes(&now),
            emotion: emotions.into_iter().max_by_key(|&(emotion, times)| (times, Reverse(emotion)))?.0,
            agent_share: share(Role::Agent),
            bot_share: share(Role::Bot),
            previous_count: previous.map(|previous| previous * frame.sample),
            trend: previous.map(|previous| Trend::of(count, previous)),
            first_seen: mentions.iter().filter_map(|mention| mention.time).min(),
            history: history(mentions, frame),
            meta: frame.by.clone().zip(typical.section.as_deref().map(String::from)).into_iter().collect(),
            dialogue_ids: now.iter().filter_map(|it| it.dialogue_id.clone()).unique().take(DIALOGUE_IDS).collect(),
            sample: frame.sample,
        })
    }

    /// The largest sorts first.
    pub fn rank(&self) -> impl Ord + use<> {
        Reverse((self.count, self.speakers))
    }

    pub fn stands_out(&self) -> bool {
        matches!(self.trend, Some(Trend::New | Trend::Rising))
    }
}

fn dialogues(mentions: &[&Mention]) -> usize {
    mentions.iter().map(|mention| mention.dialogue).unique().count()
}

/// They are spread over the group, so that the reader sees how well it holds together.
fn quotes(typical_first: &[&Mention]) -> Vec<String> {
    let distinct =
        typical_first.iter().unique_by(|it| wording(&it.cause.span.text)).unique_by(|it| it.dialogue).collect_vec();
    let stride = (distinct.len() / (QUOTES + 1)).max(1);
    distinct.into_iter().step_by(stride).take(QUOTES).map(|mention| mention.cause.span.text.clone()).collect()
}

fn history(mentions: &[&Mention], frame: &Frame) -> Vec<usize> {
    let Some(chart) = frame.chart else { return Vec::new() };
    let steps = mentions.iter().filter_map(|it| Some((chart.step(it.time?, HISTORY_STEPS), it.dialogue)));
    let mut history = vec![0; HISTORY_STEPS];
    steps.unique().for_each(|(step, _)| history[step] += frame.sample);
    history
}
