fn main() -> std::process::ExitCode {
    snapcontext::main().into()
}
