use std::process::ExitCode;

use clap::Parser;
use twokey_client::AgentCommand;

/// Twokey's commands for an agent's machine, without the server.
#[derive(Parser)]
#[command(name = "twokey-agent", version)]
struct Cli {
    #[command(subcommand)]
    command: AgentCommand,
}

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(code) => code.into(),
        Err(error) => {
            eprintln!("twokey: {error:#}");
            ExitCode::FAILURE
        }
    }
}
