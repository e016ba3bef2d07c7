//! Causes grouped by meaning across dialogues: why people are upset.

mod groups;
mod meanings;
mod mentions;
mod period;
mod reason;
mod themes;

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;

pub use mentions::Mentions;
pub use period::Period;
pub use reason::{Reason, Trend};

use crate::dialogue::{Emotion, Role};
use crate::event::EmotionEvent;
use mentions::Mention;

#[derive(Clone, Debug)]
pub struct Query {
    pub emotions: Vec<Emotion>,
    /// Of who felt it. A speaker with no role counts as a customer.
    pub roles: Vec<Role>,
    /// `None` for all of the input, with no period before it.
    pub period: Option<Period>,
    /// A meta field, for each of whose values reasons are counted apart.
    pub by: Option<String>,
}

impl Default for Query {
    fn default() -> Self {
        Self { emotions: Emotion::UPSET.into(), roles: vec![Role::Customer], period: None, by: None }
    }
}

impl Query {
    /// Whether the event is of the period itself. Edits and deletes reach back from any time.
    pub fn shows(&self, event: &EmotionEvent) -> bool {
        let in_time = |period: Period| event.timestamp.is_some_and(|time| period.contains(time));
        event.revision > 0 || self.period.is_none_or(in_time)
    }

    fn wants(&self, event: &EmotionEvent) -> bool {
        let in_time = |period: Period| event.timestamp.is_some_and(|time| period.with_previous().contains(time));
        self.roles.contains(&event.role.unwrap_or(Role::Customer)) && self.period.is_none_or(in_time)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Encoding,
    Grouping,
}

/// The reasons, and what they were drawn from.
#[derive(Debug)]
pub struct Digest {
    /// The largest first.
    pub reasons: Vec<Reason>,
    pub emotions: Vec<Emotion>,
    /// Those with a cause.
    pub dialogues: usize,
    /// Those whose causes all name no fault, and which are in no reason.
    pub vague_dialogues: usize,
    /// The period asked for.
    pub period: Option<Period>,
    /// From the first event of the input to its last.
    pub seen: Option<Period>,
    pub frame: Frame,
}

/// What all reasons are measured in.
#[derive(Debug)]
pub struct Frame {
    period: Option<Period>,
    /// The input reaches back before the period.
    pub compares: bool,
    /// What each reason's `history` spans.
    pub chart: Option<Period>,
    pub by: Option<String>,
    pub sample: usize,
}

impl Frame {
    fn is_current(&self, mention: &Mention) -> bool {
        self.period.is_none_or(|period| mention.time >= Some(period.start))
    }
}

impl Mentions {
    /// `meanings` gives a unit vector for each text. `progress` hears how many wordings are done, of how many.
    pub fn digest(
        self,
        meanings: impl FnMut(&[&str]) -> Result<Vec<Vec<f32>>>,
        progress: impl FnMut(Stage, usize, usize),
    ) -> Result<Digest> {
        let Query { emotions, period, by, .. } = self.query.clone();
        let compares = period.zip(self.seen).is_some_and(|(period, seen)| seen.start < period.start);
        let chart = period
            .map(Period::with_previous)
            .or(self.seen)
            .filter(|chart| chart.end.duration_since(chart.start).as_mins() > 0);
        let frame = Frame { period, compares, chart, by, sample: self.sample };

        let mentions = self.in_order();
        let themes = themes::themes(&mentions, &frame, meanings, progress)?;
        let sections = themes.iter().flat_map(|theme| {
            let sections = theme.iter().copied().into_group_map_by(|mention| &mention.section);
            sections.into_iter().sorted_by_key(|section| section.0)
        });
        let reasons =
            (sections.filter_map(|(_, mentions)| Reason::new(&mentions, &frame))).sorted_by_key(Reason::rank).collect();

        let current = |mention: &&Mention| frame.is_current(mention).then_some(mention.dialogue);
        let all: HashSet<_> = mentions.iter().filter_map(current).collect();
        let explained: HashSet<_> = themes.iter().flatten().filter_map(current).collect();
        let (dialogues, vague_dialogues) = (all.len() * frame.sample, (all.len() - explained.len()) * frame.sample);
        Ok(Digest { reasons, emotions, dialogues, vague_dialogues, period, seen: self.seen, frame })
    }
}

impl Digest {
    /// Why the result is emptier than its reader may expect.
    pub fn hints(&self) -> impl Iterator<Item = String> {
        let no_events = self.period.and_then(|period| match self.seen {
            None => Some(format!("found no event with a timestamp since {}", period.start)),
            Some(Period { end, .. }) if end < period.start => {
                Some(format!("the last event is older than --since; add --until {end}"))
            }
            Some(_) => None,
        });
        let unsplit = !self.reasons.is_empty() && self.reasons.iter().all(|reason| reason.meta.is_empty());
        let no_field = self.frame.by.as_ref().filter(|_| unsplit).map(|by| format!("no event has `{by}` in its meta"));
        no_events.into_iter().chain(no_field)
    }

    /// For each value of the `by` field, its `top` largest reasons and as many others that stand out.
    pub fn sections(&self, top: usize) -> Vec<Vec<&Reason>> {
        let sections = self.reasons.iter().into_group_map_by(|reason| &reason.meta).into_values();
        (sections.sorted_by_key(|reasons| (reasons[0].rank(), &reasons[0].meta)))
            .update(|reasons| {
                let rest = reasons.split_off(top.min(reasons.len()));
                reasons.extend(rest.into_iter().filter(|reason| reason.stands_out()).take(top));
            })
            .collect()
    }
}
