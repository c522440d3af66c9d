//! The workloads in FlowLog, one binary each. The build script turns their rules into Rust.

/// Declares the module `program`, with the code that FlowLog made from `NAME.dl`.
#[macro_export]
macro_rules! program {
    ($name:literal) => {
        pub mod program {
            include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"));
        }
    };
}
