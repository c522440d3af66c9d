//! A disk in memory for tests, which counts its calls and can fail one or damage its contents.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::memory::{Budget, BudgetOptions};
use crate::{Disk, ScratchFile};

#[derive(Debug, Default)]
struct MockState {
    contents: Vec<u8>,
    calls: usize,
    failing_call: Option<usize>,
    delay_per_byte: Duration,
}

impl MockState {
    fn call(&mut self) -> io::Result<()> {
        self.calls += 1;
        if self.failing_call == Some(self.calls - 1) { Err(io::Error::other("injected fault")) } else { Ok(()) }
    }
}

/// A handle to a disk of one file.
#[derive(Clone, Debug, Default)]
pub(crate) struct MockDisk(Arc<Mutex<MockState>>);

impl MockDisk {
    pub fn new() -> MockDisk {
        MockDisk::default()
    }

    /// A disk that fails the call with this number, counted from zero.
    pub fn failing_call(number: usize) -> MockDisk {
        MockDisk(Arc::new(Mutex::new(MockState { failing_call: Some(number), ..MockState::default() })))
    }

    pub fn budget(&self, limit: usize) -> Budget {
        Budget::new(BudgetOptions { limit, disk: Arc::new(self.clone()), spill_everything: false })
    }

    pub fn budget_spilling_everything(&self, limit: usize) -> Budget {
        Budget::new(BudgetOptions { limit, disk: Arc::new(self.clone()), spill_everything: true })
    }

    pub fn calls(&self) -> usize {
        self.0.lock().calls
    }

    pub fn file_length(&self) -> usize {
        self.0.lock().contents.len()
    }

    /// Makes each write take at least so long for each of its bytes.
    pub fn slow_down(&self, delay_per_byte: Duration) {
        self.0.lock().delay_per_byte = delay_per_byte;
    }

    pub fn flip_bit(&self, offset: usize) {
        self.0.lock().contents[offset] ^= 1;
    }
}

impl Disk for MockDisk {
    fn create(&self) -> io::Result<Box<dyn ScratchFile>> {
        self.0.lock().call()?;
        Ok(Box::new(self.clone()))
    }

    fn folder(&self) -> &Path {
        Path::new("mock")
    }
}

impl ScratchFile for MockDisk {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        let mut state = self.0.lock();
        state.call()?;
        bytes.copy_from_slice(&state.contents[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut state = self.0.lock();
        state.call()?;
        std::thread::sleep(state.delay_per_byte * bytes.len() as u32);
        let length = state.contents.len().max(offset as usize + bytes.len());
        state.contents.resize(length, 0);
        state.contents[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}
