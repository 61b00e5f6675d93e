fn main() -> std::process::ExitCode {
    gantry::cli::main(std::env::args_os().collect()).into()
}
