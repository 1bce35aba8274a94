use std::process::ExitCode;

use clap::Parser;

/// A call takes hundreds of small allocations, on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match twokey::cli::Cli::parse().run() {
        Ok(code) => code.into(),
        Err(error) => {
            eprintln!("twokey: {error:#}");
            ExitCode::FAILURE
        }
    }
}
