//! A hook's whole run, from start to exit, for a call that policy allows.

#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a benchmark fails by panicking"
)]

#[expect(dead_code, reason = "most of it serves the tests")]
#[path = "../tests/integration/harness/mod.rs"]
mod harness;

use std::{
    fs::{self, File},
    process::Stdio,
    time::{Duration, Instant},
};

use harness::*;
use serde_json::json;

const ROUNDS: usize = 501;

#[tokio::main]
async fn main() {
    let server = Process::start(|command| command.env("TWOKEY_ADMIN_PASSWORD", PASSWORD));
    let site = Site::at(server.anonymous.clone()).await;
    let enlistment =
        json!({"agent": definition(json!({})), "preset": "coding_agent", "tools": ["*"]});
    let key = site.admin.ok("/api/console/enlist", enlistment).await["key"].clone();
    let (home, input) = (server.home(), server.home().join("input"));
    fs::create_dir(home.join("project")).unwrap();

    let median = |arguments: &[&str]| -> Duration {
        let run = |_| {
            let mut command = Process::command(home);
            command
                .args(arguments)
                .env("TWOKEY_URL", &site.admin.origin)
                .env("TWOKEY_KEY", text(&key));
            command.stdin(File::open(&input).unwrap()).stdout(Stdio::null());
            let started = Instant::now();
            assert!(command.status().unwrap().success());
            started.elapsed()
        };
        let mut times: Vec<_> = (0..ROUNDS).map(run).collect();
        times.sort();
        times[ROUNDS / 2]
    };
    println!("Medians of {ROUNDS} runs, with the coding-agent preset and SQLite on loopback.");
    for (tool, tool_input) in [
        ("Read", json!({"file_path": "README.md"})),
        ("Bash", json!({"command": "git diff --stat"})),
    ] {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": tool, "prompt_id": "1", "cwd": home.join("project"),
            "tool_name": tool, "tool_input": tool_input, "tool_use_id": "1",
        });
        fs::write(&input, event.to_string()).unwrap();
        let (baseline, hook) =
            (median(&["--version"]), median(&["hook", "claude-code", "--timeout", "5"]));
        println!(
            "{tool}: {hook:.2?}, {:.1} × `twokey --version` ({baseline:.2?})",
            hook.div_duration_f64(baseline)
        );
    }
}
