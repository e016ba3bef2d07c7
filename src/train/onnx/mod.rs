//! Writes a network as ONNX nodes. Precision and quantisation are decided here alone.

mod graph;
mod proto;

use tch::{Kind, Tensor};

pub use graph::{Graph, write};

use super::ops::Ops;
use super::parameters::{Linear, Norm, Parameter, Table};
use crate::model::bundle::Precision;
use proto::{Attribute, DataType};

/// CPUs without VNNI add two byte products in 16 bits, which larger weights would overflow.
const WEIGHT_STEPS: f64 = 63.0;
const FULL_STEPS: f64 = 127.0;

/// What a graph computes in. Either kind reads the same stored weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// fp32, with int8 products where the weights are int8.
    AsStored,
    Fp16,
}

pub struct Onnx {
    graph: Graph,
    precision: Precision,
    arithmetic: Arithmetic,
}

impl Onnx {
    pub fn trace<const N: usize>(
        precision: Precision,
        arithmetic: Arithmetic,
        names: [&str; N],
        network: impl FnOnce(&Self) -> [String; N],
    ) -> Graph {
        let onnx = Self { graph: Graph::default(), precision, arithmetic };
        for (name, value) in names.into_iter().zip(tch::no_grad(|| network(&onnx))) {
            let value = if arithmetic == Arithmetic::Fp16 { onnx.cast(&value, DataType::Float) } else { value };
            onnx.graph.output(name, &value);
        }
        onnx.graph
    }

    fn node(&self, operator: &str, inputs: &[&str]) -> String {
        self.graph.node(operator, inputs, &[])
    }

    fn cast(&self, x: &str, to: DataType) -> String {
        self.graph.node("Cast", &[x], &[Attribute::int("to", to as i64)])
    }

    /// From fp32 to what the graph computes in.
    fn narrowed(&self, x: String) -> String {
        if self.arithmetic == Arithmetic::Fp16 { self.cast(&x, DataType::Float16) } else { x }
    }

    fn parameter(&self, parameter: &Parameter) -> String {
        self.narrowed(self.graph.weight(&parameter.name, parameter.tensor.detach()))
    }

    fn integers(&self, values: &[i64]) -> String {
        self.graph.constant(&Tensor::from_slice(values))
    }

    /// Stores `matrix` as int8 with a scale for each line along `axis`, and returns both.
    fn quantised(&self, name: &str, matrix: &Tensor, axis: i64, steps: f64) -> (String, String) {
        let scales = matrix.abs().amax([axis], true).clamp_min(1e-12) / steps;
        let values = self.graph.weight(name, (matrix / &scales).round().to_kind(Kind::Int8));
        (values, self.graph.weight(&format!("{name}.scale"), if axis == 0 { scales.squeeze_dim(0) } else { scales }))
    }

    fn dequantised(&self, values: &str, scales: &str) -> String {
        self.narrowed(self.node("Mul", &[&self.cast(values, DataType::Float), scales]))
    }

    /// Each row of `x` gets a scale of its own, so a token's result does not depend on the others.
    /// ONNX Runtime's own dynamic quantisation has one scale for the whole batch.
    fn int8_product(&self, x: &str, weights: &str, scales: &str) -> String {
        let step = self.graph.constant(&Tensor::from(FULL_STEPS.recip() as f32));
        let zero = self.graph.constant(&Tensor::from(128_u8));
        let largest = self.node("ReduceMax", &[&self.node("Abs", &[x]), &self.integers(&[-1])]);
        let largest = self.node("Add", &[&largest, &self.graph.constant(&Tensor::from(1e-12_f32))]);
        let unit = self.node("Mul", &[x, &self.node("Reciprocal", &[&largest])]);
        let bytes = self.node("QuantizeLinear", &[&unit, &step, &zero]);
        let product = self.node("com.microsoft.MatMulIntegerToFloat", &[&bytes, weights, &step, scales, &zero]);
        self.node("Mul", &[&product, &largest])
    }
}

impl Ops for Onnx {
    type Value = String;

    fn floats(&self, input: &str, rank: usize) -> String {
        self.narrowed(self.graph.input(input, DataType::Float, rank))
    }

    fn indices(&self, input: &str, rank: usize) -> String {
        self.graph.input(input, DataType::Int64, rank)
    }

    fn linear(&self, layer: &Linear, x: &String) -> String {
        let (name, matrix) = (&layer.weight.name, layer.weight.tensor.detach().tr());
        let product = if layer.bulky && self.precision == Precision::Int8 {
            let (weights, scales) = self.quantised(name, &matrix, 0, WEIGHT_STEPS);
            match self.arithmetic {
                Arithmetic::AsStored => self.int8_product(x, &weights, &scales),
                Arithmetic::Fp16 => self.matmul(x, &self.dequantised(&weights, &scales)),
            }
        } else {
            self.matmul(x, &self.narrowed(self.graph.weight(name, matrix)))
        };
        layer.bias.iter().fold(product, |product, bias| self.add(&product, &self.parameter(bias)))
    }

    fn norm(&self, layer: &Norm, x: &String) -> String {
        let (weight, bias) = (self.parameter(&layer.weight), self.parameter(&layer.bias));
        self.graph.node(
            "LayerNormalization",
            &[x, &weight, &bias],
            &[Attribute::float("epsilon", layer.epsilon as f32)],
        )
    }

    fn embed(&self, table: &Table, indices: &String) -> String {
        if table.bulky && self.precision == Precision::Int8 {
            let (values, scales) = self.quantised(&table.weight.name, &table.weight.tensor, 1, FULL_STEPS);
            return self.dequantised(&self.rows(&values, indices), &self.rows(&scales, indices));
        }
        self.rows(&self.parameter(&table.weight), indices)
    }

    fn attention(&self, query: &String, key: &String, value: &String, bias: &String, heads: i64) -> String {
        self.graph.node(
            "com.microsoft.MultiHeadAttention",
            &[query, key, value, "", "", bias],
            &[Attribute::int("num_heads", heads)],
        )
    }

    fn rows(&self, x: &String, indices: &String) -> String {
        self.node("Gather", &[x, indices])
    }

    fn flatten(&self, x: &String, width: i64) -> String {
        self.node("Reshape", &[x, &self.integers(&[-1, width])])
    }

    fn by_head(&self, bias: &String) -> String {
        let by_head = self.graph.node("Transpose", &[bias], &[Attribute::ints("perm", &[0, 2, 1])]);
        self.node("Unsqueeze", &[&by_head, &self.integers(&[2])])
    }

    fn add(&self, a: &String, b: &String) -> String {
        self.node("Add", &[a, b])
    }

    fn mul(&self, a: &String, b: &String) -> String {
        self.node("Mul", &[a, b])
    }

    fn matmul(&self, a: &String, b: &String) -> String {
        self.node("MatMul", &[a, b])
    }

    fn gelu(&self, x: &String) -> String {
        self.node("Gelu", &[x])
    }

    fn sigmoid(&self, x: &String) -> String {
        self.node("Sigmoid", &[x])
    }

    fn dropout(&self, x: String) -> String {
        x
    }
}
