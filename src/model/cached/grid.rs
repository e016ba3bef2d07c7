//! Lays windows out as the inputs of the `score` graph: a row for each target, a column for each distance.

use std::collections::HashMap;
use std::sync::Arc;

use super::layout::HIDDEN;
use crate::dialogue::{Turn, Window};
use crate::model::{Array, Feed};

/// Greater distances look alike to the network.
const FARTHEST: usize = 8;
/// The same speaker, another one, or not known.
const SPEAKERS: usize = 3;
pub const RELATIONS: usize = (FARTHEST + 1) * SPEAKERS;
/// The first few turns of a window are told apart, since a chat tends to open with its problem.
pub const OPENINGS: usize = 4;
/// Unknown, customer, agent, bot.
pub const ROLES: usize = 4;

pub struct Grid<'a> {
    /// Each turn once, in order of first appearance. The graph's `vectors` input follows this order.
    pub turns: Vec<&'a Arc<Turn>>,
    /// The longest window's length.
    pub columns: usize,
    pub feed: Feed,
}

impl<'a> Grid<'a> {
    pub fn new(windows: &'a [Window]) -> Self {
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
                openings[cell] = (window.candidates().len() - 1 - distance).min(OPENINGS - 1) as i64;
                mask[cell] = 0.0;
            }
        }
        let roles = turns.iter().map(|turn| turn.role.map_or(0, |role| role as i64 + 1)).collect();
        let targets = (0..rows).map(|row| candidates[row * columns]).collect();
        let feed = vec![
            ("roles", Array::Indices(vec![turns.len()], roles)),
            ("targets", Array::Indices(vec![rows, 1], targets)),
            ("candidates", Array::Indices(vec![rows, columns], candidates)),
            ("relations", Array::Indices(vec![rows, columns], relations)),
            ("openings", Array::Indices(vec![rows, columns], openings)),
            ("mask", Array::Floats(vec![rows, columns, 1], mask)),
        ];
        Self { turns, columns, feed }
    }
}

fn relation(target: &Turn, candidate: &Turn, distance: usize) -> usize {
    let speakers = match (&target.speaker, &candidate.speaker) {
        _ if distance == 0 => 0,
        (Some(target), Some(candidate)) => usize::from(target != candidate),
        _ => 2,
    };
    distance.min(FARTHEST) * SPEAKERS + speakers
}
