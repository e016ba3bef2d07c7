//! Runs a bundle as users will, to pick its thresholds and to report its figures.

use std::num::NonZeroUsize;

use anyhow::Result;
use itertools::Itertools;

use super::data::Set;
use super::thresholds::{self, Validation};
use crate::corpus::{self, Dialogue};
use crate::eval::{self, Figures};
use crate::model::bundle::Bundle;
use crate::model::{self, Device, Thresholds};

pub struct Judge {
    pub window: usize,
    pub threads: Option<NonZeroUsize>,
}

impl Judge {
    /// `bundle` must have the default thresholds.
    pub fn thresholds(&self, bundle: &Bundle, sets: &[Set<Dialogue>]) -> Result<Thresholds> {
        let mut model = model::load_bundle(bundle, Device::Cpu, self.threads)?;
        let judged = sets.iter().map(|set| {
            anyhow::Ok(Validation {
                dialogues: &set.dialogues,
                predictions: corpus::predict(&mut *model, &set.dialogues, self.window)?,
            })
        });
        let judged: Vec<_> = judged.try_collect()?;
        let thresholds = thresholds::pick(&judged);
        for (set, judged) in sets.iter().zip(&judged) {
            tracing::info!("validation on {}: {}", set.source.name(), headline(&judged.figures(&thresholds)));
        }
        Ok(thresholds)
    }

    pub fn figures(&self, bundle: &Bundle, dialogues: &[Dialogue]) -> Result<Figures> {
        let mut model = model::load_bundle(bundle, Device::Cpu, self.threads)?;
        Ok(eval::score(dialogues, &corpus::predict(&mut *model, dialogues, self.window)?))
    }
}

fn headline(Figures { emotions, causes, .. }: &Figures) -> String {
    let of_causes = causes
        .iter()
        .flat_map(|causes| [("pair", causes.pair_f1), ("far cause", causes.far_cause_f1), ("span", causes.span_f1)]);
    let all = [("emotion", emotions.emotion_macro_f1), ("upset", emotions.upset_f1)].into_iter().chain(of_causes);
    all.map(|(name, f1)| format!("{name} F1 {f1:.1}")).join(", ")
}
