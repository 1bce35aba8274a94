//! Whether the usual things slow down as requests pile up.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use crate::{Twokey, baseline::Baseline, cycle::cycle, footprint, harness::*, median, timed};

const SIZES: [usize; 2] = [100_000, 1_000_000];
const AGENTS: usize = 20;
const BATCH: usize = 100;
const ROUNDS: usize = 201;

pub async fn growth(twokey: Twokey) {
    let site = &twokey.site;
    let baseline = Baseline::start();
    let agents = join_all((0..AGENTS).map(|_| site.agent())).await;
    let mut made = 0;
    let mut times = Vec::new();
    for size in SIZES {
        while made < size {
            join_all(agents.iter().map(|agent| fill(agent, made))).await;
            made += AGENTS * BATCH;
        }
        times.push(measure(site, &agents[0], &baseline).await);
    }
    for (place, what) in
        ["Queue page", "Overview page", "One cycle", "One baseline call"].iter().enumerate()
    {
        let few = times[0][place];
        let many = times[1][place];
        println!(
            "{what}: {few:.2?} after {} requests, {many:.2?} after {}, {:.2} ×",
            SIZES[0],
            SIZES[1],
            many.div_duration_f64(few)
        );
    }
    footprint::restarts(twokey).await;
}

/// Allowed and consumed, but for one that is denied.
async fn fill(agent: &Agent, made: usize) {
    let request = |number| json!({"call": {"tool": if number == 0 { "unknown" } else { "free" }, "arguments": {"order": made + number}}, "consume": true});
    let batch = json!({"session": format!("from-{made}"), "requests": Vec::from_iter((0..BATCH).map(request))});
    let answer = agent.post("requests/batch", batch).await;
    assert_eq!(answer.status, 200, "{}", answer.text);
}

async fn measure(site: &Site, agent: &Agent, baseline: &Baseline) -> [Duration; 4] {
    // The disk is still busy with the filling.
    assert!(std::process::Command::new("sync").status().unwrap().success());
    let pending = join_all((0..20).map(|_| agent.ask("single"))).await;
    let page = async |path| {
        let page = site.admin.get(path).await;
        assert!(
            page.status == 200 && !page.text.contains("class=\"placeholder\" role=\"alert\""),
            "{path}"
        );
    };
    let times = [
        median(ROUNDS, async || timed(page("/")).await).await,
        median(ROUNDS, async || timed(page("/overview")).await).await,
        median(ROUNDS, async || timed(cycle(agent, &site.admin, json!({}))).await).await,
        median(ROUNDS, async || timed(baseline.call()).await).await,
    ];
    for request in pending {
        agent.ok("requests/cancel", json!({"id": request["id"]})).await;
    }
    times
}
