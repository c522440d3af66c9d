//! Sizes as people type them.

use draupnir::MINIMUM_MEMORY;

/// The bytes of a memory budget.
pub fn budget(text: &str) -> Result<usize, String> {
    let bytes = bytes(text)?;
    if bytes < MINIMUM_MEMORY {
        return Err(format!("that is {bytes} bytes, and the minimum is {} MiB", MINIMUM_MEMORY >> 20));
    }
    Ok(bytes)
}

/// Reads `512M`, `1.5G`, `64MiB`, `64Mi` or `64mb`. Every unit is a power of 1024.
pub fn bytes(text: &str) -> Result<usize, &'static str> {
    const MALFORMED: &str = "expected a number and a unit (K, M, G or T), such as 512M";
    let (amount, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let power = match unit.trim_start().to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "ki" | "kib" => 1,
        "m" | "mb" | "mi" | "mib" => 2,
        "g" | "gb" | "gi" | "gib" => 3,
        "t" | "tb" | "ti" | "tib" => 4,
        _ => return Err(MALFORMED),
    };
    let bytes = amount.parse::<f64>().map_err(|_| MALFORMED)? * 1024f64.powi(power);
    if bytes < isize::MAX as f64 { Ok(bytes as usize) } else { Err("that is more than this machine can address") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_binary() {
        for (text, expected) in [
            ("123", 123),
            ("2k", 2048),
            ("512M", 512 << 20),
            ("512Mi", 512 << 20),
            ("64 MiB", 64 << 20),
            ("1.5G", 3 << 29),
        ] {
            assert_eq!(bytes(text), Ok(expected), "{text}");
        }
        for text in ["", "M", "-1G", "1e9", "1.2.3G", "12X", "1é", "99999999999T"] {
            assert!(bytes(text).is_err(), "{text}");
        }
    }
}
