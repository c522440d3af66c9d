//! The workloads that take updates, in FlowLog's incremental mode, one binary each.
//!
//! Each is called as `PROGRAM FACTS OUT THREADS`, commits the facts and prints `ready`. Every line of standard input is
//! then one transaction: `+` or `-`, a relation and its columns, separated by tabs. Once that is fully processed, the
//! answer is a line with the number of rows that entered or left the `.output` relation. Nothing is written to `OUT`.
//!
//! FlowLog counts the copies of an input row, so a row may be inserted only when absent and deleted only when present.

/// Rows without their repeats, so that one deletion removes a row. They keep their order, as in batch mode.
pub type Distinct<R> = indexmap::IndexSet<R, rustc_hash::FxBuildHasher>;

/// Declares `main` for the code that FlowLog made from `NAME.dl`, given the relations as that program spells them.
#[macro_export]
macro_rules! main {
    (program: $name:literal, inputs: [$($input:ident),* $(,)?], output: $output:ident $(,)?) => {
        pub mod program {
            include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"));
        }

        pastey::paste! {
            fn main() {
                let mut run = peer_facts::Run::start();
                let mut engine = program::IncrementalEngine::new(run.threads());
                engine.begin();
                $(
                    let rows: $crate::Distinct<_> = run.read(stringify!($input));
                    engine.[<insert_ $input:lower>](rows.into_iter().collect());
                )*
                engine.commit();
                // Standard output is flushed at each line's end, even into a pipe.
                println!("ready");

                for line in std::io::stdin().lines() {
                    let line = line.expect("standard input is text");
                    let mut fields = line.splitn(3, '\t');
                    match (fields.next(), fields.next(), fields.next()) {
                        $(
                            (Some("+"), Some(stringify!($input)), Some(row)) => {
                                engine.[<insert_ $input:lower>](vec![run.parse(row)])
                            }
                            (Some("-"), Some(stringify!($input)), Some(row)) => {
                                engine.[<remove_ $input:lower>](vec![run.parse(row)])
                            }
                        )*
                        _ => panic!("bad update {line:?}"),
                    }
                    println!("{}", engine.commit().$output.len());
                }
                run.finish()
            }
        }
    };
}
