//! Finds the narrow groups of complaints that have risen by more than chance explains.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;

use super::themes::Grouping;
use super::trend::{Counts, rises};

/// An island has no clear edge, so it is tested at each of these sizes.
const ISLAND_SIZES: [usize; 4] = [8, 10, 12, 14];

/// The members of each surge, the largest first. None is in two. `counts` tells how a group's dialogues fall.
pub(super) fn surges(grouping: &Grouping, level: f64, counts: impl Fn(&[usize]) -> Counts) -> Vec<Vec<usize>> {
    let tight = grouping.nested();
    let islands = grouping.islands(&tight);
    let mut tests = tight.iter().map(|members| (&members[..], counts(members))).collect_vec();
    for (rank, island) in (1..).zip(&islands) {
        let test = |size| (&island[..size], Counts { handicap: f64::from(rank) / 2.0, ..counts(&island[..size]) });
        tests.extend(ISLAND_SIZES.map(test));
    }
    let (groups, counts): (Vec<_>, Vec<_>) = tests.into_iter().unzip();
    let risen = groups.into_iter().zip(rises(level, &counts)).filter_map(|(members, rises)| rises.then_some(members));
    let mut taken = HashSet::<usize>::new();
    let distinct = risen.sorted_by_key(|members| Reverse(members.len())).filter_map(|members| {
        let own = members.iter().copied().filter(|at| !taken.contains(at)).collect_vec();
        // Otherwise it is a part of a wider surge.
        (2 * own.len() > members.len()).then_some(own).inspect(|own| taken.extend(own))
    });
    distinct.collect()
}
