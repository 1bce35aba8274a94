//! The Audit page and offline verification, on a log of a million events in SQLite.
//!
//! Filling the log takes minutes. Set `TWOKEY_BENCH_DATA` to a folder to keep it for the next run.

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
    fs,
    io::Read,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use harness::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const EVENTS: u64 = 1_000_000;
const AGENTS: usize = 8;
const ROUNDS: usize = 15;

#[tokio::main]
async fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let data =
        std::env::var_os("TWOKEY_BENCH_DATA").map_or(scratch.path().join("data"), PathBuf::from);
    let config = scratch.path().join("twokey.toml");
    fs::write(&config, "[limits]\nrequests_per_second_per_agent = 1000000").unwrap();
    let server = Process::start(|command| {
        command
            .arg("--data")
            .arg(&data)
            .arg("--config")
            .arg(&config)
            .env("TWOKEY_ADMIN_PASSWORD", PASSWORD)
    });
    let site = Site::at(server.anonymous.clone()).await;
    fill(&site).await;
    pages(&site).await;
    verification(&site, scratch.path()).await;
}

async fn checkpoint(site: &Site) -> Value {
    site.admin.ok("audit/checkpoint", json!({})).await
}

/// Allowed calls that are consumed and reported, and one in a hundred that is denied.
async fn fill(site: &Site) {
    let size = async || checkpoint(site).await["size"].as_u64().unwrap();
    let mut agents = Vec::new();
    while agents.len() < AGENTS && size().await < EVENTS {
        agents.push(site.agent().await);
    }
    let work = async |(place, agent): (usize, &Agent), round: u64| {
        let request = |number: u64| {
            let order = format!("{round}-{place}-{number}");
            let call = json!({"tool": if number == 0 { "unknown" } else { "free" }, "arguments": {"order": order, "cents": 1999}});
            json!({"call": call, "summary": format!("Look up order {order} for a customer"), "correlation_id": order, "consume": true})
        };
        let batch = json!({"session": format!("day-{}", round / 10), "requests": Vec::from_iter((0..100).map(request))});
        let batch = agent.ok("requests/batch", batch).await;
        let report = |request: &Value| {
            agent.ok("requests/complete", json!({"id": request["id"], "status": "executed"}))
        };
        join_all(batch["requests"].as_array().unwrap().iter().skip(1).map(report)).await;
    };
    for round in 0.. {
        if size().await >= EVENTS {
            return;
        }
        join_all(agents.iter().enumerate().map(|agent| work(agent, round))).await;
    }
}

async fn median(site: &Site, path: &str) -> Duration {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let started = Instant::now();
        let page = site.admin.get(path).await;
        times.push(started.elapsed());
        assert!(
            page.status == 200 && !page.text.contains("class=\"placeholder\" role=\"alert\""),
            "{path}"
        );
    }
    times.sort();
    times[ROUNDS / 2]
}

async fn pages(site: &Site) {
    let agent = site.admin.ok("agents/list", json!({})).await["items"][0]["id"].clone();
    let middle =
        site.admin.ok("audit/list", json!({"cursor": (EVENTS / 2).to_string(), "limit": 1})).await
            ["items"][0]
            .clone();
    let agent = text(&agent);
    let halfway = text(&middle["at"]);
    let baseline = median(site, "/people").await;
    println!(
        "Whole pages, rendered on the server, at {} events. Medians of {ROUNDS}.",
        checkpoint(site).await["size"]
    );
    println!("{:>9.1?}          the People page, which reads no events", baseline);
    for (what, query) in [
        ("the newest events", String::new()),
        ("a page half-way back", format!("cursor={}", EVENTS / 2)),
        ("until a time half-way back", format!("until={halfway}")),
        ("one agent", format!("agent_id={agent}")),
        ("one person", "person=admin".into()),
        ("a rare tool", "tool=unknown".into()),
        ("a rare kind", "kind=grant".into()),
        ("an old session", "session=day-0".into()),
        ("an old correlation id", "correlation_id=0-0-7".into()),
        ("a word in every summary", "search=customer".into()),
        ("a word in one old summary", "search=order+0-0-77".into()),
        ("a word in no summary", "search=absent".into()),
        (
            "common filters that never meet",
            format!("agent_id={agent}&kind=request.created&state=executed"),
        ),
        (
            "a common word and such filters",
            "search=customer&kind=request.created&state=executed".into(),
        ),
        ("exceptions", "exceptions=true".into()),
    ] {
        let time = median(site, &format!("/audit?{query}")).await;
        println!("{time:>9.1?} {:>6.1} × {what}", time.div_duration_f64(baseline));
    }
}

async fn verification(site: &Site, folder: &Path) {
    let token = site.admin.ok("tokens/create", json!({"name": "benchmark"})).await;
    let latest = checkpoint(site).await;
    let key = text(&latest["verifier_key"]);
    let events = latest["size"].as_f64().unwrap();
    for flags in [&["--no-content"][..], &[]] {
        let (code, printed) = Process::run(folder, |command| {
            command
                .args(["audit", "export", "--out", "log", "--url", &site.admin.origin])
                .args(flags)
                .env("TWOKEY_TOKEN", text(&token["token"]))
        });
        assert_eq!(code, 0, "{printed}");
        let Hashing { time: hashing, bytes } = hash(&folder.join("log"));
        let Verification { time, kilobytes } = verify_measured(folder, key);
        println!(
            "Verifying {} MB {flags:?}: {:.0} events/s, {:.1} × the time to hash the file, in {} MB of memory",
            bytes >> 20,
            events / time.as_secs_f64(),
            time.div_duration_f64(hashing),
            kilobytes >> 10
        );
    }
}

struct Hashing {
    time: Duration,
    bytes: usize,
}

fn hash(path: &Path) -> Hashing {
    let started = Instant::now();
    let mut file = fs::File::open(path).unwrap();
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 18];
    let mut bytes = 0;
    while let read @ 1.. = file.read(&mut buffer).unwrap() {
        hasher.update(&buffer[..read]);
        bytes += read;
    }
    std::hint::black_box(hasher.finalize());
    Hashing { time: started.elapsed(), bytes }
}

struct Verification {
    time: Duration,
    /// The most resident memory that Linux reported while it ran.
    kilobytes: u64,
}

fn verify_measured(folder: &Path, key: &str) -> Verification {
    let started = Instant::now();
    let mut child = Process::command(folder)
        .args(["audit", "verify", "log", "--key", key])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut kilobytes = 0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        kilobytes = kilobytes.max(peak.unwrap_or(0));
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(child.wait().unwrap().success());
    Verification { time: started.elapsed(), kilobytes }
}
