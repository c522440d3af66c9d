//! Counts and times in a few characters.

use std::time::Duration;

/// A count in three digits, with a prefix for each power of 1000.
pub fn count(count: u64) -> String {
    let prefixes = ["", "k", "M", "G", "T", "P"];
    let power = (0..5).take_while(|&power| count as f64 / 1000f64.powi(power) >= 999.5).count();
    let amount = count as f64 / 1000f64.powi(power as i32);
    let decimals = if power == 0 { 0 } else { usize::from(amount < 99.95) + usize::from(amount < 9.995) };
    format!("{amount:.decimals$}{}", prefixes[power])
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
        assert_eq!([1, 61, 3725].map(Duration::from_secs).map(time), ["1.0s", "1m01s", "1h02m05s"]);
    }
}
