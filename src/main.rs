use std::process::ExitCode;

fn main() -> ExitCode {
    snapcontext::sandbox::run_if_helper();
    ExitCode::from(snapcontext::cli::main(std::env::args_os().collect()))
}
