//! Compiles the workloads. FlowLog reads Draupnir's own programs, but for those that `programs/` restates.

use std::path::Path;

const PROGRAMS: [&str; 11] = [
    "../../programs/alias.dl",
    "../../programs/closure.dl",
    "../../programs/crawl.dl",
    "../../programs/generation.dl",
    "../../programs/ontology.dl",
    "../../programs/pointsto.dl",
    "../../programs/reach.dl",
    "../../programs/triangles.dl",
    "../../programs/valueflow.dl",
    "programs/components.dl",
    "programs/shortest.dl",
];

fn main() {
    let includes: [&Path; 0] = [];
    for program in PROGRAMS {
        if let Err(error) = flowlog_build::Builder::default().string_intern(true).compile(&[program], &includes) {
            panic!("{program}: {error}");
        }
    }
}
