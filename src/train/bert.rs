//! The transformer encoder of BERT and RoBERTa, with an added embedding for how a token was written.

use anyhow::Result;

use super::ops::Ops;
use super::parameters::{Linear, Norm, Pace, Parameter, Parameters, Table};
use super::pretrained::Pretrained;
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

/// Copies pretrained weights under their own names.
struct Loader<'a> {
    parameters: &'a mut Parameters,
    pretrained: &'a Pretrained,
}

impl Loader<'_> {
    fn parameter(&mut self, name: String, pace: Pace) -> Result<Parameter> {
        let start = self.pretrained.weight(&name)?;
        Ok(self.parameters.add(name, start, pace))
    }

    fn weight_and_bias(&mut self, name: &str) -> Result<(Parameter, Parameter)> {
        Ok((
            self.parameter(format!("{name}.weight"), Pace::Encoder)?,
            self.parameter(format!("{name}.bias"), Pace::Encoder)?,
        ))
    }

    fn linear(&mut self, name: &str) -> Result<Linear> {
        self.weight_and_bias(name).map(|(weight, bias)| Linear { weight, bias: Some(bias), bulky: true })
    }

    fn norm(&mut self, name: &str) -> Result<Norm> {
        self.weight_and_bias(name).map(|(weight, bias)| Norm {
            weight,
            bias,
            epsilon: self.pretrained.config.layer_norm_eps,
        })
    }

    fn layer(&mut self, index: usize) -> Result<Layer> {
        let name = |part| format!("encoder.layer.{index}.{part}");
        Ok(Layer {
            query: self.linear(&name("attention.self.query"))?,
            key: self.linear(&name("attention.self.key"))?,
            value: self.linear(&name("attention.self.value"))?,
            attended: self.linear(&name("attention.output.dense"))?,
            attended_norm: self.norm(&name("attention.output.LayerNorm"))?,
            widen: self.linear(&name("intermediate.dense"))?,
            narrow: self.linear(&name("output.dense"))?,
            narrow_norm: self.norm(&name("output.LayerNorm"))?,
        })
    }
}

impl Bert {
    /// The first `layers` layers, for texts of up to `max_tokens` tokens.
    pub fn new(parameters: &mut Parameters, pretrained: &Pretrained, layers: usize, max_tokens: usize) -> Result<Self> {
        const POSITIONS: &str = "embeddings.position_embeddings.weight";
        let positions = pretrained.weight(POSITIONS)?.f_narrow(0, pretrained.first_position(), max_tokens as i64)?;
        // Every token has the first type, so that type's embedding is folded in.
        let positions = positions + pretrained.weight("embeddings.token_type_embeddings.weight")?.get(0);
        let positions = Table { weight: parameters.add(POSITIONS.into(), &positions, Pace::Encoder), bulky: false };
        let styles = parameters.table(
            "embeddings.styles",
            [Style::COUNT as i64, pretrained.config.hidden_size],
            0.0,
            Pace::Encoder,
        );
        let mut loader = Loader { parameters, pretrained };
        Ok(Self {
            // Frozen, so that words which training never saw keep their place among those that it did.
            words: Table {
                weight: loader.parameter("embeddings.word_embeddings.weight".into(), Pace::Frozen)?,
                bulky: true,
            },
            styles,
            positions,
            norm: loader.norm("embeddings.LayerNorm")?,
            layers: (0..layers).map(|index| loader.layer(index)).collect::<Result<_>>()?,
            heads: pretrained.config.num_attention_heads,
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
