//! With the feature `stateful`, builds the C++ shim as a shared library for each word size.
//!
//! The crate holds those libraries as bytes and does not link them, so only a run that needs one loads the C++ runtime.

fn main() {
    println!("cargo::rerun-if-changed=shim");
    println!("cargo::rerun-if-changed=include");
    #[cfg(feature = "stateful")]
    for bits in [32, 64] {
        const ADVICE: &str = "the feature `stateful` needs a C++ compiler";
        let folder = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo names the folder"));
        let mut build = cc::Build::new();
        build.cpp(true).std("c++17").opt_level(2).debug(false).pic(true).include("include");
        let mut command = build.try_get_compiler().expect(ADVICE).to_command();
        command.args([
            "-shared",
            "-s",
            "-fvisibility=hidden",
            &format!("-DRAM_DOMAIN_SIZE={bits}"),
            "shim/shim.cpp",
            "-o",
        ]);
        assert!(command.arg(folder.join(format!("shim{bits}"))).status().expect(ADVICE).success(), "{ADVICE}");
    }
}
