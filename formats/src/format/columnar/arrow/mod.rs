//! What the columnar formats share: Arrow's arrays and schemas, to and from rows, and reading a file by position.

mod arrays;
mod feed;
pub mod file_range;
pub mod load;
pub mod schema;
mod texts;

pub use arrays::RecordBatchBuilder;
pub use feed::BatchFeed;
