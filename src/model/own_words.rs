//! Shows a model only what each turn's writer wrote, and moves its spans back into the text as it came.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::disk_cache::DiskCache;
use super::interface::{Info, Model, Pairs, Usage};
use super::prediction::Prediction;
use super::text::mail::own_words;
use crate::dialogue::{Turn, Window};

pub struct OwnWords(pub Box<dyn Model>);

/// A turn that holds others' words too.
struct Excerpt {
    whole: Arc<Turn>,
    /// The stretches of the whole text that are in `shown`, where a line end parts them.
    own: Vec<Range<usize>>,
    shown: Arc<Turn>,
}

impl Excerpt {
    fn of(whole: &Arc<Turn>) -> Option<Self> {
        let own = own_words(&whole.text)?;
        let mut shown = Turn::clone(whole);
        shown.text = joined(&whole.text, &own).into();
        Some(Self { whole: whole.clone(), own, shown: shown.into() })
    }

    /// A span that runs over a quote keeps its longest part.
    fn locate(&self, span: &Range<usize>) -> Range<usize> {
        let parts = self.own.iter().scan(0, |at, stretch| {
            let moved = |edge: usize| stretch.start + edge.saturating_sub(*at).min(stretch.len());
            let part = moved(span.start)..moved(span.end);
            *at += stretch.len() + 1;
            Some(part)
        });
        parts.max_by_key(Range::len).unwrap_or_default()
    }
}

/// A turn with no words of its own keeps its place in the window, so that distances stay true.
fn joined(text: &str, own: &[Range<usize>]) -> String {
    if own.is_empty() { "...".into() } else { own.iter().map(|stretch| &text[stretch.clone()]).join("\n") }
}

impl Model for OwnWords {
    fn predict(&mut self, windows: &[Window], pairs: Pairs) -> Result<Vec<Prediction>> {
        let turns = windows.iter().flat_map(Window::candidates).unique_by(|turn| Arc::as_ptr(turn));
        let excerpts: HashMap<_, _> = turns.filter_map(|turn| Some((Arc::as_ptr(turn), Excerpt::of(turn)?))).collect();
        if excerpts.is_empty() {
            return self.0.predict(windows, pairs);
        }
        let excerpt = |turn: &Arc<Turn>| excerpts.get(&Arc::as_ptr(turn));
        let shown = |turn: &Arc<Turn>| excerpt(turn).map_or(turn, |excerpt| &excerpt.shown).clone();
        let shown = windows.iter().map(|it| Window::new(shown(it.target()), it.candidates()[1..].iter().map(shown)));
        let mut predictions = self.0.predict(&shown.collect_vec(), pairs)?;
        for (window, prediction) in windows.iter().zip(&mut predictions) {
            let target = excerpt(window.target());
            if target.is_some_and(|target| target.own.is_empty()) {
                *prediction = Prediction::unknown();
            }
            prediction.pairs.retain_mut(|pair| {
                if let Some((target, feeling)) = target.zip(pair.feeling.as_mut()) {
                    feeling.bytes = target.locate(&feeling.bytes);
                }
                let Some(candidate) = excerpt(&window.candidates()[pair.distance]) else { return true };
                pair.bytes = candidate.locate(&pair.bytes);
                !pair.bytes.is_empty()
            });
        }
        // The vector stays with the kept turn, so that later windows need not encode it again.
        for Excerpt { whole, shown, .. } in excerpts.values() {
            if let Some(vector) = shown.vector.get() {
                whole.vector.get_or_init(|| vector.clone());
            }
        }
        Ok(predictions)
    }

    fn cache_on(&mut self, disk: DiskCache) {
        self.0.cache_on(disk);
    }

    fn forget(&mut self, text: &str) {
        self.0.forget(&own_words(text).map_or(text.into(), |own| joined(text, &own)));
    }

    fn info(&self) -> &Info {
        self.0.info()
    }

    fn meanings(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        self.0.meanings(texts)
    }

    fn time_bare(&mut self, windows: &[Window]) -> Result<Duration> {
        self.0.time_bare(windows)
    }

    fn take_usage(&mut self) -> Usage {
        self.0.take_usage()
    }
}

#[test]
fn a_span_counts_in_the_whole_text_and_never_holds_a_quote() {
    let text = "> One?\nYes.\n> Two?\nNo, never.";
    let excerpt = Excerpt::of(&Turn::new(None, None, text).into()).unwrap();
    assert_eq!(&*excerpt.shown.text, "Yes.\nNo, never.");
    assert_eq!([0..3, 9..14, 0..15].map(|span| &text[excerpt.locate(&span)]), ["Yes", "never", "No, never."]);
}
