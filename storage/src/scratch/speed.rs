//! How long writes take. They are quick while the page cache takes them, and as slow as the disk once that is full.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

/// The speed is judged after each stretch of this length, since the kernel holds a writer up only now and then.
const STRETCH: usize = 64 << 20;

/// LZ4 takes about 2 ns for a byte, there and back, and saves two fifths of the bytes of URLs.
const SLOW_NANOSECONDS_PER_BYTE: u128 = 5;

#[derive(Default)]
pub(super) struct WriteSpeed {
    /// The bytes and the time of the present stretch.
    stretch: Mutex<(usize, Duration)>,
    is_slow: AtomicBool,
}

impl WriteSpeed {
    pub fn note(&self, bytes: usize, time: Duration) {
        let mut stretch = self.stretch.lock();
        *stretch = (stretch.0 + bytes, stretch.1 + time);
        if stretch.0 >= STRETCH {
            let (bytes, time) = std::mem::take(&mut *stretch);
            self.is_slow.store(time.as_nanos() > SLOW_NANOSECONDS_PER_BYTE * bytes as u128, Relaxed);
        }
    }

    /// Whether the last whole stretch was slower than compressing it would have been.
    pub fn is_slow(&self) -> bool {
        self.is_slow.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_whole_stretch_counts() {
        let speed = WriteSpeed::default();
        let after = |mebibytes: usize, millis: u64| {
            speed.note(mebibytes << 20, Duration::from_millis(millis));
            speed.is_slow()
        };
        assert_eq!([after(1, 900), after(63, 10), after(32, 10), after(32, 10)], [false, true, true, false]);
    }
}
