//! Figures as people read them.

use std::fmt;

/// Prints as `512 B` or `1.50 MiB`.
#[derive(Clone, Copy, Debug)]
pub struct Bytes(pub u64);

/// Prints as `12.3 µs` or `1.20 s`.
#[derive(Clone, Copy, Debug)]
pub struct Seconds(pub f64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        match self.0.max(1).ilog(1024) {
            0 => f.pad(&format!("{} B", self.0)),
            power => f.pad(&three_digits(self.0 as f64 / 1024_u64.pow(power) as f64, UNITS[power as usize])),
        }
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0.0 {
            return f.pad("0 s");
        }
        let larger = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")].into_iter().find(|(scale, _)| self.0.abs() >= *scale);
        let (scale, unit) = larger.unwrap_or((1e-9, "ns"));
        f.pad(&three_digits(self.0 / scale, unit))
    }
}

fn three_digits(value: f64, unit: &str) -> String {
    let decimals = usize::from(value.abs() < 9.995) + usize::from(value.abs() < 99.95);
    format!("{value:.decimals$} {unit}")
}
