use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match twokey::cli::Cli::parse().run() {
        Ok(code) => code.into(),
        Err(error) => {
            eprintln!("twokey: {error:#}");
            ExitCode::FAILURE
        }
    }
}
