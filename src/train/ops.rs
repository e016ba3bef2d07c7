//! The operations that networks are written in. One back end trains them, the other writes them as ONNX.
//!
//! A network never looks at shapes or values at run time. Indices and masks come in as named inputs.

use super::parameters::{Linear, Norm, Table};

pub trait Ops {
    type Value;

    fn floats(&self, input: &str, rank: usize) -> Self::Value;
    fn indices(&self, input: &str, rank: usize) -> Self::Value;

    fn linear(&self, layer: &Linear, x: &Self::Value) -> Self::Value;
    fn norm(&self, layer: &Norm, x: &Self::Value) -> Self::Value;
    fn embed(&self, table: &Table, indices: &Self::Value) -> Self::Value;

    /// `query`, `key` and `value` are [batch, positions, width]; `bias` is [batch, 1 or heads, queries, keys].
    fn attention(
        &self,
        query: &Self::Value,
        key: &Self::Value,
        value: &Self::Value,
        bias: &Self::Value,
        heads: i64,
    ) -> Self::Value;

    /// The rows of a matrix, arranged like `indices`.
    fn rows(&self, x: &Self::Value, indices: &Self::Value) -> Self::Value;
    /// To [everything else, `width`].
    fn flatten(&self, x: &Self::Value, width: i64) -> Self::Value;
    /// From [batch, keys, heads] to the [batch, heads, 1, keys] that `attention` takes for one query.
    fn by_head(&self, bias: &Self::Value) -> Self::Value;

    fn add(&self, a: &Self::Value, b: &Self::Value) -> Self::Value;
    fn mul(&self, a: &Self::Value, b: &Self::Value) -> Self::Value;
    fn matmul(&self, a: &Self::Value, b: &Self::Value) -> Self::Value;
    fn gelu(&self, x: &Self::Value) -> Self::Value;
    fn sigmoid(&self, x: &Self::Value) -> Self::Value;
    /// It does nothing outside training.
    fn dropout(&self, x: Self::Value) -> Self::Value;

    fn sum<const N: usize>(&self, first: Self::Value, rest: [Self::Value; N]) -> Self::Value {
        rest.iter().fold(first, |sum, next| self.add(&sum, next))
    }
}
