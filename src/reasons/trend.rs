//! Tells a real change between two periods from chance, for many reasons at once.
//!
//! If nothing has changed, a reason's dialogues fall into the two periods as the other dialogues do. The least likely
//! outcomes of all reasons are set aside until their chances add up to the level, and only those outcomes are flagged.
//! So the level bounds the chance of any false flag, however many reasons there are.

use itertools::Itertools;
use serde::Serialize;

/// The chance that a report has a false rise.
const LEVEL: f64 = 0.06;
/// Falls get this share of the level, on top of it.
const FALLS: f64 = 0.2;
/// A smaller change of a reason's share is not worth a flag, however sure it is.
const NOTABLE: f64 = 1.5;
/// Where there are few other dialogues, the periods are taken to be about equally busy.
const ASSUMED_DIALOGUES: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    New,
    Rising,
    Steady,
    Falling,
}

/// Dialogues in this period and in the one before.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counts {
    pub own: (usize, usize),
    /// Its own included.
    pub all: (f64, f64),
    /// The higher this is, the more evidence the reason needs. It must not depend on how its dialogues fall.
    pub handicap: f64,
}

impl Counts {
    /// A small reason can never be very unlikely, while a real change in a large one has evidence to spare.
    pub fn new(own: (usize, usize), all: (f64, f64)) -> Self {
        Self { own, all, handicap: (own.0 + own.1) as f64 }
    }
}

impl Trend {
    pub(super) fn upward(before: usize) -> Self {
        if before == 0 { Self::New } else { Self::Rising }
    }

    pub fn is_upward(self) -> bool {
        matches!(self, Self::New | Self::Rising)
    }
}

/// `counts` has each reason's dialogues now and before, and `exposure` all dialogues of the two periods.
pub fn trends(counts: &[(usize, usize)], exposure: (f64, f64)) -> Vec<Trend> {
    judge(LEVEL, &counts.iter().map(|&own| Counts::new(own, exposure)).collect_vec())
}

pub(super) fn judge(level: f64, counts: &[Counts]) -> Vec<Trend> {
    let reversed = counts.iter().map(|&Counts { own, all, handicap }| Counts {
        own: (own.1, own.0),
        all: (all.1, all.0),
        handicap,
    });
    let (rises, falls) = (rises(level, counts), rises(FALLS * level, &reversed.collect_vec()));
    let trend = |(at, counts): (usize, &Counts)| match (rises[at], falls[at]) {
        (true, _) => Trend::upward(counts.own.1),
        (_, true) => Trend::Falling,
        _ => Trend::Steady,
    };
    counts.iter().enumerate().map(trend).collect()
}

/// A way in which a reason's dialogues could have fallen.
struct Outcome {
    reason: usize,
    before: usize,
    chance: f64,
    /// The chance of this outcome or a more lopsided one, times the reason's handicap. The lowest is set aside first.
    rank: f64,
}

pub(super) fn rises(level: f64, counts: &[Counts]) -> Vec<bool> {
    let mut outcomes = Vec::new();
    for (reason, &Counts { own, all, handicap }) in counts.iter().enumerate() {
        let others = [all.0 - own.0 as f64, all.1 - own.1 as f64].map(|others| others.max(0.0) + ASSUMED_DIALOGUES);
        // A reason that only outlasts the others is not rising.
        let [now, before] = if others[0] < others[1] { [others[0].midpoint(others[1]); 2] } else { others };
        let (total, mut tail) = (own.0 + own.1, 0.0);
        for (earlier, chance) in beta_binomial(total, before, now).enumerate() {
            tail += chance;
            if tail > level || (total - earlier) as f64 / now < NOTABLE * earlier as f64 / before {
                break;
            }
            outcomes.push(Outcome { reason, before: earlier, chance, rank: tail * handicap });
        }
    }
    outcomes.sort_by(|a, b| a.rank.total_cmp(&b.rank));
    let (mut rises, mut spent) = (vec![false; counts.len()], 0.0);
    for equals in outcomes.chunk_by(|a, b| a.rank == b.rank) {
        spent += equals.iter().map(|outcome| outcome.chance).sum::<f64>();
        if spent > level {
            break;
        }
        equals.iter().for_each(|it| rises[it.reason] |= counts[it.reason].own.1 == it.before);
    }
    rises
}

/// The chance of 0, 1, 2... hits in `draws`, after `hits` and `misses` have been seen.
fn beta_binomial(draws: usize, hits: f64, misses: f64) -> impl Iterator<Item = f64> {
    let none: f64 = (0..draws).map(|draw| ((misses + draw as f64) / (hits + misses + draw as f64)).ln()).sum();
    (0..=draws).scan(none, move |logarithm, count| {
        let (chance, count, left) = (logarithm.exp(), count as f64, (draws - count) as f64);
        *logarithm += (left * (hits + count) / ((count + 1.0) * (misses + left - 1.0))).ln();
        Some(chance)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of 200 reasons, from 1 to 600 dialogues, is split at random.
    fn by_chance(random: &mut fastrand::Rng, share_now: f64) -> Vec<(usize, usize)> {
        let split = |size: usize| {
            let now = (0..size).filter(|_| random.f64() < share_now).count();
            (now, size - now)
        };
        (1..=200).map(|rank| (600 / rank).max(1)).map(split).collect()
    }

    fn judged(counts: &[(usize, usize)]) -> Vec<Trend> {
        let total = |period: fn(&(usize, usize)) -> usize| counts.iter().map(period).sum::<usize>() as f64;
        trends(counts, (total(|it| it.0), total(|it| it.1)))
    }

    #[test]
    fn chance_seldom_flags_a_report_however_uneven_the_periods_are() {
        let mut random = fastrand::Rng::with_seed(1);
        for share_now in [0.2, 0.5, 0.9] {
            let reports = (0..300).map(|_| judged(&by_chance(&mut random, share_now)));
            let flagged = reports.filter(|trends| trends.iter().any(|&trend| trend != Trend::Steady)).count();
            assert!(flagged <= 27, "{flagged} of 300 at {share_now}");
        }
    }

    #[test]
    fn real_changes_are_flagged_among_200_reasons() {
        let mut counts = vec![(13, 0), (30, 5), (2, 30), (5, 0), (5200, 4800)];
        counts.extend(by_chance(&mut fastrand::Rng::with_seed(1), 0.5));
        assert_eq!(judged(&counts)[..5], [Trend::New, Trend::Rising, Trend::Falling, Trend::Steady, Trend::Steady]);
    }

    #[test]
    fn the_chances_add_up_to_one() {
        for draws in [0, 1, 7, 5000] {
            assert!((beta_binomial(draws, 30.0, 8.0).sum::<f64>() - 1.0).abs() < 1e-6);
        }
    }
}
