//! Keeps an encoder's sense of what texts mean through training, so that causes can be grouped with no second model.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use itertools::Itertools;
use tch::{Kind, Reduction, Tensor};

use super::encoded::Encoded;
use super::example::{Example, TurnTargets};
use super::network::{Config, Network};
use crate::model::batching::layout::PIECE_TOKENS;
use crate::model::batching::workers::spread;
use crate::model::text::tokens::Tokenizer;
use crate::train::data::sets::Set;
use crate::train::fitting::learner::Context;
use crate::train::nn::parameters::Parameters;
use crate::train::weights::pretrained::Pretrained;

const SPACING_WEIGHT: f64 = 10.0;
const TEXTS_AT_ONCE: usize = 256;

/// Gives the turns of each `keep_meaning` source the meaning that training is to keep for them.
/// That comes from the recipe's `meanings` encoder, or else from the whole encoder that training starts from.
pub fn anchor(start: &Pretrained, context: &Context, sets: &mut [Set<Vec<Example>>]) -> Result<()> {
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

    let anchored = sets.iter_mut().filter(|set| set.source.keep_meaning).flat_map(texts_to_keep).collect_vec();
    let texts = anchored.iter().map(|&(text, _)| text).unique().collect_vec();
    tracing::info!("noting what {} texts mean", texts.len());
    let mut meanings = HashMap::new();
    for texts in texts.chunks(TEXTS_AT_ONCE) {
        let tokens = spread(&mut vec![(); context.placement.threads], texts.to_vec(), |(), it| tokenizer.tokens(it))?;
        let encoded = tch::no_grad(|| Encoded::new(&network, &context, tokens.iter().map(Vec::as_slice), 0.0));
        meanings.extend(texts.iter().copied().zip(encoded.meanings.unbind(0)));
    }
    anchored.into_iter().for_each(|(text, targets)| targets.meaning = Some(meanings[text].shallow_clone()));
    Ok(())
}

/// A source that gives English versions is in several languages, and the encoder of meanings may read only English.
fn texts_to_keep<'a>(set: &'a mut Set<Vec<Example>>) -> impl Iterator<Item = (&'a String, &'a mut TurnTargets)> {
    let translated = set.items.iter().flatten().flat_map(|it| &it.dialogue.turns).any(|turn| turn.english.is_some());
    let turns = set.items.iter_mut().flatten().flat_map(|Example { dialogue, turns }| dialogue.turns.iter().zip(turns));
    turns.filter_map(move |(turn, targets)| {
        Some((if translated { turn.english.as_ref()? } else { &turn.text }, targets))
    })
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
