//! Lays windows out as the inputs of the `score` graph: a row for each target, a column for each distance.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use crate::dialogue::{Turn, Window};
use crate::model::kinds::relation::{opening, relation, role};
use crate::model::onnx::array::{Array, HIDDEN, Inputs};

/// The most (target, candidate) pairs in one run of the graph.
pub(super) const RUN_PAIRS: usize = 512;

pub struct Grid<'a> {
    /// Each turn once, in order of first appearance. The graph's `vectors` input follows this order.
    pub turns: Vec<&'a Arc<Turn>>,
    /// The longest window's length.
    pub columns: usize,
    pub inputs: Inputs,
}

impl<'a> Grid<'a> {
    pub fn new(windows: impl IntoIterator<Item = &'a Window>) -> Self {
        let windows = Vec::from_iter(windows);
        let rows = windows.len();
        let columns = windows.iter().map(|window| window.candidates().len()).max().unwrap_or(0);
        let (mut turns, mut indexes) = (Vec::new(), HashMap::new());
        let [mut candidates, mut relations, mut openings] = [(); 3].map(|()| vec![0; rows * columns]);
        let mut mask = vec![HIDDEN; rows * columns];
        for (row, window) in windows.iter().enumerate() {
            for (distance, candidate) in window.candidates().iter().enumerate() {
                let cell = row * columns + distance;
                candidates[cell] = *indexes.entry(Arc::as_ptr(candidate)).or_insert_with(|| {
                    turns.push(candidate);
                    turns.len() as i64 - 1
                });
                relations[cell] = relation(window.target(), candidate, distance) as i64;
                openings[cell] = opening(window.candidates().len(), distance) as i64;
                mask[cell] = 0.0;
            }
        }
        let roles = turns.iter().map(|turn| role(turn) as i64).collect();
        let targets = (0..rows).map(|row| candidates[row * columns]).collect();
        let inputs = vec![
            ("roles", Array::Indices(vec![turns.len()], roles)),
            ("targets", Array::Indices(vec![rows, 1], targets)),
            ("candidates", Array::Indices(vec![rows, columns], candidates)),
            ("relations", Array::Indices(vec![rows, columns], relations)),
            ("openings", Array::Indices(vec![rows, columns], openings)),
            ("mask", Array::Floats(vec![rows, columns, 1], mask)),
        ];
        Self { turns, columns, inputs }
    }

    /// `vectors` holds those of `turns`, end to end.
    pub fn inputs_with(mut self, vectors: Vec<f32>) -> Inputs {
        self.inputs.push(("vectors", Array::Floats(vec![self.turns.len(), vectors.len() / self.turns.len()], vectors)));
        self.inputs
    }
}

/// Hands `judge` the windows with each dialogue's together and the short dialogues first, and puts its results back in
/// the order of `windows`. Grids that are cut from that order hold few turns twice, and little padding.
pub(in crate::model) fn by_dialogue<'a, T>(
    windows: &'a [Window],
    judge: impl FnOnce(&[&'a Window]) -> Result<Vec<Vec<T>>>,
) -> Result<Vec<T>> {
    let by_opening = (0..windows.len()).into_group_map_by(|&index| windows[index].candidates().last().map(Arc::as_ptr));
    let longest = |indices: &[usize]| indices.iter().map(|&index| windows[index].candidates().len()).max();
    let dialogues = by_opening.into_values().sorted_by_cached_key(|indices| (longest(indices), indices[0]));
    let order = dialogues.flatten().collect_vec();
    let results = judge(&order.iter().map(|&index| &windows[index]).collect_vec())?.into_iter().flatten();
    Ok(order.into_iter().zip(results).sorted_by_key(|&(index, _)| index).map(|(_, result)| result).collect())
}
