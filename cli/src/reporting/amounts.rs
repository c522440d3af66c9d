//! Counts, sizes and times in a few characters.

use std::time::Duration;

/// Three digits and a unit, where each unit is `step` times the one before.
fn scaled(mut amount: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while amount >= 999.5 && unit + 1 < units.len() {
        (amount, unit) = (amount / step, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(amount < 99.95) + usize::from(amount < 9.995) };
    format!("{amount:.decimals$}{}", units[unit])
}

pub fn count(count: u64) -> String {
    scaled(count as f64, 1000.0, &["", "k", "M", "G", "T", "P"])
}

pub fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &[" B", " KiB", " MiB", " GiB", " TiB", " PiB"])
}

pub fn time(time: Duration) -> String {
    match time.as_secs() {
        ..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m{:02}s", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_have_three_digits() {
        assert_eq!(
            [0, 999, 1000, 99_960, 999_600, 12_340_000].map(count),
            ["0", "999", "1.00k", "100k", "1.00M", "12.3M"]
        );
        assert_eq!([5, 1 << 10, 64 << 20, 1000 << 20].map(bytes), ["5 B", "1.00 KiB", "64.0 MiB", "0.98 GiB"]);
        assert_eq!([1, 61, 3725].map(Duration::from_secs).map(time), ["1.0s", "1m01s", "1h02m05s"]);
    }
}
