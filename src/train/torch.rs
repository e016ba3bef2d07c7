//! Runs a network on libtorch, with gradients.

use std::cell::RefCell;
use std::collections::HashMap;

use itertools::Itertools;
use tch::{Device, Tensor};

use super::ops::Ops;
use super::parameters::{Linear, Norm, Table};
use super::quantise::{InputScale, InputScales};
use crate::model::{Array, Feed};

pub struct Torch {
    inputs: HashMap<&'static str, Tensor>,
    /// 0 outside training.
    dropout: f64,
    /// Where it is watching: the lowest and highest input of each channel of each bulky layer.
    ranges: Option<RefCell<HashMap<String, [Tensor; 2]>>>,
}

impl Torch {
    pub fn new(feed: Feed, device: Device, dropout: f64) -> Self {
        Self {
            inputs: feed.into_iter().map(|(name, array)| (name, tensor(&array).to(device))).collect(),
            dropout,
            ranges: None,
        }
    }

    /// The scales that fit the inputs of the bulky layers, as `network` runs on each of `feeds`.
    pub fn calibrate<T>(
        feeds: impl IntoIterator<Item = Feed>,
        device: Device,
        network: impl Fn(&Self) -> T,
    ) -> InputScales {
        let mut ranges = Some(RefCell::default());
        for feed in feeds {
            let watching = Self { ranges, ..Self::new(feed, device, 0.0) };
            tch::no_grad(|| network(&watching));
            ranges = watching.ranges;
        }
        let ranges = ranges.into_iter().flat_map(RefCell::into_inner);
        ranges.map(|(name, [lowest, highest])| (name, InputScale::new(&lowest, &highest))).collect()
    }

    /// Supplies an input that another graph computed, so that gradients reach that graph.
    pub fn with(mut self, name: &'static str, value: Tensor) -> Self {
        self.inputs.insert(name, value);
        self
    }
}

fn tensor(array: &Array) -> Tensor {
    let (shape, flat) = match array {
        Array::Floats(shape, values) => (shape, Tensor::from_slice(values)),
        Array::Indices(shape, values) => (shape, Tensor::from_slice(values)),
    };
    flat.reshape(shape.iter().map(|&size| size as i64).collect_vec())
}

impl Ops for Torch {
    type Value = Tensor;

    fn floats(&self, input: &str, _: usize) -> Tensor {
        self.inputs[input].shallow_clone()
    }

    fn indices(&self, input: &str, rank: usize) -> Tensor {
        self.floats(input, rank)
    }

    fn linear(&self, layer: &Linear, x: &Tensor) -> Tensor {
        if let Some(ranges) = self.ranges.as_ref().filter(|_| layer.bulky) {
            let (lowest, highest) = x.flatten(0, -2).aminmax(0, false);
            let widen = |[low, high]: &mut [Tensor; 2]| (*low, *high) = (low.minimum(&lowest), high.maximum(&highest));
            ranges.borrow_mut().entry(layer.weight.name.clone()).and_modify(widen).or_insert([lowest, highest]);
        }
        x.linear(&layer.weight.tensor.tr(), layer.bias.as_ref().map(|bias| &bias.tensor))
    }

    fn norm(&self, layer: &Norm, x: &Tensor) -> Tensor {
        x.layer_norm(
            layer.weight.tensor.size(),
            Some(&layer.weight.tensor),
            Some(&layer.bias.tensor),
            layer.epsilon,
            false,
        )
    }

    fn embed(&self, table: &Table, indices: &Tensor) -> Tensor {
        self.rows(&table.weight.tensor, indices)
    }

    fn attention(&self, query: &Tensor, key: &Tensor, value: &Tensor, bias: &Tensor, heads: i64) -> Tensor {
        let [query, key, value] = [query, key, value].map(|x| x.unflatten(2, [heads, -1]).transpose(1, 2));
        Tensor::scaled_dot_product_attention(&query, &key, &value, Some(bias), 0.0, false, None, false)
            .transpose(1, 2)
            .flatten(2, 3)
    }

    fn rows(&self, x: &Tensor, indices: &Tensor) -> Tensor {
        Tensor::embedding(x, indices, -1, false, false)
    }

    fn flatten(&self, x: &Tensor, width: i64) -> Tensor {
        x.reshape([-1, width])
    }

    fn by_head(&self, bias: &Tensor) -> Tensor {
        bias.transpose(1, 2).unsqueeze(2)
    }

    fn add(&self, a: &Tensor, b: &Tensor) -> Tensor {
        a + b
    }

    fn mul(&self, a: &Tensor, b: &Tensor) -> Tensor {
        a * b
    }

    fn matmul(&self, a: &Tensor, b: &Tensor) -> Tensor {
        a.matmul(b)
    }

    fn gelu(&self, x: &Tensor) -> Tensor {
        x.gelu("none")
    }

    fn sigmoid(&self, x: &Tensor) -> Tensor {
        x.sigmoid()
    }

    fn dropout(&self, x: Tensor) -> Tensor {
        x.dropout(self.dropout, self.dropout > 0.0)
    }
}
