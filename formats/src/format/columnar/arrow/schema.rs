//! What the schema of a table says beyond the types that its values are stored as.

use arrow_ipc::convert::try_fb_to_schema;
use arrow_schema::{Field, Fields, Schema};

use crate::format::abort::Abort;
use crate::names::is_unnamed_index;

/// The key in a field's metadata for the name of a type that no column takes, whatever it is stored as.
const OPAQUE: &str = "draupnir:opaque";

pub const UUID: &str = "arrow.uuid";

pub fn names_of(fields: &Fields) -> Vec<String> {
    fields.iter().map(|field| field.name().clone()).collect()
}

/// The name of a field's type, if what is stored is not the value. A period of pandas is stored as its ordinal.
pub fn opaque_type(field: &Field) -> Option<&str> {
    let is_ordinal = field.data_type().is_integer() || field.data_type().is_null();
    let extension = field.extension_type_name().filter(|&name| is_ordinal && name != "arrow.bool8");
    extension.or(field.metadata().get(OPAQUE).map(String::as_str))
}

pub fn as_opaque(field: &Field, name: &str) -> Field {
    field.clone().with_metadata([(OPAQUE.to_owned(), name.to_owned())])
}

/// Whether pandas has put a named index after the other fields, which are then not in the order of its frame.
pub fn has_moved_index(schema: &Schema) -> bool {
    let about = schema.metadata().get("pandas").and_then(|text| serde_json::from_str::<serde_json::Value>(text).ok());
    let index = about.as_ref().and_then(|about| about["index_columns"].as_array()).into_iter().flatten();
    index.filter_map(|name| name.as_str()).any(|name| !is_unnamed_index(name))
}

/// The schema that `root` finds in some bytes of Arrow's IPC format.
///
/// Polars has integers of 128 bits, for which Arrow's library refuses the whole schema. They are passed off as narrower
/// ones, which have as many buffers, in fields that no column takes.
pub fn decode(bytes: &[u8], root: fn(&[u8]) -> Option<arrow_ipc::Schema<'_>>) -> Result<Schema, Abort> {
    /// Appends the offset of the width of each such type.
    fn wide_integers(field: arrow_ipc::Field, offsets: &mut Vec<usize>) {
        let table = field.type_as_int().filter(|int| int.bitWidth() == 128).map(|int| int._tab);
        offsets.extend(table.map(|it| it.loc() + usize::from(it.vtable().get(arrow_ipc::Int::VT_BITWIDTH))));
        field.children().into_iter().flatten().for_each(|child| wide_integers(child, offsets));
    }
    let missing = || Abort::damaged("it has no schema");
    let mut narrowed = bytes.to_vec();
    let mut is_wide = Vec::new();
    for field in root(bytes).ok_or_else(missing)?.fields().into_iter().flatten() {
        let mut offsets = Vec::new();
        wide_integers(field, &mut offsets);
        offsets.iter().for_each(|&offset| narrowed[offset] = 64);
        is_wide.push(!offsets.is_empty());
    }
    let schema = try_fb_to_schema(root(&narrowed).ok_or_else(missing)?).map_err(Abort::damaged)?;
    let fields = schema.fields.iter().zip(is_wide);
    let fields = fields.map(|(field, is_wide)| if is_wide { as_opaque(field, "Int128").into() } else { field.clone() });
    Ok(Schema { fields: fields.collect(), metadata: schema.metadata })
}

/// The schema of a message, for [`decode`].
pub fn of_message(bytes: &[u8]) -> Option<arrow_ipc::Schema<'_>> {
    arrow_ipc::root_as_message(bytes).ok()?.header_as_schema()
}
