use std::process::ExitCode;

fn main() -> ExitCode {
    snapcontext::sandbox::run_if_helper();
    snapcontext::platform::grow_heap_in_strides();
    ExitCode::from(snapcontext::cli::main(std::env::args_os().collect()))
}
