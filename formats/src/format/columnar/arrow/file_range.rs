//! A range of a file, read by position, so that threads share one descriptor.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// A range of a file. Reading takes bytes from its front.
#[derive(Clone)]
pub struct FileRange {
    file: Arc<File>,
    start: u64,
    end: u64,
}

impl FileRange {
    pub fn whole(file: File) -> io::Result<Self> {
        Ok(Self { end: file.metadata()?.len(), file: Arc::new(file), start: 0 })
    }

    pub fn len(&self) -> u64 {
        self.end - self.start
    }

    /// Some of its bytes, by numbers that came from the file.
    pub fn part(&self, offset: impl TryInto<u64>, length: impl TryInto<u64>) -> io::Result<Self> {
        let range = offset.try_into().ok().zip(length.try_into().ok());
        let range = range.filter(|&(offset, length)| offset <= self.len() && length <= self.len() - offset);
        let (offset, length) = range.ok_or(io::Error::new(ErrorKind::UnexpectedEof, "a part lies beyond its end"))?;
        Ok(Self { file: self.file.clone(), start: self.start + offset, end: self.start + offset + length })
    }

    /// Takes some bytes from the front.
    pub fn split_off(&mut self, length: impl TryInto<u64>) -> io::Result<Self> {
        self.part(0, length).inspect(|front| self.start = front.end)
    }

    /// What is left after some bytes.
    pub fn after(&self, offset: u64) -> io::Result<Self> {
        self.part(offset, self.len().saturating_sub(offset))
    }

    pub fn array<const N: usize>(&self, offset: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.part(offset, N)?.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Whether it ends with some bytes.
    pub fn ends_with<const N: usize>(&self, bytes: &[u8; N]) -> io::Result<bool> {
        self.len().checked_sub(N as u64).map_or(Ok(false), |offset| Ok(&self.array(offset)? == bytes))
    }

    pub fn into_bytes(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.len() as usize];
        self.read_exact(&mut bytes).map(|()| bytes)
    }
}

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len().min(buffer.len() as u64) as usize;
        self.file.read_at(&mut buffer[..wanted], self.start).inspect(|&count| self.start += count as u64)
    }
}
