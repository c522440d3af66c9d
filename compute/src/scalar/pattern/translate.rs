//! Rewrites a pattern from the ECMAScript of C++ into the syntax that both regex crates share.
//!
//! Every byte and class is spelled out, so nothing depends on what those crates make of an escape.

use std::fmt::Write;

/// What a pattern has that makes it invalid.
type Parsed<T> = Result<T, &'static str>;

pub(super) struct Translation {
    pub pattern: String,
    /// Whether it has a back-reference or a look-ahead.
    pub backtracks: bool,
    pub size: Size,
}

/// What the memory of a pattern grows with.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    /// The states of its automaton, in which each counted repetition is written out.
    pub states: usize,
    /// The pattern's groups, alternatives, repetitions and back-references.
    pub choices: usize,
    /// The most choices that one byte of a text can make a backtracking search remember.
    pub choices_per_byte: usize,
}

pub(super) fn translate(source: &[u8]) -> Parsed<Translation> {
    let mut translator = Translator { rest: source, out: r"\A(?:".to_owned(), ..Translator::default() };
    while let Some(byte) = translator.next() {
        translator.item(byte)?;
    }
    if !translator.open_groups.is_empty() {
        return Err("a `(` that is never closed");
    }
    Ok(Translation { pattern: translator.out + r")\z", backtracks: translator.backtracks, size: translator.size })
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a [u8],
    out: String,
    backtracks: bool,
    captures: u32,
    size: Size,
    /// The groups that are open, each with where it starts in `out` and the size before it.
    open_groups: Vec<(Group, usize, Size)>,
    /// Where in `out` the last item starts, if it can be repeated.
    repeatable: Option<usize>,
    size_before: Size,
    repeated: bool,
}

#[derive(PartialEq)]
enum Group {
    Capture(u32),
    Plain,
    LookAhead,
}

enum Member {
    Byte(u8),
    Class { contains: fn(&u8) -> bool, negated: bool },
}

impl Member {
    fn contains(&self, byte: u8) -> bool {
        match *self {
            Self::Byte(member) => member == byte,
            Self::Class { contains, negated } => contains(&byte) != negated,
        }
    }
}

impl Translator<'_> {
    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Option<u32> {
        let digits = self.rest.split_off(..self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count())?;
        digits.iter().map(|digit| u32::from(digit - b'0')).reduce(|a, b| a.saturating_mul(10).saturating_add(b))
    }

    fn item(&mut self, byte: u8) -> Parsed<()> {
        if matches!(byte, b'*' | b'+' | b'?' | b'{') {
            return self.repetition(byte);
        }
        self.repeatable = None;
        self.repeated = false;
        self.size_before = self.size;
        self.size.states = self.size.states.saturating_add(1);
        self.size.choices += usize::from(matches!(byte, b'|' | b'(' | b'^' | b'$'));
        match byte {
            b'|' => self.out.push('|'),
            b'^' => self.out.push_str(r"\A"),
            b'$' => self.out.push_str(r"\z"),
            b'(' => self.open_group()?,
            b')' => {
                let (group, start, before) = self.open_groups.pop().ok_or("a `)` that closes nothing")?;
                self.size_before = before;
                // A counted repeat of nothing stands in for an empty group, which may not be repeated.
                self.out.push_str(if self.out.ends_with("(?:") { "a{0})" } else { ")" });
                self.repeatable = (group != Group::LookAhead).then_some(start);
            }
            b'.' => self.set(|byte| !matches!(byte, b'\n' | b'\r')),
            b'[' => self.brackets()?,
            b'\\' if self.eat(b"b") => self.boundary(r"\b"),
            b'\\' if self.eat(b"B") => self.boundary(r"\B"),
            b'\\' if matches!(self.rest, [b'1'..=b'9', ..]) => self.back_reference()?,
            b'\\' => {
                let member = self.escape()?;
                self.set(|byte| member.contains(byte));
            }
            _ => self.set(|other| other == byte),
        }
        Ok(())
    }

    fn boundary(&mut self, assertion: &str) {
        self.size.choices += 1;
        self.out.push_str(assertion);
    }

    fn repetition(&mut self, first: u8) -> Parsed<()> {
        let start = self.repeatable.ok_or("a repetition of nothing")?;
        if std::mem::replace(&mut self.repeated, true) {
            self.out.insert_str(start, "(?:");
            self.out.push(')');
        }
        let Size { states, choices, choices_per_byte } = &mut self.size;
        *states = states.saturating_add(1);
        *choices += 1;
        *choices_per_byte = (*choices - self.size_before.choices).max(*choices_per_byte);
        if first == b'{' {
            let least = self.number().ok_or("a `{` with no count")?;
            let most = if self.eat(b",") { self.number() } else { Some(least) };
            if !self.eat(b"}") || most.is_some_and(|most| most < least) {
                return Err("a bad count in `{ }`");
            }
            let item = self.size.states - self.size_before.states;
            let copies = most.unwrap_or(least).saturating_sub(1);
            self.size.states = self.size.states.saturating_add(item.saturating_mul(copies as usize));
            let _ = write!(self.out, "{{{least},{}}}", most.map_or(String::new(), |most| most.to_string()));
        } else {
            self.out.push(first.into());
        }
        if self.eat(b"?") {
            self.out.push('?');
        }
        Ok(())
    }

    fn open_group(&mut self) -> Parsed<()> {
        let (group, opening) = match self.eat(b"?").then(|| self.next()) {
            None => (Group::Capture(self.captures + 1), "("),
            Some(Some(b':')) => (Group::Plain, "(?:"),
            Some(Some(b'=')) => (Group::LookAhead, "(?="),
            Some(Some(b'!')) => (Group::LookAhead, "(?!"),
            Some(_) => return Err("a `(?` that is not `(?:`, `(?=` or `(?!`"),
        };
        self.captures += u32::from(matches!(group, Group::Capture(_)));
        self.backtracks |= group == Group::LookAhead;
        self.open_groups.push((group, self.out.len(), self.size_before));
        self.out.push_str(opening);
        Ok(())
    }

    fn back_reference(&mut self) -> Parsed<()> {
        let number = self.number().unwrap_or(u32::MAX);
        if number > self.captures || self.open_groups.iter().any(|(group, ..)| *group == Group::Capture(number)) {
            return Err("a back-reference to a group that has not ended");
        }
        self.backtracks = true;
        self.repeatable = Some(self.out.len());
        self.size.choices += 1;
        // A group that took no part in the match stands for the empty string.
        let _ = write!(self.out, r"(?:(?({number})\{number}|))");
        Ok(())
    }

    fn brackets(&mut self) -> Parsed<()> {
        let negated = self.eat(b"^");
        let mut members = [false; 256];
        while !self.eat(b"]") {
            let first = self.member()?;
            if self.rest.starts_with(b"-]") || !self.eat(b"-") {
                (0..=u8::MAX).for_each(|byte| members[usize::from(byte)] |= first.contains(byte));
                continue;
            }
            match (first, self.member()?) {
                (Member::Byte(low), Member::Byte(high)) if low <= high => members[low.into()..=high.into()].fill(true),
                _ => return Err("a bad range in `[ ]`"),
            }
        }
        self.set(|byte| members[usize::from(byte)] != negated);
        Ok(())
    }

    fn member(&mut self) -> Parsed<Member> {
        match self.rest {
            [b'[', b':', rest @ ..] => {
                let length = memchr::memmem::find(rest, b":]").ok_or("a `[:` that is never closed")?;
                self.rest = &rest[length + 2..];
                Ok(Member::Class { contains: named_class(&rest[..length]).ok_or("an unknown class")?, negated: false })
            }
            [b'[', b'.', byte, b'.', b']', rest @ ..] | [b'[', b'=', byte, b'=', b']', rest @ ..] => {
                self.rest = rest;
                Ok(Member::Byte(*byte))
            }
            _ => match self.next().ok_or("a `[` that is never closed")? {
                b'\\' => self.escape(),
                byte => Ok(Member::Byte(byte)),
            },
        }
    }

    /// What follows a backslash.
    fn escape(&mut self) -> Parsed<Member> {
        let byte = self.next().ok_or("a backslash at its end")?;
        if let Some(contains) = named_class(&[byte.to_ascii_lowercase()]) {
            return Ok(Member::Class { contains, negated: byte.is_ascii_uppercase() });
        }
        Ok(Member::Byte(match byte {
            b'0' => 0,
            b'1'..=b'9' => return Err("a back-reference in `[ ]`"),
            b'b' => 0x08,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 0x0b,
            b'f' => 0x0c,
            b'r' => b'\r',
            b'c' => self.next().filter(u8::is_ascii_alphabetic).ok_or(r"a `\c` with no letter")? % 32,
            b'x' => self.hexadecimal(2).ok_or(r"a `\x` without two hexadecimal digits")?,
            b'u' => self.hexadecimal(4).ok_or(r"a `\u` that is not a byte in four hexadecimal digits")?,
            _ => byte,
        }))
    }

    fn hexadecimal(&mut self, length: usize) -> Option<u8> {
        let mut digits = self.rest.split_off(..length)?.iter().map(|&digit| char::from(digit).to_digit(16));
        digits.try_fold(0, |value, digit| Some(value * 16 + digit?))?.try_into().ok()
    }

    /// Emits an item that matches one byte of a set.
    fn set(&mut self, contains: impl Fn(u8) -> bool) {
        self.repeatable = Some(self.out.len());
        let members: Vec<u8> = (0..=u8::MAX).filter(|&byte| contains(byte)).collect();
        if let [byte @ ..0x80] = members[..] {
            // A literal takes a parser a fraction of the memory of a class.
            let _ = write!(self.out, r"\x{byte:02X}");
            return;
        }
        self.out.push_str(if members.is_empty() { r"[^\x00-\xFF" } else { "[" });
        for run in members.chunk_by(|low, high| high - low == 1) {
            let _ = write!(self.out, r"\x{:02X}-\x{:02X}", run[0], run[run.len() - 1]);
        }
        self.out.push(']');
    }
}

fn named_class(name: &[u8]) -> Option<fn(&u8) -> bool> {
    Some(match name {
        b"alnum" => u8::is_ascii_alphanumeric,
        b"alpha" => u8::is_ascii_alphabetic,
        b"blank" => |byte| matches!(byte, b' ' | b'\t'),
        b"cntrl" => u8::is_ascii_control,
        b"digit" | b"d" => u8::is_ascii_digit,
        b"graph" => u8::is_ascii_graphic,
        b"lower" => u8::is_ascii_lowercase,
        b"print" => |byte| matches!(byte, b' '..=b'~'),
        b"punct" => u8::is_ascii_punctuation,
        b"space" | b"s" => |byte| matches!(byte, b' ' | b'\t'..=b'\r'),
        b"upper" => u8::is_ascii_uppercase,
        b"w" => |byte| byte.is_ascii_alphanumeric() || *byte == b'_',
        b"xdigit" => u8::is_ascii_hexdigit,
        _ => return None,
    })
}
