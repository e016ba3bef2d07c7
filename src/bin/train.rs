fn main() -> std::process::ExitCode {
    emocause::cli::train::main()
}
