//! The transformer encoder of BERT and RoBERTa, with an added embedding for how a token was written.

use anyhow::Result;

use super::ops::Ops;
use super::parameters::{Linear, Norm, Pace, Parameters, Table};
use super::pretrained::{POSITIONS, Pretrained};
use crate::model::tokens::Style;

pub struct Bert {
    words: Table,
    styles: Table,
    positions: Table,
    norm: Norm,
    layers: Vec<Layer>,
    heads: i64,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: Norm,
    widen: Linear,
    narrow: Linear,
    narrow_norm: Norm,
}

impl Layer {
    fn new(p: &mut Parameters, pretrained: &Pretrained, index: usize) -> Result<Self> {
        // Small steps from an int8 weight would be rounded away on export, so such a matrix stays as it is.
        let pace = if pretrained.input_scales.is_some() { Pace::Frozen } else { Pace::Encoder };
        let name = |part| format!("encoder.layer.{index}.{part}");
        let epsilon = pretrained.config.layer_norm_eps;
        Ok(Self {
            query: p.pretrained_linear(&name("attention.self.query"), pace)?,
            key: p.pretrained_linear(&name("attention.self.key"), pace)?,
            value: p.pretrained_linear(&name("attention.self.value"), pace)?,
            attended: p.pretrained_linear(&name("attention.output.dense"), pace)?,
            attended_norm: p.pretrained_norm(&name("attention.output.LayerNorm"), epsilon)?,
            widen: p.pretrained_linear(&name("intermediate.dense"), pace)?,
            narrow: p.pretrained_linear(&name("output.dense"), pace)?,
            narrow_norm: p.pretrained_norm(&name("output.LayerNorm"), epsilon)?,
        })
    }
}

impl Bert {
    /// With the first `layers` layers.
    pub fn new(p: &mut Parameters, pretrained: &Pretrained, layers: usize) -> Result<Self> {
        let config = &pretrained.config;
        Ok(Self {
            // Frozen, so that words which training never saw keep their place among those that it did.
            words: Table {
                weight: p.pretrained("embeddings.word_embeddings.weight".into(), Pace::Frozen)?,
                bulky: true,
            },
            styles: p.table("embeddings.styles", [Style::COUNT as i64, config.hidden_size], 0.0, Pace::Encoder),
            positions: Table { weight: p.pretrained(POSITIONS.into(), Pace::Encoder)?, bulky: false },
            norm: p.pretrained_norm("embeddings.LayerNorm", config.layer_norm_eps)?,
            layers: (0..layers).map(|index| Layer::new(p, pretrained, index)).collect::<Result<_>>()?,
            heads: config.num_attention_heads,
        })
    }

    /// [rows, length, width]
    pub fn states<O: Ops>(&self, ops: &O) -> O::Value {
        let embed = |table, input| ops.embed(table, &ops.indices(input, 2));
        let embedded =
            ops.sum(embed(&self.words, "ids"), [embed(&self.styles, "styles"), embed(&self.positions, "positions")]);
        let mask = ops.floats("mask", 4);
        self.layers.iter().fold(ops.dropout(ops.norm(&self.norm, &embedded)), |x, layer| {
            let [query, key, value] = [&layer.query, &layer.key, &layer.value].map(|part| ops.linear(part, &x));
            let attended = ops.linear(&layer.attended, &ops.attention(&query, &key, &value, &mask, self.heads));
            let x = ops.norm(&layer.attended_norm, &ops.add(&x, &ops.dropout(attended)));
            let fed = ops.linear(&layer.narrow, &ops.gelu(&ops.linear(&layer.widen, &x)));
            ops.norm(&layer.narrow_norm, &ops.add(&x, &ops.dropout(fed)))
        })
    }
}
