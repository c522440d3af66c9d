//! The types that the writer of a file had, where Parquet stores them as plainer ones.
//!
//! A duration is a bare integer there. Only the Arrow schema in the footer has its unit.

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, Fields, Schema};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::LogicalType;

use crate::format::columnar::arrow::schema::{self, UUID, as_opaque, opaque_type};

/// The schema that is decoded, with a mark on each field that is a UUID, or whose stored value is not its value.
pub(super) fn as_written(metadata: &ArrowReaderMetadata) -> Schema {
    let pairs = metadata.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let value = |key: &str| pairs.clone().find(|pair| pair.key == key)?.value.as_ref();
    let message = value(ARROW_SCHEMA_META_KEY).and_then(|text| STANDARD.decode(text).ok()).unwrap_or_default();
    // A message starts with a marker and its length, unless it is older than version 0.15.
    let message = message.strip_prefix(&[u8::MAX; 4]).and_then(|rest| rest.get(4..)).unwrap_or(&message);
    let written = schema::decode(message, schema::of_message).map_or_else(|_| Fields::empty(), |schema| schema.fields);
    let fields = marked(metadata.schema().fields(), &written);
    let fields = fields.iter().zip(metadata.parquet_schema().root_schema().get_fields()).map(|(field, stored)| {
        match stored.get_basic_info().logical_type_ref() {
            Some(LogicalType::Uuid) => as_uuid(field),
            _ => Field::clone(field),
        }
    });
    let about = value("pandas").map(|about| ("pandas".to_owned(), about.clone()));
    Schema::new(fields.collect::<Fields>()).with_metadata(std::collections::HashMap::from_iter(about))
}

fn as_uuid(field: &Field) -> Field {
    field.clone().with_metadata([(EXTENSION_TYPE_NAME_KEY.to_owned(), UUID.to_owned())])
}

fn marked(stored: &Fields, written: &Fields) -> Fields {
    let mark = |(at, field): (usize, &std::sync::Arc<Field>)| {
        let field = Field::clone(field);
        let Some(written) = written.get(at).filter(|it| it.name() == field.name()) else { return field };
        let kind = match written.data_type() {
            DataType::Dictionary(_, values) => values,
            kind => kind,
        };
        match (field.data_type(), kind, opaque_type(written)) {
            (.., Some(name)) => as_opaque(&field, name),
            (DataType::Struct(inner), DataType::Struct(written), _) => {
                let inner = marked(inner, written);
                field.with_data_type(DataType::Struct(inner))
            }
            (stored, ..) if stored.is_integer() && kind.is_temporal() => as_opaque(&field, &kind.to_string()),
            _ if written.extension_type_name() == Some(UUID) => as_uuid(&field),
            _ => field,
        }
    };
    stored.iter().enumerate().map(mark).collect()
}
