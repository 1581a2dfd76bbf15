//! The `spinetail` program.

fn main() -> std::process::ExitCode {
    spinetail::main()
}
