fn main() -> std::process::ExitCode {
    emocause::cli::main()
}
