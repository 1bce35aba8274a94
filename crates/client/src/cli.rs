//! The commands that `twokey` and `twokey-agent` share.

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::{
    adapter::WorkspaceOption,
    doctor,
    exec::{self, ExecOptions},
    hook::{self, HookOptions, Host, install},
    login::{self, LoginOptions},
    mcp::{self, McpOptions},
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum AgentCommand {
    /// Get this machine a key for your personal agent, by confirming a code in the console
    Login(LoginOptions),
    /// Revoke this machine's key, and forget it
    Logout,
    /// Run a command once it is approved. Log in first, or set TWOKEY_URL and TWOKEY_KEY
    #[command(after_help = exec::EXIT_CODES)]
    Exec(ExecOptions),
    /// Guard a coding agent's tools
    #[command(subcommand)]
    Hook(HookCommand),
    /// Guard an MCP server's tools, by standing in for it. Log in first, or set TWOKEY_URL and TWOKEY_KEY
    Mcp(McpOptions),
    /// Check the URL, the key, the agent and installed hooks, and say what to fix
    Doctor,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum HookCommand {
    /// Add the hook to a coding agent's settings, with the key in TWOKEY_KEY or else the login's
    Install {
        #[command(flatten)]
        location: HookLocation,
        #[command(flatten)]
        workspace: WorkspaceOption,
    },
    /// Take the hook out again
    Uninstall(HookLocation),
    /// Answer Claude Code, which writes to standard input
    ClaudeCode(HookOptions),
    /// Answer Codex, which writes to standard input
    Codex(HookOptions),
    /// Answer Gemini CLI, which writes to standard input
    Gemini(HookOptions),
}

#[derive(Args)]
pub struct HookLocation {
    host: Host,
    /// In this folder's settings, instead of the user's
    #[arg(long)]
    project: bool,
}

impl AgentCommand {
    /// Returns the exit code. It starts a runtime of its own, so call it outside any.
    pub fn run(self) -> Result<u8> {
        match self {
            Self::Login(options) => block_on(login::login(options)),
            Self::Logout => block_on(login::logout()),
            Self::Exec(options) => block_on(exec::run(options)),
            Self::Hook(command) => {
                command.run()?;
                Ok(0)
            }
            Self::Mcp(options) => block_on(mcp::run(options)),
            Self::Doctor => block_on(doctor::run()),
        }
    }
}

fn block_on(command: impl Future<Output = Result<u8>>) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let code = runtime.block_on(command);
    // A read of standard input cannot be cancelled, and would keep the process alive.
    runtime.shutdown_background();
    code
}

impl HookCommand {
    fn run(self) -> Result<()> {
        match self {
            Self::Install { location, workspace } => {
                install::install(location.host, location.project, workspace.open()?.as_ref())
            }
            Self::Uninstall(location) => install::uninstall(location.host, location.project),
            Self::ClaudeCode(options) => hook::run(Host::ClaudeCode, options),
            Self::Codex(options) => hook::run(Host::Codex, options),
            Self::Gemini(options) => hook::run(Host::Gemini, options),
        }
    }
}
