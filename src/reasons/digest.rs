//! A whole report: every tenant's reasons, with their trends.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Result, ensure};
use compact_str::CompactString;
use itertools::Itertools;
use jiff::SignedDuration;

use super::catalog::{Catalog, Entry};
use super::classifier::Classifier;
use super::labels::examples;
use super::meanings::Meanings;
use super::mentions::Mentions;
use super::period::Period;
use super::reason::{Frame, Reason, Theme, dialogues, distinct_texts};
use super::sorting::{Sorter, Stage};
use super::trend::{Counts, Trend, judge};
use crate::dialogue::Emotion;

/// So many of a tenant's largest new reasons are offered for the catalog, if they have more than one dialogue.
const OFFERED: usize = 100;
/// The chances that a report has a false narrow surge, and a false rise of a whole reason, of which there are far fewer.
const SURGE_LEVEL: f64 = 0.065;
const REASON_LEVEL: f64 = 0.015;
/// A surge is flagged in each section where it has grown by half and has this many dialogues.
const SURGE_IN_A_SECTION: usize = 5;

/// The reasons, and what they were drawn from.
#[derive(Debug, Default)]
pub struct Digest {
    /// The largest first.
    pub reasons: Vec<Reason>,
    /// The complaints that name no fault, for each tenant and section.
    pub vague: Vec<Reason>,
    pub emotions: Vec<Emotion>,
    /// Those with a complaint.
    pub dialogues: usize,
    pub previous_dialogues: usize,
    /// Those whose complaints all name no fault, and which are in no reason.
    pub vague_dialogues: usize,
    /// How many tenants have reasons of their own.
    pub tenants: usize,
    pub has_catalog: bool,
    /// The period asked for.
    pub period: Option<Period>,
    /// From the first event of the input to its last.
    pub seen: Option<Period>,
    pub frame: Frame,
    lacks_text: bool,
    /// The new reasons as a catalog would hold them, the largest first.
    offers: Vec<Entry>,
}

impl Mentions {
    /// `encode` gives a unit vector for each text. `progress` hears how many wordings are done, of how many.
    pub fn digest(
        self,
        catalog: &Catalog,
        mut encode: impl FnMut(&[&str]) -> Result<Vec<Vec<f32>>>,
        mut progress: impl FnMut(Stage, usize, usize),
    ) -> Result<Digest> {
        let frame = self.frame();
        let periods = [(&self.now, true), (&self.before, false)];
        let all = periods.into_iter().flat_map(|(period, now)| period.dialogues.values().map(move |it| (it, now)));
        let all = all.filter(|(dialogue, _)| !dialogue.mentions.is_empty()).enumerate();
        let tenants = all.map(|(number, (it, now))| (self.tenant_of(it), (number, it, now))).into_group_map();

        let mut sorter = Sorter {
            catalog,
            classifier: Classifier::new(catalog, &mut encode)?,
            meanings: Meanings::new(&mut encode),
            topic: self.query.topic.clone(),
            frame: &frame,
            level: SURGE_LEVEL / tenants.len().max(1) as f64,
            progress: &mut progress,
        };
        let mut digest = Digest {
            emotions: self.query.emotions.clone(),
            tenants: tenants.len(),
            has_catalog: !catalog.reasons.is_empty(),
            period: self.query.period,
            seen: self.seen,
            frame: frame.clone(),
            lacks_text: self.lacks_text,
            ..Digest::default()
        };
        let mut tests = Vec::new();
        for (tenant, members) in tenants.into_iter().sorted_by_key(|(tenant, _)| *tenant) {
            let (themes, no_fault) = sorter.sort(&members)?;
            tests.extend(digest.add(tenant, &themes, &no_fault));
        }
        if frame.compares {
            let trends = judge(REASON_LEVEL, &tests.iter().map(|test| test.counts).collect_vec());
            tests.iter().zip(trends).for_each(|(test, trend)| test.conclude(trend, &mut digest.reasons));
        }
        digest.reasons.sort_by_key(Reason::rank);
        Ok(digest)
    }

    fn frame(&self) -> Frame {
        let period = self.query.period;
        let compares = period.zip(self.seen).is_some_and(|(period, seen)| seen.start < period.start);
        let chart = period.map(Period::with_previous).or(self.seen);
        let chart = chart.filter(|chart| chart.end.duration_since(chart.start).as_mins() > 0);
        Frame {
            compares,
            chart,
            by: self.query.by.clone(),
            sample: self.now.sample,
            previous_sample: self.before.sample,
        }
    }
}

/// Whether a theme has changed in one section. One that is not shown could still have been flagged, so it counts.
struct Test {
    counts: Counts,
    /// Its place among the reasons, if it is shown.
    reason: Option<usize>,
    surged: bool,
}

impl Test {
    fn conclude(&self, trend: Trend, reasons: &mut [Reason]) {
        let Some(reason) = self.reason.map(|at| &mut reasons[at]) else { return };
        let (now, before) = self.counts.own;
        let rises = trend.is_upward() || (self.surged && now >= SURGE_IN_A_SECTION.max(before + before / 2));
        reason.trend = Some(if rises { Trend::upward(reason.previous_count.unwrap_or_default()) } else { trend });
    }
}

fn offers_of(themes: &[Theme]) -> impl Iterator<Item = Entry> {
    let counted = themes
        .iter()
        .filter(|theme| !theme.in_catalog)
        .map(|theme| (dialogues(theme.picks.iter().filter(|pick| pick.is_current)), theme));
    let largest = counted.filter(|&(count, _)| count > 1).sorted_by_key(|&(count, _)| Reverse(count));
    largest.take(OFFERED).map(|(_, theme)| Entry {
        id: theme.id.clone(),
        name: theme.label.clone(),
        examples: examples(distinct_texts(&theme.picks)),
    })
}

impl Digest {
    /// Takes in one tenant's complaints.
    fn add(&mut self, tenant: Option<&CompactString>, themes: &[Theme], no_fault: &Theme) -> Vec<Test> {
        let (frame, named) = (&self.frame, || themes.iter().flat_map(|theme| &theme.picks));
        let all = || named().chain(&no_fault.picks);
        let now = dialogues(all().filter(|pick| pick.is_current));
        self.dialogues += now * frame.sample;
        self.vague_dialogues += (now - dialogues(named().filter(|pick| pick.is_current))) * frame.sample;
        self.previous_dialogues += dialogues(all().filter(|pick| !pick.is_current)) * frame.previous_sample;
        self.offers.extend(offers_of(themes));
        self.vague.extend(no_fault.sections().filter_map(|(_, picks)| Reason::new(no_fault, tenant, &picks, frame)));

        let totals = all().into_group_map_by(|pick| pick.mention.section.as_ref());
        let totals: HashMap<_, _> = totals.into_iter().map(|(section, picks)| (section, frame.tally(picks))).collect();
        let mut tests = Vec::new();
        for theme in themes {
            for (section, picks) in theme.sections() {
                let (reason, all) = (Reason::new(theme, tenant, &picks, frame), totals[&section]);
                let counts = Counts::new(frame.tally(&picks), (all.0 as f64, all.1 as f64));
                tests.push(Test {
                    counts,
                    reason: reason.is_some().then_some(self.reasons.len()),
                    surged: theme.surged,
                });
                self.reasons.extend(reason);
            }
        }
        tests
    }

    /// Why the result is poorer than its reader may expect.
    pub fn hints(&self) -> impl Iterator<Item = String> {
        let no_events = self.period.and_then(|period| match self.seen {
            None => Some(format!("found no event with a timestamp since {}", period.start)),
            Some(Period { end, .. }) if end < period.start => {
                let after = end.checked_add(SignedDuration::from_secs(1)).unwrap_or(end);
                Some(format!("the last event is older than --since; add --until {after}"))
            }
            Some(_) => None,
        });
        let unsplit = !self.reasons.is_empty() && self.reasons.iter().all(|reason| reason.meta.is_empty());
        let no_field = self.frame.by.as_ref().filter(|_| unsplit).map(|by| format!("no event has `{by}` in its meta"));
        let no_text = "some events have no text, so only their causes were read; make them with --include-text";
        let sampled = (self.frame.sample > 1).then(|| {
            format!("only one dialogue in {} fits in memory; to read all, narrow the period", self.frame.sample)
        });
        [no_events, no_field, self.lacks_text.then(|| no_text.into()), sampled].into_iter().flatten()
    }

    /// For each tenant and each value of the `by` field, its `top` largest reasons and as many others that stand out.
    pub fn sections(&self, top: usize) -> Vec<Vec<&Reason>> {
        let sections = self.reasons.iter().into_group_map_by(|reason| (&reason.tenant, &reason.meta)).into_values();
        (sections.sorted_by_key(|reasons| (&reasons[0].tenant, reasons[0].rank(), &reasons[0].meta)))
            .update(|reasons| {
                let rest = reasons.split_off(top.min(reasons.len()));
                reasons.extend(rest.into_iter().filter(|reason| reason.stands_out()).take(top));
            })
            .collect()
    }

    /// The reasons of all sections, the largest first.
    pub fn top(&self, top: usize) -> Vec<&Reason> {
        self.sections(top).into_iter().flatten().sorted_by_key(|reason| reason.rank()).collect()
    }

    /// The catalog that the report was made with, and the `top` largest new reasons.
    pub fn extend(&self, mut catalog: Catalog, top: usize) -> Result<Catalog> {
        ensure!(
            self.tenants <= 1,
            "a catalog would mix the quotes of {} tenants; pass --tenant, or else --mix-tenants",
            self.tenants
        );
        catalog.reasons.extend(self.offers.iter().take(top).cloned());
        Ok(catalog)
    }
}
