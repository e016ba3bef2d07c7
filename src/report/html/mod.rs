//! One self-contained page: the top reasons, a timeline of emotion, and the worst dialogues.

mod dialogues;
mod timeline;
mod transcript;

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::reasons::{facts, flag, notes, section, title};
use crate::event::EmotionEvent;
use crate::reasons::{Digest, Reason};
use dialogues::Dialogues;
use timeline::Timeline;
use transcript::Transcript;

const MAX_DIALOGUES: usize = 10_000;
const LINKS_OF_A_REASON: usize = 6;

#[derive(Debug, Default)]
pub struct Page {
    dialogues: Dialogues,
    timeline: Timeline,
}

impl Page {
    pub fn add(&mut self, event: EmotionEvent) {
        if event.revision == 0 {
            self.timeline.add(&event);
        }
        self.dialogues.add(event);
    }

    pub fn write(self, out: &mut impl Write, digest: &Digest, top: usize) -> Result<()> {
        let left_out = self.dialogues.left_out;
        let all = self.dialogues.worst_first();
        let shown = &all[..all.len().min(MAX_DIALOGUES)];
        let ranks: HashMap<_, _> =
            shown.iter().zip(1..).filter_map(|(it, rank)| Some((it.id.as_ref()?, rank))).collect();
        let reason = |reason: &Reason| {
            let links = reason.dialogue_ids.iter().filter_map(|id| Some((id.as_str(), *ranks.get(id)?)));
            let links: Vec<(&str, usize)> = links.take(LINKS_OF_A_REASON).collect();
            context! { reason => Serde(reason), flag => flag(reason), facts => facts(reason), links => Serde(links) }
        };
        let sections = digest.sections(top).into_iter().map(|reasons| {
            context! { name => section(digest, reasons[0]), rows => reasons.into_iter().map(reason).collect_vec() }
        });

        // The templates' names end in .html, so all that they print is escaped.
        let mut templates = Environment::new();
        templates.add_template("page.html", include_str!("page.html"))?;
        templates.add_template("dialogue.html", include_str!("dialogue.html"))?;
        let dialogue = templates.get_template("dialogue.html")?;
        let transcripts = shown.iter().zip(1..).map(|(shown, rank): (_, usize)| {
            dialogue.render(context! { rank, dialogue => Serde(Transcript::new(shown)) }).map(Value::from_safe_string)
        });
        let page = templates.get_template("page.html")?.render(context! {
            title => title(digest),
            notes => notes(digest),
            sections => sections.collect_vec(),
            largest => digest.reasons.first().map(|reason| reason.count),
            compares => digest.frame.compares,
            total => Serde(self.timeline.total()),
            steps => Serde(self.timeline.steps()),
            has_times => self.timeline.has_times(),
            transcripts => transcripts.collect::<Result<Vec<_>, _>>()?,
            left_out => left_out || shown.len() < all.len(),
            has_text => shown.iter().flat_map(|dialogue| &dialogue.events).all(|event| event.text.is_some()),
            style => Value::from_safe_string(include_str!("page.css").into()),
            script => Value::from_safe_string(include_str!("page.js").into()),
        })?;
        Ok(writeln!(out, "{page}")?)
    }
}
