//! The `draupnir` command.

fn main() {}
