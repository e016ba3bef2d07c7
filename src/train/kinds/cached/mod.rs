//! Trains the `cached` kind with MuTEC_E2E's joint loss: emotion, entailment and span.

mod encoded;
mod example;
mod meanings;
mod network;
mod slim;

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use tch::{Reduction, Tensor};

pub use network::{Config, Network};
pub use slim::slim;

use crate::corpus::Dialogue;
use crate::dialogue::Emotion;
use crate::model::batching::layout::{Layout, Piece};
use crate::model::bundle::{Bundle, Files};
use crate::model::kinds::cached::grid::Grid;
use crate::model::{HIDDEN, Shapes, Thresholds};
use crate::train::backend::onnx::Storage;
use crate::train::backend::torch::Torch;
use crate::train::data::sets::Set;
use crate::train::data::targets::blurred;
use crate::train::fitting::learner::{Context, Learner, Outcome, cross_entropy, mean};
use crate::train::fitting::validation;
use crate::train::weights::pretrained::Pretrained;
use crate::train::weights::quantise::InputScales;
use encoded::Encoded;
use example::{Example, TurnTargets};

/// Causes are few among the candidates.
const CAUSE_WEIGHT: f32 = 1.5;
const SPAN_WEIGHT: f64 = 0.5;
const MEANING_WEIGHT: f64 = 1.0;
const SIGNAL_WEIGHT: f64 = 1.5;

pub struct Cached<'a> {
    pub network: Network,
    pub pretrained: &'a Pretrained,
    pub context: Context<'a>,
}

impl Learner for Cached<'_> {
    type Labelled = Dialogue;
    type Example = Example;

    fn examples<'a>(&self, sets: Vec<Set<'a, Dialogue>>) -> Result<Vec<Set<'a, Vec<Example>>>> {
        let teacher = self.context.recipe.teacher.as_deref().map(Bundle::open).transpose()?;
        let examples = sets.into_iter().map(|set| {
            let taught = teacher.as_ref().filter(|_| !set.source.labels_only).map(|teacher| {
                tracing::info!("{}: asking the teacher", set.source.name());
                validation::predict(&self.context, teacher, &set.items)
            });
            let mut taught = taught.transpose()?.into_iter().flatten();
            set.try_map(|dialogue| {
                let taught = taught.by_ref().take(dialogue.turns.len()).collect_vec();
                Ok(vec![Example::new(dialogue, &taught, self.context.tokenizer)?])
            })
        });
        let mut sets: Vec<_> = examples.try_collect()?;
        let anchored = sets.iter_mut().filter(|set| set.source.keep_meaning).flat_map(|set| &mut set.items);
        meanings::anchor(self.pretrained, &self.context, anchored.flatten())?;
        Ok(sets)
    }

    fn export(&self, storage: Storage) -> Result<Files> {
        self.network.export(storage)
    }

    fn thresholds(&self, bundle: &Bundle, sets: &[Set<Dialogue>]) -> Result<Thresholds> {
        validation::thresholds(&self.context, bundle, sets)
    }

    fn report(&self, outcome: &Outcome<Dialogue>, out: &mut dyn Write) -> Result<()> {
        validation::compare(&self.context, outcome, out)
    }

    fn calibrate(&self, batches: &[Vec<&Example>]) -> InputScales {
        let inputs = batches.iter().map(|batch| {
            let turns = batch.iter().flat_map(|example| &example.turns);
            Layout::new(&turns.flat_map(|turn| Piece::cut(0, &turn.tokens)).collect_vec(), Shapes::Exact)
                .inputs(self.context.tokenizer.frame)
        });
        Torch::calibrate(inputs, self.context.device, |ops| self.network.encode(ops))
    }

    fn loss(&self, batch: &[&Example], random: &mut fastrand::Rng) -> Tensor {
        let targets = batch.iter().flat_map(|example| &example.turns).collect_vec();

        let encoded = Encoded::new(
            &self.network,
            &self.context,
            targets.iter().map(|turn| &turn.tokens[..]),
            self.context.recipe.training.dropout,
        );

        // Each turn first appears as a target, so the grid's turns are in the order of `targets`.
        let windows = batch
            .iter()
            .flat_map(|example| blurred(&example.dialogue, random).windows(self.context.recipe.training.window.get()))
            .collect_vec();
        let Grid { columns, inputs, .. } = Grid::new(&windows);
        let ops = Torch::new(inputs, self.context.device, self.context.recipe.training.dropout)
            .with("vectors", encoded.vectors.shallow_clone());
        let [emotions, entailments, conditions] = self.network.score(&ops);

        let gold =
            self.context.tensor(targets.iter().flat_map(|turn| turn.emotion)).view([-1, Emotion::SCORED.len() as i64]);

        let others = [
            self.entailment_loss(&entailments, &targets, columns),
            self.span_loss(&conditions, &encoded, &targets, columns).map(|loss| loss * SPAN_WEIGHT),
            meanings::loss(&self.context, &encoded.meanings, &targets).map(|loss| loss * MEANING_WEIGHT),
            self.signal_loss(encoded.signals.as_ref(), &targets).map(|loss| loss * SIGNAL_WEIGHT),
        ];
        others.into_iter().flatten().fold(mean(cross_entropy(&emotions.squeeze_dim(1), &gold)), |sum, loss| sum + loss)
    }
}

impl Cached<'_> {
    fn entailment_loss(&self, logits: &Tensor, targets: &[&TurnTargets], columns: usize) -> Option<Tensor> {
        let of_row = |row: usize| ((row * columns) as i64..).zip(&targets[row].causes).take(columns);
        let (cells, gold): (Vec<_>, Vec<f32>) = (0..targets.len()).flat_map(of_row).unzip();
        (!cells.is_empty()).then(|| {
            let logits = logits.flatten(0, -1).index_select(0, &self.context.tensor(cells));
            logits.binary_cross_entropy_with_logits(
                &self.context.tensor(gold),
                None,
                Some(self.context.tensor([CAUSE_WEIGHT])),
                Reduction::Mean,
            )
        })
    }

    fn span_loss(
        &self,
        conditions: &Tensor,
        encoded: &Encoded,
        targets: &[&TurnTargets],
        columns: usize,
    ) -> Option<Tensor> {
        let spans = targets.iter().enumerate().flat_map(|(row, turn)| turn.spans.iter().map(move |span| (row, span)));
        let spans = spans.filter(|(_, span)| span.distance < columns).collect_vec();
        let candidates = spans.iter().map(|(row, span)| &encoded.slots[row - span.distance]).collect_vec();
        let longest = candidates.iter().map(|slots| slots.len()).max()?;
        let padded = candidates.iter().flat_map(|slots| slots.iter().copied().pad_using(longest, |_| -1)).collect_vec();
        let slots = self.context.tensor(padded).view([-1, longest as i64]);
        let owners = spans.iter().map(|(row, span)| (row * columns + span.distance) as i64).collect_vec();
        let ops = Torch::new(Vec::new(), self.context.device, self.context.recipe.training.dropout)
            .with("tokens", encoded.tokens.index(&[Some(&slots)]))
            .with("conditions", conditions.flatten(0, 1))
            .with("owners", self.context.tensor(owners).unsqueeze(1));
        let [edges] = self.network.span(&ops);
        let gold = self.context.tensor(spans.iter().flat_map(|(_, span)| span.edges)).view([-1, 2]);
        Some(mean(cross_entropy(&edges.masked_fill(&slots.lt(0).unsqueeze(2), f64::from(HIDDEN)), &gold)))
    }

    fn signal_loss(&self, logits: Option<&Tensor>, targets: &[&TurnTargets]) -> Option<Tensor> {
        let (rows, gold): (Vec<i64>, Vec<_>) =
            (0..).zip(targets).filter_map(|(row, turn)| Some((row, turn.signals?))).unzip();
        let logits = logits.filter(|_| !rows.is_empty())?.index_select(0, &self.context.tensor(rows)).flatten(0, 1);
        let gold = self.context.tensor(gold.concat());
        // Each labelled turn counts alike, however few of them the batch holds.
        let losses = logits.binary_cross_entropy_with_logits::<Tensor>(&gold, None, None, Reduction::Sum);
        Some(losses / targets.len() as f64)
    }
}
