//! Anything that can be serialised, before it is known which column it is for.

use std::borrow::Cow;

use serde::ser::{self, Error, Serialize};

use super::Mismatch;

pub(super) type Name = Cow<'static, str>;

/// A value of the embedding program.
#[derive(Clone, Debug)]
pub enum Value {
    /// `None`, or `()`.
    Null,
    /// A `bool`.
    Truth(bool),
    /// An integer of any width.
    Integer(i128),
    /// A float.
    Float(f64),
    /// A string, or bytes.
    Text(Vec<u8>),
    /// The digits in a newtype that is named `Decimal`. A symbol keeps the zeros that end its fraction, and a number
    /// does without.
    Decimal(Vec<u8>),
    /// A tuple or a sequence.
    List(Vec<Value>),
    /// A struct or a map: its names, and their values.
    Named(Vec<Name>, Vec<Value>),
    /// A variant of an enum, with a list or a struct of its fields.
    Variant(&'static str, Box<Value>),
}

impl Value {
    /// Serialises a value.
    #[inline]
    pub fn of(value: &(impl Serialize + ?Sized)) -> Result<Self, Mismatch> {
        value.serialize(ValueSerializer(0))
    }
}

/// Makes a [`Value`] at some depth.
struct ValueSerializer(usize);

struct Compound {
    depth: usize,
    variant: Option<&'static str>,
    names: Option<Vec<Name>>,
    values: Vec<Value>,
}

impl ValueSerializer {
    #[inline]
    fn open(self, length: usize, variant: Option<&'static str>, is_named: bool) -> Result<Compound, Mismatch> {
        let names = is_named.then(|| Vec::with_capacity(length));
        Ok(Compound { depth: Mismatch::deeper(self.0)?, variant, names, values: Vec::with_capacity(length) })
    }
}

impl Compound {
    #[inline]
    fn add(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), Mismatch> {
        value.serialize(ValueSerializer(self.depth)).map(|value| self.values.push(value))
    }

    #[inline]
    fn close(self) -> Result<Value, Mismatch> {
        let fields = match self.names {
            Some(names) if names.len() != self.values.len() => return Err(Mismatch::custom("a key has no value")),
            Some(names) => Value::Named(names, self.values),
            None => Value::List(self.values),
        };
        Ok(if let Some(variant) = self.variant { Value::Variant(variant, Box::new(fields)) } else { fields })
    }
}

macro_rules! scalars {
    ($($variant:ident: $($method:ident($type:ty))*;)*) => {$($(
        #[inline]
        fn $method(self, value: $type) -> Result<Value, Mismatch> {
            Ok(Value::$variant(value.into()))
        }
    )*)*};
}

impl ser::Serializer for ValueSerializer {
    type Ok = Value;
    type Error = Mismatch;
    type SerializeSeq = Compound;
    type SerializeTuple = Compound;
    type SerializeTupleStruct = Compound;
    type SerializeTupleVariant = Compound;
    type SerializeMap = Compound;
    type SerializeStruct = Compound;
    type SerializeStructVariant = Compound;

    scalars! {
        Truth: serialize_bool(bool);
        Integer: serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128);
        Integer: serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64);
        Float: serialize_f32(f32) serialize_f64(f64);
        Text: serialize_str(&str) serialize_bytes(&[u8]);
    }

    fn serialize_u128(self, value: u128) -> Result<Value, Mismatch> {
        Ok(value.try_into().map_or_else(|_| Value::Text(value.to_string().into()), Value::Integer))
    }

    fn serialize_char(self, value: char) -> Result<Value, Mismatch> {
        Ok(Value::Text(value.to_string().into()))
    }

    fn serialize_none(self) -> Result<Value, Mismatch> {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value, Mismatch> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<Value, Mismatch> {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _: &str) -> Result<Value, Mismatch> {
        Ok(Value::Null)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &'static str) -> Result<Value, Mismatch> {
        self.open(0, Some(variant), false)?.close()
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Result<Value, Mismatch> {
        Ok(match value.serialize(self)? {
            Value::Text(digits) if name == "Decimal" => Value::Decimal(digits),
            other => other,
        })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Value, Mismatch> {
        let mut fields = self.open(1, Some(variant), false)?;
        fields.add(value).and_then(|()| fields.close())
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<Compound, Mismatch> {
        self.open(length.unwrap_or(0), None, false)
    }

    #[inline]
    fn serialize_tuple(self, length: usize) -> Result<Compound, Mismatch> {
        self.open(length, None, false)
    }

    fn serialize_tuple_struct(self, _: &str, length: usize) -> Result<Compound, Mismatch> {
        self.open(length, None, false)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, name: &'static str, length: usize) -> Result<Compound, Mismatch> {
        self.open(length, Some(name), false)
    }

    fn serialize_map(self, length: Option<usize>) -> Result<Compound, Mismatch> {
        self.open(length.unwrap_or(0), None, true)
    }

    fn serialize_struct(self, _: &str, length: usize) -> Result<Compound, Mismatch> {
        self.open(length, None, true)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        name: &'static str,
        length: usize,
    ) -> Result<Compound, Mismatch> {
        self.open(length, Some(name), true)
    }
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($name:ident)?))*) => {$(
        impl ser::$trait for Compound {
            type Ok = Value;
            type Error = Mismatch;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<(), Mismatch> {
                $(self.names.get_or_insert_default().push($name.into());)?
                self.add(value)
            }

            #[inline]
            fn end(self) -> Result<Value, Mismatch> {
                self.close()
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element()
    SerializeTuple::serialize_element()
    SerializeTupleStruct::serialize_field()
    SerializeTupleVariant::serialize_field()
    SerializeStruct::serialize_field(name)
    SerializeStructVariant::serialize_field(name)
}

impl ser::SerializeMap for Compound {
    type Ok = Value;
    type Error = Mismatch;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Mismatch> {
        let Value::Text(name) = Value::of(key)? else { return Err(Mismatch::custom("a key is not a string")) };
        self.names.get_or_insert_default().push(String::from_utf8_lossy(&name).into_owned().into());
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Mismatch> {
        self.add(value)
    }

    fn end(self) -> Result<Value, Mismatch> {
        self.close()
    }
}
