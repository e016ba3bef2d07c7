//! The `pairwise` kind, the paper's MuTEC_E2E: each (target, candidate) pair goes through the encoder with the history.

mod config;
pub mod row;
mod scorer;

use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;

pub use config::{Architecture, Config};
pub use scorer::{NAME_EMOTION, PairScores, Scorer};

use crate::dialogue::Window;
use crate::model::batching::runner::Placement;
use crate::model::bundle::Bundle;
use crate::model::interface::{Info, Model, Pairs, Usage};
use crate::model::prediction::{Pair, Prediction, Thresholds};
use crate::model::text::language::Languages;
use row::Query;

pub(in crate::model) struct Pairwise {
    info: Info,
    thresholds: Thresholds,
    languages: Languages,
    scorer: Scorer,
    pairs: u64,
}

impl Pairwise {
    pub fn load(bundle: &Bundle, placement: Placement, info: Info) -> Result<Self> {
        let scorer = Scorer::load(bundle, placement)?;
        ensure!(
            scorer.config.can_serve(),
            "{} reproduces the paper and cannot be served: that takes MuTEC_E2E with an emotion head and `neutral = true`",
            info.id
        );
        let languages = Languages::new(&bundle.manifest.languages)?;
        Ok(Self { info, thresholds: bundle.manifest.thresholds, languages, scorer, pairs: 0 })
    }
}

impl Model for Pairwise {
    fn info(&self) -> &Info {
        &self.info
    }

    fn predict(&mut self, windows: &[Window], wanted: Pairs) -> Result<Vec<Prediction>> {
        let is_readable = |window: &Window| !self.languages.is_foreign(&window.target().text, &self.scorer.tokenizer);
        let readable = windows.iter().map(is_readable).collect_vec();
        let sizes = windows.iter().zip(&readable).map(|(window, &readable)| match readable || wanted == Pairs::All {
            true => window.candidates().len(),
            false => 0,
        });
        let queries = windows
            .iter()
            .zip(sizes.clone())
            .flat_map(|(history, size)| (0..size).map(move |distance| Query::of(history, distance)));
        let thresholds = self.thresholds;
        let is_listed = |query: &Query, pair: &PairScores, emotions| {
            wanted.lists(&thresholds.pair(query.distance, pair.entailment), thresholds.decide_again(emotions).emotion)
        };
        let scored = self.scorer.score(&queries.collect_vec(), &is_listed)?;
        self.pairs += scored.len() as u64;
        let mut rest = &scored[..];
        let predictions = sizes.zip(&readable).map(|(size, &readable)| {
            let own = rest.split_off(..size).unwrap_or_default();
            let decide = || self.thresholds.decide_again(scorer::mean_emotions(own));
            let prediction = if readable { decide() } else { Prediction::unknown() };
            let pairs = own.iter().enumerate().map(|(distance, pair)| Pair {
                bytes: pair.bytes.clone(),
                ..self.thresholds.pair(distance, pair.entailment)
            });
            Prediction { pairs: pairs.filter(|pair| wanted.lists(pair, prediction.emotion)).collect(), ..prediction }
        });
        Ok(predictions.collect())
    }

    fn time_bare(&mut self, windows: &[Window]) -> Result<Duration> {
        self.scorer.encoder.stopwatch = Some(Duration::ZERO);
        self.predict(windows, Pairs::Causes)?;
        Ok(self.scorer.encoder.stopwatch.take().unwrap_or_default())
    }

    fn take_usage(&mut self) -> Usage {
        let (tokens, pairs) = (std::mem::take(&mut self.scorer.encoder.tokens_read), std::mem::take(&mut self.pairs));
        Usage { tokens, pairs, ..Usage::default() }
    }
}
