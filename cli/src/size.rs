//! Sizes as people type them.

use bytesize::ByteSize;
use draupnir::MINIMUM_MEMORY;

/// What Python keeps resident once it has started, besides its code, as measured.
const INTERPRETER_BYTES: usize = 6 << 20;

/// The part of a budget that is the engine's. The rest is for an interpreter that runs the command.
pub(crate) fn for_engine(budget: usize) -> usize {
    if crate::SCRIPT.get().is_some() { (budget - INTERPRETER_BYTES).max(MINIMUM_MEMORY) } else { budget }
}

/// The bytes of a memory budget.
pub(crate) fn budget(text: &str) -> Result<usize, String> {
    let bytes = bytes(text)?;
    if bytes < MINIMUM_MEMORY {
        return Err(format!("that is {bytes} bytes, and the minimum is {} MiB", MINIMUM_MEMORY >> 20));
    }
    Ok(bytes)
}

/// Reads `512M`, `1.5G`, `64MiB`, `64Mi` or `64mb`. Every unit is a power of 1024.
pub fn bytes(text: &str) -> Result<usize, &'static str> {
    let mut binary = text.to_ascii_lowercase();
    // To `bytesize`, `M` and `MB` are powers of 1000, and only `Mi` and `MiB` are powers of 1024.
    if let Some(prefix) = binary.find(['k', 'm', 'g', 't', 'p', 'e']).filter(|_| !binary.contains('i')) {
        binary.insert(prefix + 1, 'i');
    }
    let ByteSize(bytes) = binary.parse().map_err(|_| "expected a number and a unit (K, M, G or T), such as 512M")?;
    if bytes < isize::MAX as u64 { Ok(bytes as usize) } else { Err("that is more than this machine can address") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_binary() {
        for (text, expected) in [
            ("123", 123),
            ("2k", 2048),
            ("64mb", 64 << 20),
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
