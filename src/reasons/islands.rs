//! Finds the few small groups of complaints that are unlike all the others, as those about a new fault are.
//!
//! Fifteen complaints cannot outweigh chance among thousands of groups, but they can among forty. Times play no part in
//! choosing the forty, so testing them for a surge is fair.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::vectors::{dot, products, sum};

/// With fewer texts no group has surroundings. Time grows with the square of their number, so there is a limit too.
pub(super) const SEARCHED_TEXTS: RangeInclusive<usize> = 2 * NEIGHBOURS..=30_000;
const ISLANDS: usize = 40;
/// An island's centre is the mean of this many texts.
const CORE: usize = 8;
const NEIGHBOURS: usize = 4 * CORE;
/// How often a centre moves to the mean of the texts that are nearest to it.
const MOVES: usize = 2;
const CENTRES_AT_ONCE: usize = 256;

/// The texts that are nearest to a centre, the nearest first, with their cosines.
struct Neighbours(Vec<(usize, f32)>);

impl Neighbours {
    fn nearest(&self, count: usize) -> impl Iterator<Item = usize> {
        self.0[..count].iter().map(|&(at, _)| at)
    }

    /// How much nearer the rim of the core is than the texts around it.
    fn isolation(&self) -> f32 {
        let mean = |part: &[(usize, f32)]| part.iter().map(|(_, cosine)| cosine).sum::<f32>() / part.len() as f32;
        mean(&self.0[CORE / 2..CORE]) - mean(&self.0[2 * CORE..])
    }
}

/// The most isolated first, each as the places of the unit `vectors` that are nearest to its centre, in order.
/// The search starts from `seeds`.
pub(super) fn islands(vectors: &[Vec<f32>], seeds: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let seeds = seeds.iter().filter(|members| (3..=NEIGHBOURS).contains(&members.len())).cloned().collect_vec();
    let mut found = neighbours(vectors, &seeds);
    for _ in 0..MOVES {
        let cores = found.iter().map(|it| it.nearest(CORE).sorted().collect_vec()).unique().collect_vec();
        found = neighbours(vectors, &cores);
    }
    found.sort_by(|a, b| b.isolation().total_cmp(&a.isolation()));
    let mut taken = HashSet::new();
    found.retain(|it| {
        let is_new = 2 * it.nearest(CORE).filter(|at| taken.contains(at)).count() < CORE;
        taken.extend(it.nearest(if is_new { CORE } else { 0 }));
        is_new
    });
    found.iter().take(ISLANDS).map(|it| it.nearest(NEIGHBOURS).collect()).collect()
}

fn neighbours(vectors: &[Vec<f32>], groups: &[Vec<usize>]) -> Vec<Neighbours> {
    let columns = vectors.iter().map(Vec::as_slice).collect_vec();
    let mut found = Vec::new();
    for groups in groups.chunks(CENTRES_AT_ONCE) {
        let sums = groups.iter().map(|members| sum(members.iter().map(|&at| &vectors[at]))).collect_vec();
        let mut products = products(&sums.iter().map(Vec::as_slice).collect_vec(), &columns);
        for ((members, sum), row) in groups.iter().zip(&sums).zip(products.chunks_mut(vectors.len())) {
            let squared = dot(sum, sum).max(f32::EPSILON);
            // A member is compared with the others alone, or any group would look isolated.
            for &at in members {
                row[at] = (row[at] - 1.0) * (squared / (squared - 2.0 * row[at] + 1.0).max(f32::EPSILON)).sqrt();
            }
            let nearest = row.iter().enumerate().k_largest_by(NEIGHBOURS, |a, b| a.1.total_cmp(b.1));
            found.push(Neighbours(nearest.map(|(at, product)| (at, product / squared.sqrt())).collect()));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reasons::vectors::unit;

    #[test]
    fn a_small_subject_is_found_whole_from_a_part_and_comes_before_the_large_ones() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text =
            |subject: usize| unit((0..64).map(|at| f32::from(at == subject) * 3.0 + random.f32() - 0.5).collect());
        let subjects = [(0, 150), (1, 150), (2, 14)].map(|(subject, texts)| vec![subject; texts]).concat();
        let vectors = subjects.into_iter().map(&mut text).collect_vec();
        let seeds = (0..vectors.len() / 3).step_by(4).map(|at| (3 * at..3 * at + 3).collect()).collect_vec();
        let found = islands(&vectors, &seeds);
        assert!(found.len() > 2);
        assert!(found[0][..14].iter().copied().sorted().eq(300..314));
    }
}
