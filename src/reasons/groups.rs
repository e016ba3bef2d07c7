//! Groups unit vectors by average linkage: two groups join when their members are alike on average,
//! so one text that lies between two faults cannot chain them together.

use std::cmp::Reverse;

/// Vectors are taken in rounds of this many, beside as many of the largest groups so far.
/// That makes time linear in their number.
pub(super) const ROUND: usize = 1500;

/// The mean cosine at which a lone text joins a group...
const ALIKE: f32 = 0.32;
/// ...and at which two groups of `ESTABLISHED` texts join. Each is a reason in its own right by then.
const ALIKE_WHEN_ESTABLISHED: f32 = 0.42;
const ESTABLISHED: usize = 20;

#[derive(Debug, Default)]
pub(super) struct Groups {
    /// The largest first and, of equals, the newest.
    open: Vec<Group>,
    settled: Vec<Vec<usize>>,
    added: usize,
}

#[derive(Debug, Default)]
struct Group {
    mean: Vec<f32>,
    members: Vec<usize>,
}

impl Groups {
    pub fn add_round(&mut self, vectors: Vec<Vec<f32>>) {
        let too_small = self.open.split_off(ROUND.min(self.open.len()));
        self.settled.extend(too_small.into_iter().map(|group| group.members));
        for mean in vectors {
            self.open.push(Group { mean, members: vec![self.added] });
            self.added += 1;
        }
        join_alike(&mut self.open);
        self.open.sort_by_cached_key(|group| Reverse((group.members.len(), group.members.iter().max().copied())));
    }

    /// Each group's members, numbered in the order in which they were added.
    pub fn into_members(self) -> impl Iterator<Item = Vec<usize>> {
        self.open.into_iter().map(|group| group.members).chain(self.settled)
    }
}

/// The nearest-neighbour chain algorithm, which takes quadratic time.
fn join_alike(groups: &mut Vec<Group>) {
    let count = groups.len();
    let mut likeness = vec![0.0; count * count];
    for a in 0..count {
        for b in 0..a {
            likeness[a * count + b] = dot(&groups[a].mean, &groups[b].mean);
            likeness[b * count + a] = likeness[a * count + b];
        }
    }
    let (mut active, mut chain): (Vec<usize>, Vec<usize>) = ((0..count).collect(), Vec::new());
    while let Some(&a) = chain.last().or(active.last()) {
        let size = |group: usize| groups[group].members.len();
        let margin = |b: usize| likeness[a * count + b] - needed(size(a).min(size(b)));
        let others = active.iter().filter(|&&b| b != a).map(|&b| (b, margin(b)));
        let Some((b, _)) = others.filter(|(_, margin)| *margin >= 0.0).max_by(|x, y| x.1.total_cmp(&y.1)) else {
            active.retain(|&other| other != a);
            chain.pop();
            continue;
        };
        let Some(met) = chain.iter().position(|&link| link == b) else {
            chain.push(b);
            continue;
        };
        let share = size(b) as f32 / (size(a) + size(b)) as f32;
        let mix = |own: f32, joining: f32| own + share * (joining - own);
        let joining = std::mem::take(&mut groups[b]);
        groups[a].mean.iter_mut().zip(joining.mean).for_each(|(own, joining)| *own = mix(*own, joining));
        groups[a].members.extend(joining.members);
        active.retain(|&other| other != b);
        for &other in &active {
            likeness[a * count + other] = mix(likeness[a * count + other], likeness[b * count + other]);
            likeness[other * count + a] = likeness[a * count + other];
        }
        chain.truncate(met);
    }
    groups.retain(|group| !group.members.is_empty());
}

fn needed(smaller_size: usize) -> f32 {
    let established = (smaller_size.min(ESTABLISHED) - 1) as f32 / (ESTABLISHED - 1) as f32;
    ALIKE + established * (ALIKE_WHEN_ESTABLISHED - ALIKE)
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut sums = [0.0; 32];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..32 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn grouped(rounds: Vec<Vec<Vec<f32>>>) -> Vec<Vec<usize>> {
        let mut groups = Groups::default();
        rounds.into_iter().for_each(|round| groups.add_round(round));
        groups.into_members().update(|members| members.sort()).collect()
    }

    #[test]
    fn a_text_between_two_groups_does_not_join_them() {
        let (a, b, between) = (vec![1.0, 0.0], vec![0.0, 1.0], vec![0.8, 0.6]);
        assert_eq!(grouped(vec![vec![a.clone(), b.clone(), between, a, b]]), [vec![0, 2, 3], vec![1, 4]]);
    }

    #[test]
    fn a_group_grows_across_rounds_and_no_text_is_lost() {
        // Zero vectors are like nothing, so they overflow the open groups.
        let round = |length: usize| (0..length).map(|at| vec![f32::from(at < 2)]).collect();
        let groups = grouped(vec![round(ROUND), round(10), round(10)]);
        assert_eq!(groups[0], [0, 1, ROUND, ROUND + 1, ROUND + 10, ROUND + 11]);
        assert!(groups.into_iter().flatten().sorted().eq(0..ROUND + 20));
    }
}
