//! Summaries of timings that a few slow samples do not move.

/// The median of `samples`, and half their interquartile range as a fraction of it.
pub(super) fn median_and_spread(samples: &mut [f64]) -> (f64, f64) {
    samples.sort_by(f64::total_cmp);
    let quantile = |fraction: f64| {
        let rank = fraction * (samples.len() - 1) as f64;
        let (below, above) = (samples[rank.floor() as usize], samples[rank.ceil() as usize]);
        below + (above - below) * rank.fract()
    };
    let median = quantile(0.5);
    (median, (quantile(0.75) - quantile(0.25)) / 2.0 / median)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_figure() {
        assert_eq!(median_and_spread(&mut [11.0, 900.0, 8.0, 10.0, 9.0]), (10.0, 0.1));
        assert_eq!(median_and_spread(&mut [3.0, 1.0]), (2.0, 0.25));
        assert_eq!(median_and_spread(&mut [4.0]), (4.0, 0.0));
    }
}
