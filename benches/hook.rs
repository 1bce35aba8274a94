//! A hook's whole run, from start to exit, for calls that are free, in a small and a large repository.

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
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use harness::*;
use serde_json::json;

const ROUNDS: usize = 201;
const SIZES: [usize; 2] = [100, 100_000];
const FILES_PER_FOLDER: usize = 50;

fn repository(root: &Path, files: usize) {
    for number in 0..files {
        let folder = number / FILES_PER_FOLDER;
        let folder = root.join(format!("src/{}/{folder}", folder / FILES_PER_FOLDER));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{number}.py")), format!("number = {number}\n")).unwrap();
    }
    fs::write(root.join("README.md"), "A project.\n").unwrap();
    let script = "git init -q && git add -A && git -c user.name=Test -c user.email=test@example.com -c gc.auto=0 commit -qm First";
    assert!(Command::new("sh").args(["-c", script]).current_dir(root).status().unwrap().success());
}

#[tokio::main]
async fn main() {
    let server = Process::start(|command| command.env("TWOKEY_ADMIN_PASSWORD", PASSWORD));
    let site = Site::at(server.anonymous.clone()).await;
    let enlistment = definition(json!({"template": "coding-agent"}));
    let key = site.admin.ok("/api/console/enlist", enlistment).await["key"].clone();
    let home = server.home();
    let input = server.home().join("input");
    for files in SIZES {
        repository(&home.join(files.to_string()), files);
    }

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
    println!("Medians of {ROUNDS} runs, with the template coding-agent and SQLite on loopback.");
    println!("Each is also given as a multiple of `twokey --version`.");
    for (tool, tool_input) in [
        ("Read", json!({"file_path": "README.md"})),
        ("Write", json!({"file_path": "src/new.py", "content": ""})),
        ("Grep", json!({"pattern": "TODO"})),
        ("Bash", json!({"command": "git diff --stat"})),
        ("Bash", json!({"command": "git log --oneline | head -5"})),
        ("Bash", json!({"command": "git diff"})),
    ] {
        print!("{tool} {tool_input}");
        for files in SIZES {
            let event = json!({
                "hook_event_name": "PreToolUse", "session_id": uuid::Uuid::now_v7(), "prompt_id": "1", "cwd": home.join(files.to_string()),
                "tool_name": tool, "tool_input": tool_input, "tool_use_id": "1",
            });
            fs::write(&input, event.to_string()).unwrap();
            let baseline = median(&["--version"]);
            let hook = median(&["hook", "claude-code", "--timeout", "60"]);
            print!("; {files} files: {hook:.2?}, {:.1} ×", hook.div_duration_f64(baseline));
        }
        println!();
    }
}
