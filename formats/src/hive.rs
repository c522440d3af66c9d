//! The values that the folders of a partitioned data set hold in their names, as `sales/year=2024/part-0.parquet` does.

use std::path::Path;

use percent_encoding::percent_decode;

/// What Hive, Spark and Arrow write for a null.
const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// The key and the value of each folder of a file that has them. A null has no value. Of two with one key, the inner counts.
pub fn partition_keys(file: &Path) -> Vec<(String, Option<Vec<u8>>)> {
    let mut keys: Vec<(String, Option<Vec<u8>>)> = Vec::new();
    for folder in file.parent().into_iter().flatten() {
        let folder = folder.as_encoded_bytes();
        let Some(at) = folder.iter().position(|&byte| byte == b'=').filter(|&at| at > 0) else { continue };
        let key = percent_decode(&folder[..at]).decode_utf8_lossy().into_owned();
        let value = Some(&folder[at + 1..]).filter(|&value| value != NULL);
        keys.retain(|(outer, _)| *outer != key);
        keys.push((key, value.map(|value| percent_decode(value).collect())));
    }
    keys
}
