//! Drives a release build over HTTP, with full durability and logging, beside a bare baseline.
//!
//! Name parts to run only those: `cargo bench --bench load -- cycles latency`. The database is
//! SQLite, or PostgreSQL when `TWOKEY_TEST_POSTGRES` is set. Memory and CPU are read from Linux's /proc.

#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a benchmark fails by panicking"
)]

mod baseline;
mod consoles;
mod cycle;
mod footprint;
#[expect(dead_code, reason = "most of it serves the tests")]
#[path = "../../tests/integration/harness/mod.rs"]
mod harness;
mod history;

use std::time::{Duration, Instant};

use harness::*;

const PARTS: [&str; 6] = ["cycles", "latency", "consoles", "waiting", "history", "start"];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if named == [baseline::SERVE] {
        return baseline::serve();
    }
    assert!(named.iter().all(|part| PARTS.contains(&part.as_str())), "the parts are {PARTS:?}");
    for part in
        PARTS.into_iter().filter(|part| named.is_empty() || named.iter().any(|name| name == part))
    {
        let twokey = Twokey::start().await;
        match part {
            "cycles" => cycle::throughput(&twokey.site).await,
            "latency" => cycle::latency(&twokey.site).await,
            "consoles" => consoles::visibility(&twokey.site).await,
            "waiting" => footprint::waiting(&twokey).await,
            "history" => history::growth(twokey).await,
            _ => footprint::start(twokey).await,
        }
    }
}

struct Twokey {
    site: Site,
    process: Process,
    database: TestDatabase,
}

impl Twokey {
    async fn start() -> Self {
        let database = TestDatabase::create().await;
        let process = Self::run_on(&database);
        Self { site: Site::at(process.anonymous.clone()).await, process, database }
    }

    /// With the default settings.
    fn run_on(database: &TestDatabase) -> Process {
        Process::serve_logging(database, "info")
    }
}

async fn timed(work: impl Future) -> Duration {
    let started = Instant::now();
    work.await;
    started.elapsed()
}

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[times.len() * percent / 100]
}

async fn median(rounds: usize, mut measure: impl AsyncFnMut() -> Duration) -> Duration {
    let mut times = Vec::new();
    for _ in 0..rounds {
        times.push(measure().await);
    }
    percentile(&mut times, 50)
}
