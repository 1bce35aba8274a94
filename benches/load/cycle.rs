//! A cycle is create, wait, vote and consume.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{baseline::Baseline, harness::*, percentile, timed};

const AGENTS: usize = 64;
const STRETCH: Duration = Duration::from_secs(4);
const STRETCHES: usize = 3;
const CALLS: usize = 1000;

/// The rest of an answer is skipped, since the clients share the machine with the server.
#[derive(Deserialize)]
struct Asked {
    id: String,
    request_hash: String,
}

pub async fn cycle(agent: &Agent, operator: &Client, beside: Value) {
    let post = async |caller: &Client, operation, body, expected| {
        let Answer { text, .. } = caller.post(operation, body).await;
        assert!(text.contains(expected), "{text}");
        text
    };
    let call = json!({"tool": "single", "arguments": {"cents": 100}});
    let asked =
        post(agent, "requests/create", merged(json!({"call": call}), beside), "pending_approval")
            .await;
    let Asked { id, request_hash } = serde_json::from_str(&asked).unwrap();
    let vote = json!({"id": id, "request_hash": request_hash, "decision": "approve"});
    tokio::join!(
        post(agent, "requests/wait", json!({"id": id}), "\"authorized\""),
        post(operator, "requests/vote", vote, "\"authorized\""),
    );
    post(agent, "requests/consume", json!({"id": id, "call": call}), "\"granted\"").await;
}

async fn wait(agent: &Agent, request: &Value) -> Value {
    agent.ok("requests/wait", json!({"id": request["id"]})).await
}

async fn per_second(work: impl AsyncFn(usize)) -> f64 {
    let started = Instant::now();
    let repeat = async |place| {
        let mut rounds = 0;
        while started.elapsed() < STRETCH {
            work(place).await;
            rounds += 1;
        }
        rounds
    };
    f64::from(join_all((0..AGENTS).map(repeat)).await.iter().sum::<u32>())
        / started.elapsed().as_secs_f64()
}

pub async fn throughput(site: &Site) {
    let baseline = Baseline::start();
    let agents = join_all((0..AGENTS).map(|_| site.agent())).await;
    let as_adapters_do = || {
        let sources = json!([{"id": "hook", "generation": 1}]);
        json!({"session": "day", "turn": "1", "sources": sources, "idempotency_key": uuid::Uuid::now_v7()})
    };
    let mut rates = [const { Vec::new() }; 3];
    // In turns, so that a change in the machine's speed meets all three.
    for _ in 0..STRETCHES {
        rates[0].push(per_second(async |_| baseline.call().await).await / 3.0);
        rates[1].push(
            per_second(async |place| cycle(&agents[place], &site.admin, json!({})).await).await,
        );
        rates[2].push(
            per_second(async |place| cycle(&agents[place], &site.admin, as_adapters_do()).await)
                .await,
        );
    }
    let [bare, plain, full] = rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[STRETCHES / 2]
    });
    println!("Baseline, {AGENTS} clients: {bare:.0} cycles/s of three calls");
    println!("Cycles, {AGENTS} agents: {plain:.0}/s, {:.2} × the baseline", plain / bare);
    println!(
        "The same with a session, a turn and an idempotency key: {full:.0}/s, {:.2} ×",
        full / bare
    );
}

pub async fn latency(site: &Site) {
    let baseline = Baseline::start();
    let agent = site.agent().await;
    // Each is timed after the same rest, in which the waiting agent's call has arrived.
    let rest = || tokio::time::sleep(Duration::from_millis(3));
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..CALLS {
        rest().await;
        times[0].push(timed(baseline.call()).await);

        let request = agent.ask("single").await;
        let waiter = async {
            assert_eq!(wait(&agent, &request).await["state"], "authorized");
            Instant::now()
        };
        let voter = async {
            rest().await;
            let sent = Instant::now();
            site.admin.approve(&request).await;
            sent
        };
        let (answered, sent) = tokio::join!(waiter, voter);
        times[1].push(answered - sent);

        rest().await;
        let allow = async {
            assert_eq!(agent.ask_with("free", json!({"consume": true})).await["outcome"], "granted")
        };
        times[2].push(timed(allow).await);
    }
    let [bare, vote, allow] = times.map(|mut times| percentile(&mut times, 50));
    println!("One baseline call: {bare:.2?}");
    println!(
        "Vote to the waiting agent's answer: {vote:.2?}, {:.1} ×",
        vote.div_duration_f64(bare)
    );
    println!("Automatic allow with consume: {allow:.2?}, {:.1} ×", allow.div_duration_f64(bare));
}
