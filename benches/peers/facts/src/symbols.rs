//! Interned strings, so that a peer joins and hashes 32-bit words.

use rustc_hash::FxHashMap;

/// A string, by its place in the table of its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

/// The strings seen so far. They are never freed, since they live as long as the process.
#[derive(Default)]
pub struct Symbols {
    ids: FxHashMap<&'static str, Symbol>,
    texts: Vec<&'static str>,
}

impl Symbols {
    pub fn intern(&mut self, text: &str) -> Symbol {
        if let Some(&symbol) = self.ids.get(text) {
            return symbol;
        }
        let symbol = Symbol(self.texts.len().try_into().expect("there are fewer than 2^32 strings"));
        let text = text.to_owned().leak();
        self.ids.insert(text, symbol);
        self.texts.push(text);
        symbol
    }

    pub fn text(&self, symbol: Symbol) -> &str {
        self.texts[symbol.0 as usize]
    }
}
