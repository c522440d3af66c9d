//! Parquet: row groups, in which each column is a chain of compressed pages, and a footer that lists them.

mod pages;
mod pieces;
mod read;
mod snappy;
mod types;
mod write;

pub(super) use read::open;
pub(super) use write::create;
