//! Trains the `cached` kind with MuTEC_E2E's joint loss: emotion, entailment and span.

mod example;
mod network;

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use tch::{Kind, Reduction, Tensor};

pub use network::{Depth, Network};

use super::data::Set;
use super::learner::{Bench, Learner, Outcome, cross_entropy, mean};
use super::onnx::Storage;
use super::parameters::Parameters;
use super::pretrained::Pretrained;
use super::quantise::InputScales;
use super::targets::blurred;
use super::torch::Torch;
use super::validation;
use crate::corpus::Dialogue;
use crate::dialogue::Emotion;
use crate::model::bundle::{Bundle, Files};
use crate::model::cached::grid::Grid;
use crate::model::layout::{Layout, Piece};
use crate::model::tokens::Token;
use crate::model::{HIDDEN, Shapes, Thresholds};
use example::{Example, TurnTargets};

/// Causes are few among the candidates.
const CAUSE_WEIGHT: f32 = 1.5;
const SPAN_WEIGHT: f64 = 0.5;
const MEANING_WEIGHT: f64 = 1.0;
const SPACING_WEIGHT: f64 = 10.0;
const MEANINGS_AT_ONCE: usize = 64;

pub struct Cached<'a> {
    pub network: Network,
    pub pretrained: &'a Pretrained,
    pub bench: Bench<'a>,
}

/// A row of `vectors` and of `meanings` for each turn, and of `tokens` for each entry of `slots`.
struct Encoded {
    vectors: Tensor,
    meanings: Tensor,
    tokens: Tensor,
    slots: Vec<Vec<i64>>,
}

impl Learner for Cached<'_> {
    type Labelled = Dialogue;
    type Example = Example;

    fn examples<'a>(&self, sets: Vec<Set<'a, Dialogue>>) -> Result<Vec<Set<'a, Vec<Example>>>> {
        let teacher = self.bench.recipe.teacher.as_deref().map(Bundle::open).transpose()?;
        let examples = sets.into_iter().map(|set| {
            let taught = teacher.as_ref().filter(|_| !set.source.labels_only).map(|teacher| {
                tracing::info!("{}: asking the teacher", set.source.name());
                validation::predict(&self.bench, teacher, &set.items)
            });
            let mut taught = taught.transpose()?.into_iter().flatten();
            let mut set = set.try_map(|dialogue| {
                let taught = taught.by_ref().take(dialogue.turns.len()).collect_vec();
                Ok(vec![Example::new(dialogue, &taught, self.bench.tokenizer)?])
            })?;
            if set.source.keep_meaning {
                tracing::info!("{}: noting what its causes mean before training", set.source.name());
                self.anchor_meanings(&mut set.items)?;
            }
            Ok(set)
        });
        examples.collect()
    }

    fn export(&self, storage: Storage) -> Result<Files> {
        self.network.export(storage)
    }

    fn thresholds(&self, bundle: &Bundle, sets: &[Set<Dialogue>]) -> Result<Thresholds> {
        validation::thresholds(&self.bench, bundle, sets)
    }

    fn report(&self, outcome: &Outcome<Dialogue>, out: &mut dyn Write) -> Result<()> {
        validation::compare(&self.bench, outcome, out)
    }

    fn calibrate(&self, batches: &[Vec<&Example>]) -> InputScales {
        let feeds = batches.iter().map(|batch| {
            let turns = batch.iter().flat_map(|example| &example.turns);
            Layout::new(&turns.flat_map(|turn| Piece::cut(0, &turn.tokens)).collect_vec(), Shapes::Exact)
                .feed(self.bench.tokenizer.frame)
        });
        Torch::calibrate(feeds, self.bench.device, |ops| self.network.encode(ops))
    }

    fn loss(&self, batch: &[&Example], random: &mut fastrand::Rng) -> Tensor {
        let targets = batch.iter().flat_map(|example| &example.turns).collect_vec();

        let encoded = self.encode(targets.iter().map(|turn| &turn.tokens[..]), self.bench.recipe.training.dropout);

        // Each turn first appears as a target, so the grid's turns are in the order of `targets`.
        let windows = batch
            .iter()
            .flat_map(|example| blurred(&example.dialogue, random).windows(self.bench.recipe.training.window.get()))
            .collect_vec();
        let Grid { columns, feed, .. } = Grid::new(&windows);
        let ops = Torch::new(feed, self.bench.device, self.bench.recipe.training.dropout)
            .with("vectors", encoded.vectors.shallow_clone());
        let [emotions, entailments, conditions] = self.network.score(&ops);

        let gold =
            self.bench.tensor(targets.iter().flat_map(|turn| turn.emotion)).view([-1, Emotion::SCORED.len() as i64]);

        let others = [
            self.entailment_loss(&entailments, &targets, columns),
            self.span_loss(&conditions, &encoded, &targets, columns).map(|loss| loss * SPAN_WEIGHT),
            self.meaning_loss(&encoded.meanings, &targets).map(|loss| loss * MEANING_WEIGHT),
        ];
        others.into_iter().flatten().fold(mean(cross_entropy(&emotions.squeeze_dim(1), &gold)), |sum, loss| sum + loss)
    }
}

impl Cached<'_> {
    /// Records what the whole untrained encoder makes of each turn that holds a cause. Training then keeps
    /// that recoverable, so causes can be grouped by meaning with no second model.
    fn anchor_meanings(&self, examples: &mut [Vec<Example>]) -> Result<()> {
        let mut parameters = Parameters::new(self.bench.device, &self.pretrained.weights);
        let whole = Self { network: Network::new(&mut parameters, self.pretrained, Depth::default())?, ..*self };
        let mut cited = examples
            .iter_mut()
            .flatten()
            .flat_map(|example| &mut example.turns)
            .filter(|turn| turn.is_cited)
            .collect_vec();
        for turns in cited.chunks_mut(MEANINGS_AT_ONCE) {
            let meanings = tch::no_grad(|| whole.encode(turns.iter().map(|turn| &turn.tokens[..]), 0.0).meanings);
            (0..).zip(turns).for_each(|(row, turn)| turn.meaning = Some(meanings.get(row)));
        }
        Ok(())
    }

    fn encode<'t>(&self, turns: impl Iterator<Item = &'t [Token]>, dropout: f64) -> Encoded {
        let pieces = turns.enumerate().flat_map(|(turn, tokens)| Piece::cut(turn, tokens)).collect_vec();
        let layout = Layout::new(&pieces, Shapes::Exact);
        let [vectors, meanings, tokens] =
            self.network.encode(&Torch::new(layout.feed(self.bench.tokenizer.frame), self.bench.device, dropout));
        let owners = self.bench.tensor(pieces.iter().map(|piece| piece.text as i64));
        let by_turn = owners.one_hot(-1).tr().to_kind(Kind::Float);
        let placed = layout.placed().chunk_by(|(piece, _)| piece.text);
        let slots = placed
            .into_iter()
            .map(|(_, pieces)| pieces.flat_map(|(_, own)| own).map(|slot| slot as i64).collect())
            .collect();
        Encoded { vectors: by_turn.matmul(&vectors), meanings: by_turn.matmul(&meanings), tokens, slots }
    }

    fn entailment_loss(&self, logits: &Tensor, targets: &[&TurnTargets], columns: usize) -> Option<Tensor> {
        let of_row = |row: usize| ((row * columns) as i64..).zip(&targets[row].causes).take(columns);
        let (cells, gold): (Vec<_>, Vec<f32>) = (0..targets.len()).flat_map(of_row).unzip();
        (!cells.is_empty()).then(|| {
            let logits = logits.flatten(0, -1).index_select(0, &self.bench.tensor(cells));
            logits.binary_cross_entropy_with_logits(
                &self.bench.tensor(gold),
                None,
                Some(self.bench.tensor([CAUSE_WEIGHT])),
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
        let slots = self.bench.tensor(padded).view([-1, longest as i64]);
        let owners = spans.iter().map(|(row, span)| (row * columns + span.distance) as i64).collect_vec();
        let ops = Torch::new(Vec::new(), self.bench.device, self.bench.recipe.training.dropout)
            .with("tokens", encoded.tokens.index(&[Some(&slots)]))
            .with("conditions", conditions.flatten(0, 1))
            .with("owners", self.bench.tensor(owners).unsqueeze(1));
        let [edges] = self.network.span(&ops);
        let gold = self.bench.tensor(spans.iter().flat_map(|(_, span)| span.edges)).view([-1, 2]);
        Some(mean(cross_entropy(&edges.masked_fill(&slots.lt(0).unsqueeze(2), f64::from(HIDDEN)), &gold)))
    }

    fn meaning_loss(&self, meanings: &Tensor, targets: &[&TurnTargets]) -> Option<Tensor> {
        let (rows, anchors): (Vec<i64>, Vec<_>) =
            (0..).zip(targets).filter_map(|(row, turn)| Some((row, turn.meaning.as_ref()?))).unzip();
        (!rows.is_empty()).then(|| {
            let [found, anchors] = [meanings.index_select(0, &self.bench.tensor(rows)), Tensor::stack(&anchors, 0)]
                .map(|vectors| &vectors / vectors.norm_scalaropt_dim(2, [1], true).clamp_min(1e-8));
            // Alone, the first term draws all meanings towards their mean, and unrelated causes are then grouped.
            let among = |vectors: &Tensor| vectors.matmul(&vectors.tr());
            let spacing = among(&found).mse_loss(&among(&anchors), Reduction::Mean);
            (&found - &anchors).square().sum_dim_intlist(1, false, Kind::Float).mean(Kind::Float) / 2.0
                + spacing * SPACING_WEIGHT
        })
    }
}
