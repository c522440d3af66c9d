//! The patterns of `match`: ECMAScript's regular expressions, on bytes, against the whole text.
//!
//! Most run in linear time. Only those with back-references or look-ahead backtrack, and then within a limit.

mod cache;
mod translate;

use draupnir_cursors::{Error, Result};
use draupnir_ir::scalar::quote;
use draupnir_storage::{Budget, Reservation};
use parking_lot::Mutex;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::syntax;
use regex_automata::{Input, meta};

use self::translate::{Size, Translation};
use super::refusal::Refusal;

pub(crate) use self::cache::with_patterns;

/// The most that one automaton takes, and the most for the states of a lazy DFA.
const AUTOMATON_BYTES: usize = 2 << 20;

/// The most backtracking steps for one text: a fraction of a second.
const MAX_STEPS: usize = 10_000_000;

/// What each byte of a pattern takes once it is translated.
const TRANSLATED_BYTES: usize = 32;

/// What each byte of a translated pattern takes while it is parsed.
const PARSED_BYTES: usize = 64;

/// What each state takes in the two automata of a pattern, and while those are built.
const STATE_BYTES: [usize; 2] = [128, 256];

/// What any compiled pattern takes besides, and each piece of one that backtracks.
const BASE_BYTES: usize = 8 << 10;

/// The lazy DFA of each piece of a pattern that backtracks.
const PIECE_DFA_BYTES: usize = 16 << 10;

/// What backtracking remembers of one choice, in vectors that may be half empty.
const CHOICE_BYTES: usize = 2 * 40;

/// The most choices that fancy-regex remembers.
const MOST_CHOICES: usize = 1_000_000;

/// A pattern that is compiled for one thread. It has paid for what it holds.
pub(crate) struct Pattern {
    engine: Engine,
    memory: Reservation,
    /// The part of `memory` that no text adds to.
    fixed_bytes: usize,
}

enum Engine {
    Linear { regex: meta::Regex, cache: Box<meta::Cache> },
    Backtracking { regex: Box<fancy_regex::Regex>, quoted: String, size: Size },
    Invalid { fault: String },
}

impl Pattern {
    /// Fails only for a pattern that is valid, but past a limit. Its lazy DFA gets `dfa_bytes`.
    fn new(source: &[u8], dfa_bytes: usize, budget: &Budget) -> Result<Self> {
        /// Large patterns are compiled one at a time, so that more threads need no larger budget.
        static LARGE: Mutex<()> = Mutex::new(());
        let mut memory = budget.reserve(BASE_BYTES + TRANSLATED_BYTES * source.len())?;
        let Translation { pattern, backtracks, size } = match translate::translate(source) {
            Ok(translation) => translation,
            Err(cause) => {
                return Ok(Self { engine: Engine::Invalid { fault: describe(source, cause) }, memory, fixed_bytes: 0 });
            }
        };
        let pieces = if backtracks { size.choices + 1 } else { 1 };
        let [automata, building] = STATE_BYTES.map(|bytes| bytes.saturating_mul(size.states));
        let automata = automata.min(2 * AUTOMATON_BYTES * pieces) + BASE_BYTES * pieces;
        let scratch = automata + building.min(2 * AUTOMATON_BYTES) + PARSED_BYTES * pattern.len();
        let _alone = (scratch > AUTOMATON_BYTES).then(|| LARGE.lock());
        memory.grow(scratch)?;
        let too_large =
            || Error::Limit(format!("the pattern {} is too large or too deeply nested to compile", quote(source)));
        let (engine, bytes) = if backtracks {
            let mut builder = fancy_regex::RegexBuilder::new(&pattern);
            builder.bytes_mode(fancy_regex::BytesMode::Ascii).backtrack_limit(MAX_STEPS);
            builder.delegate_size_limit(AUTOMATON_BYTES).delegate_dfa_size_limit(PIECE_DFA_BYTES);
            let regex = Box::new(builder.build().map_err(|_| too_large())?);
            let bytes = automata + 2 * PIECE_DFA_BYTES * pieces + 2 * pattern.len();
            (Engine::Backtracking { regex, quoted: quote(source), size }, bytes)
        } else {
            let config = meta::Config::new().utf8_empty(false).which_captures(WhichCaptures::Implicit);
            let config = config.nfa_size_limit(Some(AUTOMATON_BYTES)).hybrid_cache_capacity(dfa_bytes);
            let syntax = syntax::Config::new().unicode(false).utf8(false);
            let regex =
                meta::Builder::new().configure(config).syntax(syntax).build(&pattern).map_err(|_| too_large())?;
            let bytes = regex.memory_usage();
            let cache = Box::new(regex.create_cache());
            (Engine::Linear { regex, cache }, bytes)
        };
        let fixed_bytes = BASE_BYTES + source.len() + bytes;
        memory.resize(fixed_bytes)?;
        Ok(Self { engine, memory, fixed_bytes })
    }

    pub fn is_valid(&self) -> bool {
        !matches!(self.engine, Engine::Invalid { .. })
    }

    /// Whether the whole text matches, or what is wrong with an invalid pattern.
    pub fn matches(&mut self, text: &[u8]) -> Result<std::result::Result<bool, &str>> {
        match &mut self.engine {
            Engine::Linear { regex, cache } => {
                Ok(Ok(regex.search_half_with(cache, &Input::new(text).earliest(true)).is_some()))
            }
            Engine::Backtracking { regex, quoted, size } => {
                let turns = text.len().min(MOST_CHOICES);
                self.memory.grow_to(self.fixed_bytes + CHOICE_BYTES * size.choices_per_byte * turns)?;
                regex.is_match(text).map(Ok).map_err(|_| {
                    Error::Limit(format!("matching {quoted} against {} passes the limit on backtracking", quote(text)))
                })
            }
            Engine::Invalid { fault } => Ok(Err(fault)),
        }
    }

    /// Pays for what its lazy DFA has grown to, in vectors that may be half empty.
    fn settle(&mut self) -> Result<()> {
        let Engine::Linear { cache, .. } = &self.engine else { return Ok(()) };
        self.memory.grow_to(self.fixed_bytes + 2 * cache.memory_usage())
    }
}

/// What is wrong with a pattern, if it is invalid.
pub fn pattern_fault(source: &[u8]) -> Option<Refusal> {
    let advice = "a character that stands for itself may need a backslash, which a literal writes twice";
    translate::translate(source).err().map(|cause| Refusal::checked(describe(source, cause), advice))
}

fn describe(source: &[u8], cause: &str) -> String {
    format!("the pattern {} has {cause}", quote(source))
}

/// The warning for an invalid pattern where that is no error.
pub fn pattern_warning(fault: &str) -> String {
    format!("{fault}, so neither `match` nor `!match` holds for it")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(pattern: &[u8]) -> Result<Pattern> {
        Pattern::new(pattern, AUTOMATON_BYTES, &crate::fixtures::budget(256 << 20))
    }

    fn verdict(pattern: impl AsRef<[u8]>, text: impl AsRef<[u8]>) -> Option<bool> {
        compile(pattern.as_ref()).unwrap().matches(text.as_ref()).unwrap().ok()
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
        assert!(compile(b"(a{1000}){1000}").is_err());
        assert!(compile(("(".repeat(100_000) + &")".repeat(100_000)).as_bytes()).is_err());
        assert!(compile(br"(a*)*\1b").unwrap().matches(&[b'a'; 60]).is_err());
    }
}
