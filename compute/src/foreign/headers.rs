//! The C++ headers that a library of `stateful` functors includes.

macro_rules! headers {
    ($($path:literal),*) => {
        [$(($path, include_str!(concat!("../../include/", $path)))),*]
    };
}

/// The C++ headers for `stateful` functors, each with the path by which a library includes it.
pub const FUNCTOR_HEADERS: &[(&str, &str)] = &headers![
    "souffle/RamTypes.h",
    "souffle/RecordTable.h",
    "souffle/SouffleFunctor.h",
    "souffle/SouffleInterface.h",
    "souffle/SymbolTable.h",
    "souffle/utility/MiscUtil.h"
];
