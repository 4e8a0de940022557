//! Counts as people write them.

/// A clap value parser for a count from 1 to `LIMIT`, written as `1000000`, `1_000_000`, `1e6`
/// or `2^20`.
pub fn up_to<const LIMIT: u64>(text: &str) -> Result<usize, String> {
    let digits = text.trim().replace('_', "");
    let count = match digits.split_once('^').or_else(|| digits.split_once("**")) {
        Some((base, exponent)) => power(base, exponent),
        None => digits.parse().ok(),
    };
    match count {
        Some(count) if count > LIMIT as f64 => Err(format!("the limit is {LIMIT}")),
        Some(count) if count >= 1.0 && count.fract() == 0.0 => Ok(count as usize),
        _ => Err("expected a whole number from 1 up, such as 1000000, 1e6 or 2^20".into()),
    }
}

/// A clap value parser for a size such as `256MiB`, `1.5G` or `4096`. Units are powers of 1024.
pub fn bytes(text: &str) -> Result<usize, String> {
    let text = text.to_ascii_lowercase();
    let short = text.trim().trim_end_matches('b').trim_end_matches('i');
    let units = ['k', 'm', 'g', 't'].into_iter().zip(1..);
    let (number, power) = (units
        .filter_map(|(unit, power)| Some((short.strip_suffix(unit)?, power))))
    .next()
    .unwrap_or((short, 0));
    match number.trim().parse::<f64>().map(|number| number * 1024_f64.powi(power)) {
        Ok(bytes) if bytes >= 1.0 => Ok(bytes as usize),
        _ => Err("expected a size such as 256MiB or 2G".into()),
    }
}

fn power(base: &str, exponent: &str) -> Option<f64> {
    let (base, exponent) = (base.parse::<u64>().ok()?, exponent.parse().ok()?);
    Some(base.saturating_pow(exponent) as f64)
}

#[cfg(test)]
mod tests {
    const PARSE: fn(&str) -> Result<usize, String> = super::up_to::<{ 1 << 30 }>;

    #[test]
    fn counts_may_be_written_in_several_ways() {
        for text in ["1000000", "1_000_000", "1e6", "1E6", "0.1e7", "10^6", "10**6", " 1e6"] {
            assert_eq!(PARSE(text), Ok(1_000_000), "{text}");
        }
        assert_eq!(PARSE("2^30"), Ok(1 << 30));
    }

    #[test]
    fn sizes_have_binary_units() {
        for text in ["1572864", "1536k", "1.5MiB", "1.5 MB", "1572864B"] {
            assert_eq!(super::bytes(text), Ok(3 << 19), "{text}");
        }
        assert!(
            ["", "0", "-1G", "MiB", "nan", "2X"].iter().all(|text| super::bytes(text).is_err())
        );
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "0", "-1", "1.5", "nan", "2^-1", "2^", "many"] {
            assert!(PARSE(text).unwrap_err().contains("whole number"), "{text}");
        }
        for text in ["1073741825", "2^31", "2^999", "1e999"] {
            assert_eq!(PARSE(text).unwrap_err(), "the limit is 1073741824", "{text}");
        }
    }
}
