//! The arithmetic behind the figures.

/// Of (gold, said) outcomes.
pub(super) fn f1(outcomes: impl IntoIterator<Item = (bool, bool)>) -> f64 {
    let (mut hits, mut claims) = (0_u32, 0_u32);
    for (gold, said) in outcomes {
        hits += u32::from(gold && said);
        claims += u32::from(gold) + u32::from(said);
    }
    200.0 * f64::from(hits) / f64::from(claims.max(1))
}

/// Of shares between 0 and 1.
pub(super) fn mean(shares: impl IntoIterator<Item = impl Into<f64>>) -> f64 {
    let (sum, count) = shares.into_iter().fold((0.0, 0_u32), |(sum, count), share| (sum + share.into(), count + 1));
    100.0 * sum / f64::from(count.max(1))
}

/// The chance that a positive case scores above a negative one; ties count half.
pub(super) fn auroc(scored: &[(bool, f32)]) -> f64 {
    let mut negative: Vec<_> = scored.iter().filter(|(gold, _)| !gold).map(|&(_, score)| score).collect();
    negative.sort_by(f32::total_cmp);
    mean(scored.iter().filter(|(gold, _)| *gold).map(|&(_, score)| {
        let rank = negative.partition_point(|&other| other < score) + negative.partition_point(|&other| other <= score);
        rank as f64 / 2.0 / negative.len().max(1) as f64
    }))
}

/// The expected calibration error of (right, confidence) cases, over ten bins of equal width.
pub(super) fn calibration_error(cases: impl IntoIterator<Item = (bool, f32)>) -> f64 {
    let (mut gaps, mut count) = ([0.0_f64; 10], 0_u32);
    for (right, confidence) in cases {
        gaps[((confidence * 10.0) as usize).min(9)] += f64::from(right) - f64::from(confidence);
        count += 1;
    }
    100.0 * gaps.into_iter().map(f64::abs).sum::<f64>() / f64::from(count.max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_match_values_worked_out_by_hand() {
        assert_eq!(f1([(true, true), (true, false), (false, true), (false, false)]), 50.0);
        assert_eq!(auroc(&[(true, 0.9), (true, 0.5), (false, 0.5), (false, 0.1)]), 87.5);
        assert_eq!(calibration_error([(true, 0.75), (false, 0.75), (true, 1.0), (true, 1.0)]), 12.5);
    }
}
