//! Figures as people read them.

use crate::units::{Bytes, Seconds, three_figures};

pub fn time(seconds: f64) -> String {
    Seconds(seconds).to_string()
}

pub fn bytes(count: u64) -> String {
    Bytes(count).to_string()
}

pub fn rate(bytes_per_second: f64) -> String {
    format!("{} GB/s", three_figures(bytes_per_second / 1e9))
}

pub fn percent(share: f64) -> String {
    match share * 100.0 {
        small @ ..9.95 => format!("{small:.1}%"),
        large => format!("{large:.0}%"),
    }
}

/// A ratio such as `0.03×`, `2.4×` or `130×`.
pub fn times(ratio: f64) -> String {
    match ratio {
        9.95.. => format!("{ratio:.0}×"),
        1.995.. => format!("{ratio:.1}×"),
        0.0095.. => format!("{ratio:.2}×"),
        _ => "<0.01×".into(),
    }
}

/// An exact size, as it would be typed after `--n`.
pub fn size(n: usize) -> String {
    if n >= 1024 && n.is_power_of_two() {
        format!("2^{}", n.ilog2())
    } else if n >= 100_000 && n.is_multiple_of(10usize.pow(n.ilog10() - 1)) {
        format!("{:e}", n as f64)
    } else {
        n.to_string()
    }
}

/// An estimated size, to two significant digits.
pub fn rough_size(n: usize) -> String {
    let rounded: f64 = format!("{:.1e}", n as f64).parse().unwrap_or(n as f64);
    match rounded {
        1e9.. => format!("{} billion", rounded / 1e9),
        1e6.. => format!("{} million", rounded / 1e6),
        1e3.. => format!("{},{:03}", rounded as u64 / 1000, rounded as u64 % 1000),
        _ => rounded.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_exact_unless_they_are_estimates() {
        let exact = [512, 1 << 20, 1_000_000, 2_500_000, 1_000_001].map(size);
        assert_eq!(exact, ["512", "2^20", "1e6", "2.5e6", "1000001"]);
        let rough = [87, 1234, 123_456, 999_999, 31_415_926].map(rough_size);
        assert_eq!(rough, ["87", "1,200", "120,000", "1 million", "31 million"]);
    }
}
