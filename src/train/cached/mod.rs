//! Trains the `cached` kind with MuTEC_E2E's joint loss: emotion, entailment and span.

mod example;
mod network;

use itertools::Itertools;
use tch::{Device, Kind, Reduction, Tensor};

pub use example::Example;
pub use network::{Depth, Network};

use super::quantise::InputScales;
use super::recipe::Training;
use super::torch::Torch;
use crate::corpus::{Dialogue, LabelledTurn};
use crate::dialogue::Emotion;
use crate::model::cached::grid::Grid;
use crate::model::cached::layout::{HIDDEN, Layout, Piece};
use crate::model::tokens::Token;
use example::TurnTargets;

/// Causes are few among the candidates.
const CAUSE_WEIGHT: f32 = 1.5;
const SPAN_WEIGHT: f64 = 0.5;
const MEANING_WEIGHT: f64 = 1.0;
/// The shares of dialogues that are shown without roles and without speakers too, as many feeds are.
const WITHOUT_ROLES: f32 = 0.3;
const WITHOUT_SPEAKERS: f32 = 0.06;
const CALIBRATION_BATCHES: usize = 16;
const MEANINGS_AT_ONCE: usize = 64;

pub struct Learner<'a> {
    pub network: &'a Network,
    pub training: &'a Training,
    /// The ids before and after each piece of text.
    pub frame: [u32; 2],
    pub device: Device,
}

/// A row of `vectors` and of `meanings` for each turn, and of `tokens` for each entry of `slots`.
struct Encoded {
    vectors: Tensor,
    meanings: Tensor,
    tokens: Tensor,
    slots: Vec<Vec<i64>>,
}

impl Learner<'_> {
    /// Records what the untrained encoder makes of each turn that holds a cause. Training then keeps
    /// that recoverable, so causes can be grouped by meaning with no second model.
    pub fn anchor_meanings(&self, examples: &mut [Example]) {
        let mut cited =
            examples.iter_mut().flat_map(|example| &mut example.turns).filter(|turn| turn.is_cited).collect_vec();
        for turns in cited.chunks_mut(MEANINGS_AT_ONCE) {
            let meanings = tch::no_grad(|| self.encode(turns.iter().map(|turn| &turn.tokens[..]), 0.0).meanings);
            (0..).zip(turns).for_each(|(row, turn)| turn.meaning = Some(meanings.get(row)));
        }
    }

    /// The scales for int8, from the turns of a few batches.
    pub fn calibrate(&self, batches: &[Vec<&Example>]) -> InputScales {
        let feeds = batches.iter().take(CALIBRATION_BATCHES).map(|batch| {
            let turns = batch.iter().flat_map(|example| &example.turns);
            Layout::new(&turns.flat_map(|turn| Piece::cut(0, &turn.tokens)).collect_vec()).feed(self.frame)
        });
        Torch::calibrate(feeds, self.device, |ops| self.network.encode(ops))
    }

    pub fn loss(&self, batch: &[&Example], random: &mut fastrand::Rng) -> Tensor {
        let targets = batch.iter().flat_map(|example| &example.turns).collect_vec();
        let labels = batch.iter().flat_map(|example| &example.dialogue.turns).collect_vec();
        let encoded = self.encode(targets.iter().map(|turn| &turn.tokens[..]), self.training.dropout);

        // Each turn first appears as a target, so the grid's turns are in the order of `targets`.
        let windows = batch
            .iter()
            .flat_map(|example| blurred(&example.dialogue, random).windows(self.training.window.get()))
            .collect_vec();
        let Grid { columns, feed, .. } = Grid::new(&windows);
        let ops = Torch::new(feed, self.device, self.training.dropout).with("vectors", encoded.vectors.shallow_clone());
        let [emotions, entailments, conditions] = self.network.score(&ops);

        let gold = self
            .tensor(&targets.iter().flat_map(|turn| turn.emotion).collect_vec())
            .view([-1, Emotion::SCORED.len() as i64]);
        let sizes = windows.iter().map(|window| window.candidates().len()).collect_vec();
        let others = [
            self.entailment_loss(&entailments, &labels, &sizes, columns),
            self.span_loss(&conditions, &encoded, &targets, columns).map(|loss| loss * SPAN_WEIGHT),
            self.meaning_loss(&encoded.meanings, &targets).map(|loss| loss * MEANING_WEIGHT),
        ];
        others.into_iter().flatten().fold(cross_entropy(&emotions.squeeze_dim(1), &gold), |sum, loss| sum + loss)
    }

    fn encode<'t>(&self, turns: impl Iterator<Item = &'t [Token]>, dropout: f64) -> Encoded {
        let pieces = turns.enumerate().flat_map(|(turn, tokens)| Piece::cut(turn, tokens)).collect_vec();
        let layout = Layout::new(&pieces);
        let [vectors, meanings, tokens] =
            self.network.encode(&Torch::new(layout.feed(self.frame), self.device, dropout));
        let owners = self.tensor(&pieces.iter().map(|piece| piece.text as i64).collect_vec());
        let by_turn = owners.one_hot(-1).tr().to_kind(Kind::Float);
        let placed = layout.placed().chunk_by(|(piece, _)| piece.text);
        let slots = placed
            .into_iter()
            .map(|(_, pieces)| pieces.flat_map(|(_, own)| own).map(|slot| slot as i64).collect())
            .collect();
        Encoded { vectors: by_turn.matmul(&vectors), meanings: by_turn.matmul(&meanings), tokens, slots }
    }

    /// Only targets that show an emotion, and whose causes someone looked for, are judged.
    fn entailment_loss(
        &self,
        logits: &Tensor,
        labels: &[&LabelledTurn],
        sizes: &[usize],
        columns: usize,
    ) -> Option<Tensor> {
        let judged = labels.iter().enumerate().filter(|(_, turn)| turn.emotion.is_felt() && turn.causes.is_some());
        let (cells, gold): (Vec<_>, Vec<_>) = judged
            .flat_map(|(row, turn)| {
                (0..sizes[row]).map(move |distance| {
                    ((row * columns + distance) as i64, f32::from(turn.spans_at(distance).next().is_some()))
                })
            })
            .unzip();
        (!cells.is_empty()).then(|| {
            let logits = logits.flatten(0, -1).index_select(0, &self.tensor(&cells));
            logits.binary_cross_entropy_with_logits(
                &self.tensor(&gold),
                None,
                Some(self.tensor(&[CAUSE_WEIGHT])),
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
        let slots = self.tensor(&padded).view([-1, longest as i64]);
        let owners = spans.iter().map(|(row, span)| (row * columns + span.distance) as i64).collect_vec();
        let ops = Torch::new(Vec::new(), self.device, self.training.dropout)
            .with("tokens", encoded.tokens.index(&[Some(&slots)]))
            .with("conditions", conditions.flatten(0, 1))
            .with("owners", self.tensor(&owners).unsqueeze(1));
        let [edges] = self.network.span(&ops);
        let gold = self.tensor(&spans.iter().flat_map(|(_, span)| span.edges).collect_vec()).view([-1, 2]);
        Some(cross_entropy(&edges.masked_fill(&slots.lt(0).unsqueeze(2), f64::from(HIDDEN)), &gold))
    }

    fn meaning_loss(&self, meanings: &Tensor, targets: &[&TurnTargets]) -> Option<Tensor> {
        let (rows, anchors): (Vec<i64>, Vec<_>) =
            (0..).zip(targets).filter_map(|(row, turn)| Some((row, turn.meaning.as_ref()?))).unzip();
        (!rows.is_empty()).then(|| {
            let likeness = Tensor::cosine_similarity(
                &meanings.index_select(0, &self.tensor(&rows)),
                &Tensor::stack(&anchors, 0),
                1,
                1e-8,
            );
            1.0 - likeness.mean(Kind::Float)
        })
    }

    fn tensor<T: tch::kind::Element>(&self, values: &[T]) -> Tensor {
        Tensor::from_slice(values).to(self.device)
    }
}

fn cross_entropy(logits: &Tensor, gold: &Tensor) -> Tensor {
    logits.cross_entropy_loss::<Tensor>(gold, None, Reduction::Mean, -100, 0.0)
}

fn blurred(dialogue: &Dialogue, random: &mut fastrand::Rng) -> Dialogue {
    let draw = random.f32();
    let turns = dialogue.turns.iter().map(|turn| LabelledTurn {
        speaker: turn.speaker.clone().or(turn.role.map(|role| role.name().into())).filter(|_| draw >= WITHOUT_SPEAKERS),
        role: turn.role.filter(|_| draw >= WITHOUT_ROLES),
        ..turn.clone()
    });
    Dialogue { turns: turns.collect() }
}
