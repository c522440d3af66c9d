//! Finds the messages of a file: by its footer, or in a stream one after another.

use crate::ReadBudget;
use crate::format::abort::Abort;
use crate::format::columnar::arrow::file_range::FileRange;
use crate::format::columnar::arrow::schema;

const MAGIC: &[u8; 6] = b"ARROW1";

/// What comes before the length of a message, since version 0.15.
const CONTINUATION: i32 = -1;

/// Real metadata takes about 100 bytes for a column, and 24 for a batch.
const MOST_METADATA: i32 = 16 << 20;

/// The metadata of a schema, a dictionary or a record batch, and its buffers.
pub struct IpcMessage {
    metadata: Vec<u8>,
    pub body: FileRange,
}

impl IpcMessage {
    pub fn header(&self) -> Result<arrow_ipc::Message<'_>, Abort> {
        arrow_ipc::root_as_message(&self.metadata).map_err(|_| Abort::damaged("a message has bad metadata"))
    }

    /// Takes a message from the front, unless the stream ends there.
    fn take(rest: &mut FileRange) -> Result<Option<Self>, Abort> {
        let mut length = CONTINUATION;
        for _ in 0..2 {
            if length == CONTINUATION && rest.len() > 0 {
                length = i32::from_le_bytes(rest.split_off(4)?.array(0)?);
            }
        }
        if matches!(length, 0 | CONTINUATION) {
            return Ok(None);
        }
        let mut message = IpcMessage { metadata: metadata(rest, 0, length)?, body: rest.after(length as u64)? };
        *rest = message.body.clone();
        message.body = rest.split_off(message.header()?.bodyLength())?;
        Ok(Some(message))
    }
}

fn metadata(file_range: &FileRange, offset: u64, length: i32) -> Result<Vec<u8>, Abort> {
    if length > MOST_METADATA {
        return Err(Abort::damaged(format_args!("its metadata is over {} MiB", MOST_METADATA >> 20)));
    }
    Ok(file_range.part(offset, length)?.into_bytes()?)
}

/// The columns of a file.
pub struct IpcSchema {
    pub table: arrow_schema::Schema,
    /// For each column, the ids of the dictionaries that it and the fields in it use, in preorder.
    pub dictionaries: Vec<Vec<i64>>,
}

impl IpcSchema {
    fn new(bytes: &[u8], root: fn(&[u8]) -> Option<arrow_ipc::Schema<'_>>) -> Result<Self, Abort> {
        fn ids(field: arrow_ipc::Field) -> Vec<i64> {
            let inner = field.children().into_iter().flatten().flat_map(ids);
            field.dictionary().map(|dictionary| dictionary.id()).into_iter().chain(inner).collect()
        }
        let schema = root(bytes).ok_or_else(|| Abort::damaged("it has no schema"))?;
        if !schema.endianness().equals_to_target_endianness() {
            return Err(Abort::damaged("it has the other byte order"));
        }
        let dictionaries = schema.fields().into_iter().flatten().map(ids).collect();
        Ok(Self { table: schema::decode(bytes, root)?, dictionaries })
    }
}

/// The messages after the schema.
pub struct Messages {
    rest: FileRange,
    /// Where each message starts, if a footer says so.
    offsets: Option<std::vec::IntoIter<i64>>,
}

impl Messages {
    pub fn open(mut file: FileRange, allowance: &ReadBudget) -> Result<(Self, IpcSchema), Abort> {
        match file.array::<6>(0).ok() {
            Some(start) if &start == MAGIC => {}
            Some([255, 255, 255, 255, ..] | [_, _, 0, 0, ..]) => {
                let first = IpcMessage::take(&mut file)?;
                let schema = IpcSchema::new(first.as_ref().map_or(&[], |first| &first.metadata), schema::of_message)?;
                return Ok((Self { rest: file, offsets: None }, schema));
            }
            _ => return Err(Abort::invalid("it does not start as Arrow IPC does")),
        }
        let end = file.len().saturating_sub(4 + MAGIC.len() as u64);
        if !file.ends_with(MAGIC)? {
            return Err(Abort::invalid("it does not end as an Arrow file does, so it may have been cut short"));
        }
        let length = i32::from_le_bytes(file.array(end)?);
        // The footer is copied once, and its list of batches is kept.
        allowance.reserve(3 * length.clamp(0, MOST_METADATA) as usize, "its footer", "write it in larger batches")?;
        let bytes = metadata(&file, end.wrapping_sub(length as u64), length)?;
        let footer = arrow_ipc::root_as_footer(&bytes).map_err(|_| Abort::damaged("its footer is bad"))?;
        let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
        let offsets: Vec<i64> = blocks.map(|block| block.offset()).collect();
        let schema = IpcSchema::new(&bytes, |bytes| arrow_ipc::root_as_footer(bytes).ok()?.schema())?;
        Ok((Self { rest: file, offsets: Some(offsets.into_iter()) }, schema))
    }

    pub fn next(&mut self) -> Result<Option<IpcMessage>, Abort> {
        let Some(offsets) = &mut self.offsets else { return IpcMessage::take(&mut self.rest) };
        let at =
            |offset| IpcMessage::take(&mut self.rest.after(offset as u64)?)?.ok_or(Abort::damaged("a batch is gone"));
        offsets.next().map(at).transpose()
    }
}
