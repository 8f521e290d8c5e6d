fn main() -> std::process::ExitCode {
    singletonjob::cli::main()
}
