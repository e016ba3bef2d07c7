//! The `cached` kind: each turn is encoded once, and pairs are scored from the stored vectors.

mod cache;
mod encoder;
mod focus;
pub mod grid;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use crate::dialogue::{Emotion, Role, Turn, Window};
use crate::model::batching::runner::Placement;
use crate::model::batching::workers::{spread, within_budget};
use crate::model::bundle::{Bundle, SCORE, SPAN};
use crate::model::disk_cache::DiskCache;
use crate::model::interface::{Info, Model, Pairs, Usage};
use crate::model::onnx::array::Array;
use crate::model::onnx::session::Session;
use crate::model::prediction::{Prediction, Thresholds, sigmoid};
use crate::model::text::language::Languages;
use crate::model::text::span::best_span;
use cache::Encoded;
use encoder::{Encoder, widened};
use grid::{Grid, RUN_PAIRS};

/// Token vectors take thirty times the bytes of their text, and a window may hold many long turns.
const TEXT_BYTES_AT_ONCE: usize = 256 << 10;
const RUN_SPAN_TOKENS: usize = 2048;

pub(in crate::model) struct Cached {
    info: Info,
    thresholds: Thresholds,
    languages: Languages,
    encoder: Encoder,
    /// One for each thread.
    heads: Vec<Heads>,
}

struct Heads {
    score: Session,
    span: Session,
}

/// A pair whose span is still to be found.
struct Unplaced<'a> {
    text: &'a str,
    /// What the span head is to know of the pair.
    condition: Vec<f32>,
}

impl Cached {
    pub fn load(bundle: &Bundle, placement: Placement, info: Info) -> Result<Self> {
        let heads = placement.on_each_thread(bundle, SCORE)?.into_iter().zip(placement.on_each_thread(bundle, SPAN)?);
        Ok(Self {
            thresholds: bundle.manifest.thresholds,
            languages: Languages::new(&bundle.manifest.languages)?,
            encoder: Encoder::load(bundle, placement)?,
            heads: heads.map(|(score, span)| Heads { score, span }).collect(),
            info,
        })
    }
}

impl Model for Cached {
    fn info(&self) -> &Info {
        &self.info
    }

    fn predict(&mut self, windows: &[Window], pairs: Pairs) -> Result<Vec<Prediction>> {
        let (mut encoded, mut signals) = (HashMap::new(), HashMap::new());
        let candidates = windows.iter().flat_map(Window::candidates);
        // A target is fetched even if it has its vector, since its signals are not kept with that.
        let new = windows.iter().flat_map(|window| {
            let earlier = window.candidates()[1..].iter().filter(|turn| turn.vector.get().is_none());
            std::iter::once(window.target()).chain(earlier)
        });
        let new = new.unique_by(|turn| Arc::as_ptr(turn)).collect_vec();
        for group in within_budget(&new, TEXT_BYTES_AT_ONCE, |turn| turn.text.len()) {
            encoded.clear();
            self.encoder.fetch(group.iter().map(|turn| &*turn.text), &mut encoded)?;
            for turn in group {
                let Encoded { vector, signals: scores, .. } = &*encoded[&*turn.text];
                turn.vector.get_or_init(|| vector.clone());
                signals.insert(&*turn.text, *scores);
            }
        }

        self.encoder.usage.pairs += candidates.count() as u64;
        let decide = |target: &Turn, logits: &[f32]| {
            if self.languages.is_foreign(&target.text, &self.encoder.tokenizer) {
                return Prediction::unknown();
            }
            // An agent who offers to fetch a manager or to close an account is not asking for it.
            let signals = signals[&*target.text].filter(|_| matches!(target.role, None | Some(Role::Customer)));
            self.thresholds.with_signals(self.thresholds.decide(logits), signals)
        };
        let scored = grid::by_dialogue(windows, |windows| {
            let runs = within_budget(windows, RUN_PAIRS, |window| window.candidates().len());
            spread(&mut self.heads, runs, |heads, run| heads.score(run, pairs, &self.thresholds, decide))
        })?;
        let (mut predictions, unplaced): (Vec<_>, Vec<_>) = scored.into_iter().unzip();

        let unplaced = unplaced.into_iter().flatten().collect_vec();
        let mut spans = Vec::new();
        for group in within_budget(&unplaced, TEXT_BYTES_AT_ONCE, |pair| pair.text.len()) {
            self.encoder.fetch(group.iter().map(|pair| pair.text), &mut encoded)?;
            let group = group.iter().map(|pair| (pair, &*encoded[pair.text])).collect_vec();
            let runs = within_budget(&group, RUN_SPAN_TOKENS, |(_, encoded)| encoded.token_bytes.len());
            spans.extend(spread(&mut self.heads, runs, Heads::spans)?.into_iter().flatten());
            encoded.clear();
        }
        for (pair, bytes) in predictions.iter_mut().flat_map(|prediction| &mut prediction.pairs).zip(spans) {
            pair.bytes = bytes;
        }
        Ok(predictions)
    }

    fn meanings(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        self.encoder.meanings(texts)
    }

    fn cache_on(&mut self, disk: DiskCache) {
        self.encoder.cache.disk = Some(disk);
    }

    fn forget(&mut self, text: &str) {
        self.encoder.cache.remove(text);
    }

    fn time_bare(&mut self, windows: &[Window]) -> Result<Duration> {
        self.encoder.runner.stopwatch = Some(Duration::ZERO);
        self.encoder.encode(&windows.iter().map(|window| &*window.target().text).collect_vec())?;
        Ok(self.encoder.runner.stopwatch.take().unwrap_or_default())
    }

    fn take_usage(&mut self) -> Usage {
        Usage {
            tokens: std::mem::take(&mut self.encoder.runner.tokens_read),
            ..std::mem::take(&mut self.encoder.usage)
        }
    }
}

impl Heads {
    /// Every turn of `windows` must have its vector.
    fn score<'a>(
        &mut self,
        windows: &[&'a Window],
        wanted: Pairs,
        thresholds: &Thresholds,
        decide: impl Fn(&Turn, &[f32]) -> Prediction,
    ) -> Result<Vec<(Prediction, Vec<Unplaced<'a>>)>> {
        let grid = Grid::new(windows.iter().copied());
        let columns = grid.columns;
        let vectors = widened(grid.turns.iter().filter_map(|turn| turn.vector.get().map(|vector| &**vector)));

        let [emotions, entailments, conditions] =
            self.score.run(grid.inputs_with(vectors), ["emotions", "entailments", "conditions"])?;
        let width = conditions.len() / entailments.len();
        let rows = windows.iter().zip(emotions.chunks(Emotion::SCORED.len())).enumerate();
        let scored = rows.map(|(row, (window, logits))| {
            let mut prediction = decide(window.target(), logits);
            let mut unplaced = Vec::new();
            for (distance, candidate) in window.candidates().iter().enumerate() {
                let cell = row * columns + distance;
                let pair = thresholds.pair(distance, sigmoid(entailments[cell]));
                if wanted.lists(&pair, prediction.emotion) {
                    prediction.pairs.push(pair);
                    unplaced.push(Unplaced {
                        text: &candidate.text,
                        condition: conditions[cell * width..][..width].to_vec(),
                    });
                }
            }
            (prediction, unplaced)
        });
        Ok(scored.collect())
    }

    fn spans(&mut self, pairs: &[(&Unplaced, &Encoded)]) -> Result<Vec<std::ops::Range<usize>>> {
        let width = pairs[0].0.condition.len();
        let owners = (0..)
            .zip(pairs)
            .flat_map(|(pair, (_, encoded))| encoded.token_bytes.iter().map(move |_| pair))
            .collect_vec();
        let tokens = widened(pairs.iter().map(|(_, encoded)| &*encoded.token_vectors));
        let conditions = pairs.iter().flat_map(|(pair, _)| &pair.condition).copied().collect();
        let inputs = vec![
            ("tokens", Array::Floats(vec![owners.len(), width], tokens)),
            ("conditions", Array::Floats(vec![pairs.len(), width], conditions)),
            ("owners", Array::Indices(vec![owners.len()], owners)),
        ];
        let [edges] = self.span.run(inputs, ["edges"])?;
        let mut rest = edges.as_chunks().0;
        let spans = pairs.iter().map(|(pair, encoded)| {
            let own = rest.split_off(..encoded.token_bytes.len()).unwrap_or_default();
            best_span(pair.text, &encoded.token_bytes, own)
        });
        Ok(spans.collect())
    }
}
