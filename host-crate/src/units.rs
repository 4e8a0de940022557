//! Times and sizes as people read them.

use std::fmt;

/// A time to three figures, in the unit that suits it.
pub(crate) struct Seconds(pub f64);

impl fmt::Display for Seconds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
        let (scale, unit) =
            units.into_iter().find(|(scale, _)| self.0 >= 0.9995 * scale).unwrap_or((1e-9, "ns"));
        formatter.pad(&format!("{} {unit}", three_figures(self.0 / scale)))
    }
}

/// An amount of memory, in binary units.
pub(crate) struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.0.max(1).ilog(1024);
        let unit = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
        let decimals = usize::from(power > 0);
        let figure = self.0 as f64 / 1024_f64.powi(power as i32);
        formatter.pad(&format!("{figure:.decimals$} {unit}"))
    }
}

/// `value` to three significant figures, or to all its whole ones.
pub(crate) fn three_figures(value: f64) -> String {
    let decimals = usize::from(value.abs() < 99.95) + usize::from(value.abs() < 9.995);
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let times = [3.0e-10, 999.6e-6, 0.009_999, 0.25, 1234.0].map(|t| Seconds(t).to_string());
        assert_eq!(times, ["0.30 ns", "1.00 ms", "10.0 ms", "250 ms", "1234 s"]);
    }

    #[test]
    fn memory_is_counted_in_powers_of_1024() {
        let sizes = [0, 1023, 1536, 80 << 30, u64::MAX].map(|bytes| Bytes(bytes).to_string());
        assert_eq!(sizes, ["0 bytes", "1023 bytes", "1.5 KiB", "80.0 GiB", "16.0 EiB"]);
    }
}
