//! From a row to any type that can be deserialised.
//!
//! A row, a record and the fields of a branch are all sequences whose members have names. A branch is a variant of an
//! enum, or to a type that takes anything, a map from its name to its fields.

use std::borrow::Cow;

use draupnir_cursors::{Word, word};
use draupnir_ir::counted;
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Error, IntoDeserializer, Visitor};

use super::Mismatch;
use crate::names::{is_same_name, listed};
use crate::{FieldKind, Layout, RowBuffer, Variant, flat, value};

impl Layout {
    /// Decodes the row of `rows` that has the number `row` as a Rust value.
    #[inline]
    pub fn decode<T: DeserializeOwned>(&self, rows: &RowBuffer, row: usize) -> Result<T, Mismatch> {
        let cell = |(column, &kind): (usize, &FieldKind)| {
            let (word, bytes) = rows.cell(kind, column, row);
            CellRef { layout: self, kind, word, bytes: Cow::Borrowed(bytes), depth: 0 }
        };
        let cells = self.fields.iter().enumerate().map(cell);
        T::deserialize(NamedCells { names: &self.names, cells, taken: 0, keys: &[] })
    }
}

/// One value.
struct CellRef<'a> {
    layout: &'a Layout,
    kind: FieldKind,
    word: Word,
    /// The text of a symbol, or the flat form of a record or a branch.
    bytes: Cow<'a, [u8]>,
    depth: usize,
}

impl<'a> CellRef<'a> {
    /// The variant of a record or a branch, unless it is `nil`, or a cast has made a number that is no branch.
    fn variant(&self) -> Option<&'a Variant> {
        let variants = &self.kind.shape(&self.layout.shapes)?.variants;
        match self.kind {
            FieldKind::Enum(_) => variants.get(word::to_number(self.word) as usize),
            _ => variants.get(flat::take_variant(&mut &self.bytes[..])?),
        }
    }

    fn is_nil(&self) -> bool {
        matches!(self.kind, FieldKind::Nested(_)) && self.variant().is_none()
    }

    fn fields<'c>(
        &'c self,
        of: &'a Variant,
    ) -> Result<NamedCells<'c, impl ExactSizeIterator<Item = CellRef<'c>>>, Mismatch> {
        let layout = self.layout;
        let depth = Mismatch::deeper(self.depth)?;
        let mut rest = &self.bytes[..];
        if !rest.is_empty() {
            flat::take_variant(&mut rest);
        }
        let cell = move |(at, &kind): (usize, &FieldKind)| {
            let (word, bytes) = match kind {
                FieldKind::Symbol => (0, flat::take_text(&mut rest)),
                // The tail of a list is not walked to find its end.
                FieldKind::Nested(_) if at + 1 == of.fields.len() => (0, Cow::Borrowed(rest)),
                FieldKind::Nested(shape) => (0, Cow::Borrowed(flat::take_nested(&mut rest, shape, &layout.shapes))),
                _ => (flat::take_word(&mut rest), Cow::Borrowed(&[][..])),
            };
            CellRef { layout, kind, word, bytes, depth }
        };
        Ok(NamedCells { names: &of.names, cells: of.fields.iter().enumerate().map(cell), taken: 0, keys: &[] })
    }

    fn record(&self) -> Option<&'a Variant> {
        self.variant().and(self.kind.record(&self.layout.shapes))
    }

    fn visit_text<'de, V: Visitor<'de>>(&self, visitor: V) -> Result<V::Value, Mismatch> {
        match str::from_utf8(&self.bytes) {
            Ok(text) => visitor.visit_str(text),
            Err(_) => visitor.visit_bytes(&self.bytes),
        }
    }
}

/// Methods that a record passes on to its fields.
macro_rules! of_records {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Mismatch> {
            let Some(variant) = self.record() else { return self.deserialize_any(visitor) };
            self.fields(variant)?.$method($($argument,)* visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for CellRef<'_> {
    type Error = Mismatch;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.kind {
            FieldKind::Number => return visitor.visit_i64(word::to_number(self.word)),
            FieldKind::Unsigned => return visitor.visit_u64(self.word),
            FieldKind::Float => return visitor.visit_f64(word::to_float(self.word)),
            FieldKind::Symbol => return self.visit_text(visitor),
            FieldKind::Enum(_) | FieldKind::Nested(_) => {}
        }
        match self.variant() {
            None if self.is_nil() => visitor.visit_none(),
            None => visitor.visit_i64(word::to_number(self.word)),
            Some(variant) if self.record().is_some() => self.fields(variant)?.deserialize_any(visitor),
            Some(variant) => {
                visitor.visit_map(MapDeserializer::new([(variant.name.as_str(), self.fields(variant)?)].into_iter()))
            }
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match (self.kind, &*self.bytes) {
            (FieldKind::Number, _) if let bit @ (0 | 1) = word::to_number(self.word) => visitor.visit_bool(bit == 1),
            (FieldKind::Unsigned, _) if self.word <= 1 => visitor.visit_bool(self.word == 1),
            (FieldKind::Symbol, text @ (b"false" | b"true")) => visitor.visit_bool(text == b"true"),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.kind.shape(&self.layout.shapes).is_none() {
            return self.deserialize_any(visitor);
        }
        let mut text = Vec::new();
        value::print(self.layout, self.kind, self.word, &self.bytes, &mut text);
        self.bytes = Cow::Owned(text);
        self.visit_text(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.is_nil() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.kind != FieldKind::Symbol {
            return self.deserialize_any(visitor);
        }
        SeqDeserializer::new(self.bytes.iter().copied()).deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        match (self.variant().filter(|_| self.record().is_none()), self.kind) {
            (Some(variant), _) => visitor.visit_enum(BranchAccess(&variant.name, self.fields(variant)?)),
            (_, FieldKind::Symbol) => visitor.visit_enum(String::from_utf8_lossy(&self.bytes).into_deserializer()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    of_records! {
        deserialize_map()
        deserialize_struct(name: &'static str, keys: &'static [&'static str])
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

/// The values of a row, a record or a branch.
struct NamedCells<'a, I> {
    names: &'a [String],
    cells: I,
    taken: usize,
    /// The names of the struct that they go into.
    keys: &'static [&'static str],
}

impl<'a, I: ExactSizeIterator<Item = CellRef<'a>>> NamedCells<'a, I> {
    /// Gives the next value to a function, and says in an error which it was.
    #[inline]
    fn take<T>(&mut self, read: impl FnOnce(CellRef<'a>) -> Result<T, Mismatch>) -> Result<Option<T>, Mismatch> {
        let Some(cell) = self.cells.next() else { return Ok(None) };
        let name = &self.names[self.taken];
        // The names of more levels would only make the message long.
        let is_shallow = cell.depth < 4;
        self.taken += 1;
        read(cell).map(Some).map_err(|cause| if is_shallow { Mismatch(format!("in `{name}`: {cause}")) } else { cause })
    }

    fn only<T>(mut self, read: impl FnOnce(CellRef<'a>) -> Result<T, Mismatch>) -> Result<T, Mismatch> {
        let count = self.names.len();
        let value = if count == 1 { self.take(read)? } else { None };
        value.ok_or_else(|| Mismatch(format!("it has {}, which take a tuple or a struct", counted(count, "field"))))
    }
}

/// Methods that a row of one column passes on to its value.
macro_rules! of_the_only {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Mismatch> {
            self.only(|cell| cell.$method($($argument,)* visitor))
        }
    )*};
}

impl<'de, 'a, I: ExactSizeIterator<Item = CellRef<'a>>> Deserializer<'de> for NamedCells<'a, I> {
    type Error = Mismatch;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Mismatch> {
        let value = visitor.visit_seq(&mut self)?;
        match self.names.len() {
            count if self.taken == count => Ok(value),
            count => Err(Mismatch(format!("it has {}, and the type takes {}", counted(count, "field"), self.taken))),
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.names.is_empty() { visitor.visit_unit() } else { self.deserialize_any(visitor) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        MapAccessDeserializer::new(self).deserialize_any(visitor)
    }

    /// By name. A struct may leave out fields, or have more that serde can fill. Both at once look like a misspelling,
    /// which would make an `Option` silently `None`.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let names = self.names;
        if names == keys {
            return self.deserialize_any(visitor);
        }
        let has_key = |name: &String| keys.contains(&&**name) || keys.iter().any(|key| is_same_name(key, name));
        let has_field = |key: &str| names.iter().any(|it| it == key) || names.iter().any(|it| is_same_name(key, it));
        if let Some(key) = keys.iter().find(|key| !has_field(key)).filter(|_| !names.iter().all(has_key)) {
            return Err(Mismatch(format!("no field is named `{key}`; the names are {}", listed(names))));
        }
        NamedCells { keys, ..self }.deserialize_map(visitor)
    }

    of_the_only! {
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string() deserialize_option()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    serde::forward_to_deserialize_any! { unit_struct seq tuple tuple_struct identifier ignored_any }
}

impl<'de, 'a, I: ExactSizeIterator<Item = CellRef<'a>>> IntoDeserializer<'de, Mismatch> for NamedCells<'a, I> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de, 'a, I: ExactSizeIterator<Item = CellRef<'a>>> de::SeqAccess<'de> for NamedCells<'a, I> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        self.take(|cell| seed.deserialize(cell))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.cells.len())
    }
}

impl<'de, 'a, I: ExactSizeIterator<Item = CellRef<'a>>> de::MapAccess<'de> for NamedCells<'a, I> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mismatch> {
        let Some(name) = self.names.get(self.taken).map(String::as_str) else { return Ok(None) };
        let is_free = |key: &str| !self.keys.contains(&name) && self.names.iter().all(|other| other != key);
        let near = self.keys.iter().copied().find(|key| is_free(key) && is_same_name(key, name));
        seed.deserialize(near.unwrap_or(name).into_deserializer()).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mismatch> {
        self.take(|cell| seed.deserialize(cell))?.ok_or_else(|| Mismatch::custom("a value has no key"))
    }
}

/// The name of a branch, and its fields.
struct BranchAccess<'a, I>(&'a str, NamedCells<'a, I>);

impl<'de, 'a, I: ExactSizeIterator<Item = CellRef<'a>>> de::EnumAccess<'de> for BranchAccess<'a, I> {
    type Error = Mismatch;
    type Variant = NamedCells<'a, I>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant), Mismatch> {
        seed.deserialize(self.0.into_deserializer()).map(|name| (name, self.1))
    }
}

impl<'de, 'a, I: ExactSizeIterator<Item = CellRef<'a>>> de::VariantAccess<'de> for NamedCells<'a, I> {
    type Error = Mismatch;

    fn unit_variant(self) -> Result<(), Mismatch> {
        de::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Mismatch> {
        self.only(|cell| seed.deserialize(cell))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, keys: &'static [&'static str], visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_struct("", keys, visitor)
    }
}
