//! The patterns of `match`: ECMAScript's regular expressions, on bytes, against the whole text.
//!
//! Most run in linear time. Only those with back-references or look-ahead backtrack, and then within a limit.

mod translate;

use std::collections::HashMap;

use draupnir_cursors::{Error, Result};
use draupnir_formats::scalar::quote;

/// The most that one compiled pattern takes, and again the most for each thread that uses it.
const PATTERN_BYTES: usize = 2 << 20;

/// The most backtracking steps for one text: a fraction of a second.
const MAX_STEPS: usize = 10_000_000;

/// Computed patterns that one thread keeps compiled. A typical one takes some kilobytes.
const CACHED: usize = 128;

/// A compiled pattern.
#[derive(Debug)]
pub(crate) enum Pattern {
    Linear(regex::bytes::Regex),
    Backtracking { regex: Box<fancy_regex::Regex>, quoted: String },
    Invalid { warning: String },
}

impl Pattern {
    /// Fails only for a pattern that is valid, but past a limit.
    pub fn new(source: &[u8]) -> Result<Self> {
        let quoted = quote(source);
        let too_large = || Error::Limit(format!("the pattern {quoted} is too large or too deeply nested to compile"));
        let translation = match translate::translate(source) {
            Ok(translation) => translation,
            Err(cause) => return Ok(Self::Invalid { warning: warning(source, cause) }),
        };
        if translation.backtracks {
            let mut builder = fancy_regex::RegexBuilder::new(&translation.pattern);
            builder.bytes_mode(fancy_regex::BytesMode::Ascii).backtrack_limit(MAX_STEPS);
            let regex = builder.delegate_size_limit(PATTERN_BYTES).build().map_err(|_| too_large())?;
            return Ok(Self::Backtracking { regex: Box::new(regex), quoted });
        }
        let mut builder = regex::bytes::RegexBuilder::new(&translation.pattern);
        builder.unicode(false).size_limit(PATTERN_BYTES).dfa_size_limit(PATTERN_BYTES);
        builder.build().map(Self::Linear).map_err(|_| too_large())
    }

    /// Whether the whole text matches, or the warning of an invalid pattern.
    pub fn matches(&self, text: &[u8]) -> Result<std::result::Result<bool, &str>> {
        match self {
            Self::Linear(regex) => Ok(Ok(regex.is_match(text))),
            Self::Backtracking { regex, quoted } => regex.is_match(text).map(Ok).map_err(|_| {
                Error::Limit(format!("matching {quoted} against {} passes the limit on backtracking", quote(text)))
            }),
            Self::Invalid { warning } => Ok(Err(warning)),
        }
    }
}

/// The warning for a pattern, if it is invalid.
pub(crate) fn pattern_warning(source: &[u8]) -> Option<String> {
    translate::translate(source).err().map(|cause| warning(source, cause))
}

fn warning(source: &[u8], cause: &str) -> String {
    format!("the pattern {} has {cause}, so neither `match` nor `!match` holds for it", quote(source))
}

/// Compiled patterns by their text.
#[derive(Default)]
pub(crate) struct PatternCache(HashMap<Box<[u8]>, Pattern>);

impl PatternCache {
    pub fn get(&mut self, source: &[u8]) -> Result<&Pattern> {
        if !self.0.contains_key(source) {
            // Dropping any one, not the oldest, keeps most of a set of patterns that is used in rotation.
            if self.0.len() >= CACHED {
                self.0.extract_if(|_, _| true).next();
            }
            self.0.insert(source.into(), Pattern::new(source)?);
        }
        Ok(&self.0[source])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(pattern: impl AsRef<[u8]>, text: impl AsRef<[u8]>) -> Option<bool> {
        Pattern::new(pattern.as_ref()).unwrap().matches(text.as_ref()).unwrap().ok()
    }

    #[test]
    fn both_engines_follow_ecmascript() {
        let cases = [
            ("a|ab", "ab", "abc"),
            ("", "", "\n"),
            ("a.c", "a-c", "a\rc"),
            ("..", "é", "e"),
            ("é+", "é", "éé"),
            (r"\d\w\s\D\W\S", "1_\x0bx-x", "1é x-x"),
            (r"[[:alpha:]\d_-]+", "a1_-", "a.b"),
            (r"[^a-c\]]*", "d\né", "]"),
            ("[a&&b~~[]+", "&~[", "c"),
            ("[^]|[]a", "\n", "aa"),
            (r"[\b]\x41\u0042\cJ\0\/", "\x08AB\n\0/", ""),
            ("a{2,3}?b{2}c{1,}", "aabbc", "abbc"),
            ("a**]}", "aa]}", "a"),
            ("(?:)*(|a)+#b c", "a#b c", "a"),
            (r"^a\b.\Bb?$", "a ", "ab"),
            (r"a\b..", "aé", "abc"),
            (r"(a+|é)-\1", "é-é", "aa-a"),
            (r"(a)?b\1", "b", "ab"),
            ("(?=a)(?!ab).*", "ac", "ab"),
        ];
        for (pattern, good, bad) in cases {
            for pattern in [pattern.to_owned(), format!(r"(?!\x01)(?:{pattern})(?!\x01)")] {
                assert_eq!((verdict(&pattern, good), verdict(&pattern, bad)), (Some(true), Some(false)), "{pattern}");
            }
        }
        assert_eq!(verdict(b"(\xff[\x80-\xfe])\\1", b"\xff\x81\xff\x81"), Some(true));
    }

    #[test]
    fn invalid_patterns_give_no_verdict() {
        let groups = ["(", ")", "(?i)a", "(?<=a)b", "(?<n>a)", r"\1", r"(a\1)"];
        let others = ["*a", "a|+", "^*", "a{", "a{2,1}", "[a", "[b-a]", r"[\d-z]", "[[:foo:]]", "\\", r"\xg"];
        for pattern in groups.iter().chain(&others) {
            assert_eq!(verdict(pattern, "a"), None, "{pattern}");
        }
    }

    #[test]
    fn limits_are_errors() {
        assert!(Pattern::new(b"(a{1000}){1000}").is_err());
        assert!(Pattern::new(("(".repeat(100_000) + &")".repeat(100_000)).as_bytes()).is_err());
        assert!(Pattern::new(br"(a*)*\1b").unwrap().matches(&[b'a'; 60]).is_err());
    }
}
