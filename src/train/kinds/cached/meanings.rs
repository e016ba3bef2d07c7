//! Keeps an encoder's sense of what texts mean through training, so that causes can be grouped with no second model.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use itertools::Itertools;
use tch::{Kind, Reduction, Tensor};

use super::encoded::Encoded;
use super::example::{Example, TurnTargets};
use super::network::{Config, Network};
use crate::model::batching::layout::PIECE_TOKENS;
use crate::model::text::tokens::Tokenizer;
use crate::train::fitting::learner::Context;
use crate::train::nn::parameters::Parameters;
use crate::train::weights::pretrained::Pretrained;

const SPACING_WEIGHT: f64 = 10.0;
const TEXTS_AT_ONCE: usize = 64;

/// Gives each turn that holds a cause, or has an English version, the meaning that training is to keep for it.
/// That comes from the recipe's `meanings` encoder, or else from the whole encoder that training starts from.
pub fn anchor<'a>(
    start: &Pretrained,
    context: &Context,
    examples: impl Iterator<Item = &'a mut Example>,
) -> Result<()> {
    let other = context.recipe.meanings.as_ref().map(|name| Pretrained::encoder(name, PIECE_TOKENS)).transpose()?;
    let pretrained = other.as_ref().unwrap_or(start);
    ensure!(
        pretrained.config.hidden_size == start.config.hidden_size,
        "the `meanings` encoder must be as wide as the one that is trained"
    );
    let network =
        Network::new(&mut Parameters::new(context.device, &pretrained.weights), pretrained, Config::default())?;
    let tokenizer = &Tokenizer::new(&pretrained.tokenizer)?;
    let context = Context { tokenizer, ..*context };

    let turns = examples.flat_map(|Example { dialogue, turns }| dialogue.turns.iter().zip(turns));
    let anchored = turns.filter_map(|(turn, targets)| {
        Some((turn.english.as_ref().or(targets.is_cited.then_some(&turn.text))?, targets))
    });
    let anchored = anchored.collect_vec();
    let texts = anchored.iter().map(|&(text, _)| text).unique().collect_vec();
    tracing::info!("noting what {} texts mean", texts.len());
    let mut meanings = HashMap::new();
    for texts in texts.chunks(TEXTS_AT_ONCE) {
        let tokens: Vec<_> = texts.iter().map(|text| tokenizer.tokens(text)).try_collect()?;
        let encoded = tch::no_grad(|| Encoded::new(&network, &context, tokens.iter().map(Vec::as_slice), 0.0));
        meanings.extend(texts.iter().copied().zip(encoded.meanings.unbind(0)));
    }
    anchored.into_iter().for_each(|(text, targets)| targets.meaning = Some(meanings[text].shallow_clone()));
    Ok(())
}

pub fn loss(context: &Context, meanings: &Tensor, targets: &[&TurnTargets]) -> Option<Tensor> {
    let (rows, anchors): (Vec<i64>, Vec<_>) =
        (0..).zip(targets).filter_map(|(row, turn)| Some((row, turn.meaning.as_ref()?))).unzip();
    (!rows.is_empty()).then(|| {
        let [found, anchors] = [meanings.index_select(0, &context.tensor(rows)), Tensor::stack(&anchors, 0)]
            .map(|vectors| &vectors / vectors.norm_scalaropt_dim(2, [1], true).clamp_min(1e-8));
        // Alone, the first term draws all meanings towards their mean, and unrelated causes are then grouped.
        let among = |vectors: &Tensor| vectors.matmul(&vectors.tr());
        let spacing = among(&found).mse_loss(&among(&anchors), Reduction::Mean);
        (&found - &anchors).square().sum_dim_intlist(1, false, Kind::Float).mean(Kind::Float) / 2.0
            + spacing * SPACING_WEIGHT
    })
}
