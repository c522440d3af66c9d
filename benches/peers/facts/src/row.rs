//! Tuples as lines of tab-separated fields.

use std::io::{Result, Write};

use crate::symbols::{Symbol, Symbols};

/// The type of one column.
pub trait Field: Sized {
    fn parse(text: &str, symbols: &mut Symbols) -> Option<Self>;
    fn write(&self, out: &mut impl Write, symbols: &Symbols) -> Result<()>;
}

impl Field for i32 {
    fn parse(text: &str, _: &mut Symbols) -> Option<Self> {
        text.parse().ok()
    }

    fn write(&self, out: &mut impl Write, _: &Symbols) -> Result<()> {
        write!(out, "{self}")
    }
}

impl Field for String {
    fn parse(text: &str, _: &mut Symbols) -> Option<Self> {
        Some(text.to_owned())
    }

    fn write(&self, out: &mut impl Write, _: &Symbols) -> Result<()> {
        out.write_all(self.as_bytes())
    }
}

impl Field for Symbol {
    fn parse(text: &str, symbols: &mut Symbols) -> Option<Self> {
        Some(symbols.intern(text))
    }

    fn write(&self, out: &mut impl Write, symbols: &Symbols) -> Result<()> {
        out.write_all(symbols.text(*self).as_bytes())
    }
}

/// A tuple of fields.
pub trait Row: Sized {
    fn parse(line: &str, symbols: &mut Symbols) -> Option<Self>;
    fn write(&self, out: &mut impl Write, symbols: &Symbols) -> Result<()>;
}

macro_rules! row {
    ($($field:ident $index:tt)*) => {
        impl<A: Field, $($field: Field),*> Row for (A, $($field),*) {
            fn parse(line: &str, symbols: &mut Symbols) -> Option<Self> {
                let mut fields = line.split('\t');
                Some((A::parse(fields.next()?, symbols)?, $($field::parse(fields.next()?, symbols)?),*))
            }

            fn write(&self, out: &mut impl Write, symbols: &Symbols) -> Result<()> {
                self.0.write(out, symbols)?;
                $(
                    out.write_all(b"\t")?;
                    self.$index.write(out, symbols)?;
                )*
                out.write_all(b"\n")
            }
        }
    };
}

row!();
row!(B 1);
row!(B 1 C 2);
row!(B 1 C 2 D 3);
row!(B 1 C 2 D 3 E 4);
row!(B 1 C 2 D 3 E 4 F 5);
row!(B 1 C 2 D 3 E 4 F 5 G 6);
