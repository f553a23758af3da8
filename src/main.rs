use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(snapcontext::cli::main(std::env::args_os().collect()))
}
