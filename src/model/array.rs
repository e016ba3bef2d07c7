//! The inputs of a graph, in a form that both ONNX Runtime and the trainer take.

/// A shape and its values, in row-major order.
#[derive(Clone, Debug)]
pub enum Array {
    Floats(Vec<usize>, Vec<f32>),
    Indices(Vec<usize>, Vec<i64>),
}

/// A graph's inputs by name.
pub type Feed = Vec<(&'static str, Array)>;
