//! The `draupnir` command.

fn main() -> std::process::ExitCode {
    draupnir_cli::main().into()
}
