//! Writes the rows of each call as one record batch, with no compression, so that a reader can map the file.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_ipc::writer::{FileWriter, StreamWriter};
use parking_lot::Mutex;

use crate::columnar::write::{Encoder, Out};
use crate::{Batches, Container, Layout};

/// The place of a batch is held in a vector that may be half empty, and twice more while the footer is written.
const BATCH_BYTES: usize = 4 * size_of::<arrow_ipc::Block>();

enum Form {
    File(FileWriter<Vec<u8>>),
    Stream(StreamWriter<Vec<u8>>),
}

impl Form {
    fn drain(&mut self, out: Out) {
        out(&std::mem::take(match self {
            Form::File(file) => file.get_mut(),
            Form::Stream(stream) => stream.get_mut(),
        }));
    }
}

pub struct Writer {
    maker: Batches,
    form: Mutex<Form>,
    batches: AtomicUsize,
}

impl Writer {
    pub fn new(layout: &Layout, container: Container) -> io::Result<Self> {
        let maker = Batches::new(layout);
        let form = match container {
            Container::ArrowStream => StreamWriter::try_new(Vec::new(), &maker.schema).map(Form::Stream),
            _ => FileWriter::try_new(Vec::new(), &maker.schema).map(Form::File),
        };
        Ok(Self { maker, form: Mutex::new(form.map_err(io::Error::other)?), batches: AtomicUsize::new(0) })
    }
}

impl Encoder for Writer {
    fn write(&self, cells: &[u8], out: Out) -> io::Result<()> {
        let batch = self.maker.of_flat(cells)?;
        self.batches.fetch_add(1, Ordering::Relaxed);
        let mut form = self.form.lock();
        let written = match &mut *form {
            Form::File(file) => file.write(&batch),
            Form::Stream(stream) => stream.write(&batch),
        };
        written.map(|()| form.drain(out)).map_err(io::Error::other)
    }

    fn finish(self: Box<Self>, out: Out) -> io::Result<()> {
        let mut form = self.form.into_inner();
        let written = match &mut form {
            Form::File(file) => file.finish(),
            Form::Stream(stream) => stream.finish(),
        };
        written.map(|()| form.drain(out)).map_err(io::Error::other)
    }

    fn bytes(&self) -> usize {
        self.batches.load(Ordering::Relaxed) * BATCH_BYTES
    }
}
