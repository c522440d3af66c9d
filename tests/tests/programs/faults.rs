//! A small job that spills, on a disk that fails or damages each of its calls in turn.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, io};

use draupnir::testing::{Tuning, tune};
use draupnir::{Error, ErrorKind, Options, Program};
use draupnir_storage::{Disk, ScratchFile};
use parking_lot::Mutex;

/// Loading, symbols, slices, rounds, an index, a fold, negation and a sorted output.
const PROGRAM: &str = r#"
.decl edge, path, far(from: symbol, to: symbol)
.decl hops(node: symbol, n: number)
.input edge
.output far, hops
path(x, y) :- edge(x, y).
path(x, z) :- path(x, y), edge(y, z).
far(y, cat(x, "!")) :- path(x, y), !edge(x, y).
hops("n0", 0).
hops(y, min(n + 1)) :- hops(x, n), edge(x, y).
"#;

const OUTPUTS: [&str; 2] = ["far.csv", "hops.csv"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// The call fails, and so do all later ones.
    Full,
    /// The call alone fails.
    Refused,
    /// The call flips a bit of what it moves.
    Damaged,
}

/// A disk of one file, in memory.
#[derive(Clone, Debug)]
struct FaultyDisk {
    fault: Fault,
    faulty_call: usize,
    calls: Arc<AtomicUsize>,
    failed_writes: Arc<AtomicUsize>,
    contents: Arc<Mutex<Vec<u8>>>,
}

impl FaultyDisk {
    /// Counts a call, and gives the bit that it flips.
    fn call(&self) -> io::Result<u8> {
        let call = self.calls.fetch_add(1, Relaxed);
        match self.fault {
            Fault::Full if call >= self.faulty_call => Err(io::ErrorKind::StorageFull.into()),
            Fault::Refused if call == self.faulty_call => Err(io::Error::other("refused")),
            _ => Ok(u8::from(call == self.faulty_call)),
        }
    }
}

impl Disk for FaultyDisk {
    fn create(&self) -> io::Result<Box<dyn ScratchFile>> {
        self.call().map(|_| Box::new(self.clone()) as _)
    }

    fn folder(&self) -> &Path {
        Path::new("faulty")
    }
}

impl ScratchFile for FaultyDisk {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        bytes.copy_from_slice(&self.contents.lock()[offset as usize..][..bytes.len()]);
        self.call().map(|flip| bytes[0] ^= flip)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let flip = self.call().inspect_err(|_| _ = self.failed_writes.fetch_add(1, Relaxed))?;
        let (mut contents, start) = (self.contents.lock(), offset as usize);
        let len = contents.len().max(start + bytes.len());
        contents.resize(len, 0);
        contents[start..][..bytes.len()].copy_from_slice(bytes);
        contents[start] ^= flip;
        Ok(())
    }
}

/// Runs the job over older outputs, and gives its outcome, the outputs afterwards, and the calls that it made.
fn run(program: &Program, folder: &Path, fault: Fault, faulty_call: usize) -> (Result<(), Error>, [String; 2], usize) {
    OUTPUTS.iter().for_each(|name| fs::write(folder.join(name), "older").expect("room"));
    let disk = FaultyDisk {
        fault,
        faulty_call,
        calls: Arc::default(),
        failed_writes: Arc::default(),
        contents: Arc::default(),
    };
    let calls = disk.calls.clone();
    let failed_writes = disk.failed_writes.clone();
    let tuning = Tuning { spill_everything: true, miniature: true, disk: Some(Arc::new(disk)), ..Tuning::default() };
    let options = Options::new().threads(1 + faulty_call % 2).memory(64 << 20).sorted(true);
    let outcome = program.run(&tune(options.fact_dir(folder).output_dir(folder), tuning)).map(drop);
    assert!(outcome.is_err() || failed_writes.load(Relaxed) == 0, "call {faulty_call}");
    assert_eq!(fs::read_dir(folder).expect("a folder").count(), 1 + OUTPUTS.len());
    (outcome, OUTPUTS.map(|name| fs::read_to_string(folder.join(name)).expect("an output")), calls.load(Relaxed))
}

fn fail_each_call(fault: Fault, kind: ErrorKind) {
    let (program, folder) = (Program::parse("job.dl", PROGRAM).expect("a program"), tempfile::tempdir().expect("room"));
    let edges: String = (0..9).map(|node| format!("n{node}\tn{}\n", (node + 1) % 8)).collect();
    fs::write(folder.path().join("edge.facts"), edges).expect("room");
    let (outcome, right, calls) = run(&program, folder.path(), fault, usize::MAX);
    assert!(outcome.is_ok() && right[0].lines().count() == 63 && right[1].ends_with("n7\t7\n"), "{right:?}");
    let mut failures = 0;
    for call in 0..calls {
        match run(&program, folder.path(), fault, call) {
            // What was damaged may never be read, a read may serve only to free space, and threads may make fewer calls.
            (Ok(()), outputs, _) => assert_eq!(outputs, right),
            (Err(error), outputs, _) => {
                assert!(error.kind() == kind && error.to_string().contains("faulty"), "call {call}: {error:?}");
                assert_eq!(outputs, ["older"; 2]);
                failures += 1;
            }
        }
    }
    assert!(calls > 100 && failures > calls / 2, "{failures} of {calls}");
}

#[test]
fn a_disk_that_fills_at_any_point_is_an_error() {
    fail_each_call(Fault::Full, ErrorKind::Io);
}

#[test]
fn any_call_that_fails_is_an_error_or_harmless() {
    fail_each_call(Fault::Refused, ErrorKind::Io);
}

#[test]
fn damage_to_any_block_is_an_error_or_harmless() {
    fail_each_call(Fault::Damaged, ErrorKind::Damaged);
}
