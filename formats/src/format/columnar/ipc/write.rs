//! Writes the rows of each call as one record batch, with no compression, so that a reader can map the file.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use parking_lot::Mutex;

use crate::format::columnar::codec::{FileEncoder, Out};
use crate::{Container, Layout, RecordBatchBuilder};

/// The place of a batch is held in a vector that may be half empty, and twice more while the footer is written.
const BATCH_BYTES: usize = 4 * size_of::<arrow_ipc::Block>();

enum IpcWriter {
    File(FileWriter<Vec<u8>>),
    Stream(StreamWriter<Vec<u8>>),
}

struct IpcEncoder {
    arrays: RecordBatchBuilder,
    writer: Mutex<IpcWriter>,
    batches: AtomicUsize,
}

pub fn create(layout: &Layout, container: Container) -> io::Result<Box<dyn FileEncoder>> {
    let arrays = RecordBatchBuilder::new(layout);
    let writer = match container {
        Container::ArrowStream => StreamWriter::try_new(Vec::new(), &arrays.schema).map(IpcWriter::Stream),
        _ => FileWriter::try_new(Vec::new(), &arrays.schema).map(IpcWriter::File),
    };
    Ok(Box::new(IpcEncoder { arrays, writer: Mutex::new(writer.map_err(io::Error::other)?), batches: 0.into() }))
}

impl IpcEncoder {
    /// Gives `out` a batch, or with none the end of the file.
    fn encode(&self, batch: Option<&RecordBatch>, out: Out) -> io::Result<()> {
        let mut writer = self.writer.lock();
        let (written, bytes) = match (&mut *writer, batch) {
            (IpcWriter::File(file), Some(batch)) => (file.write(batch), file.get_mut()),
            (IpcWriter::File(file), None) => (file.finish(), file.get_mut()),
            (IpcWriter::Stream(stream), Some(batch)) => (stream.write(batch), stream.get_mut()),
            (IpcWriter::Stream(stream), None) => (stream.finish(), stream.get_mut()),
        };
        written.map(|()| out(&std::mem::take(bytes))).map_err(io::Error::other)
    }
}

impl FileEncoder for IpcEncoder {
    fn write(&self, cells: &[u8], out: Out) -> io::Result<()> {
        self.batches.fetch_add(1, Ordering::Relaxed);
        self.encode(Some(&self.arrays.of_flat(cells)?), out)
    }

    fn finish(self: Box<Self>, out: Out) -> io::Result<()> {
        self.encode(None, out)
    }

    fn bytes(&self) -> usize {
        self.batches.load(Ordering::Relaxed) * BATCH_BYTES
    }
}
