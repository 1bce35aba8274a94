//! Consoles without a browser: each holds the stream, and at each beat makes the queue page's calls.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::{Method, Response};
use serde_json::json;

use crate::{harness::*, percentile};

const CONSOLES: usize = 50;
const STANDING_ROWS: usize = 20;
const REQUESTS: usize = 100;

pub async fn visibility(site: &Site) {
    let agent = site.agent().await;
    for _ in 0..STANDING_ROWS {
        agent.ask("single").await;
    }
    let mut consoles = Vec::new();
    for _ in 0..CONSOLES {
        let person = site.anonymous.sign_in("admin").await;
        let mut stream = person.open(Method::GET, "/api/console/events", Vec::new()).await;
        stream.chunk().await.unwrap();
        consoles.push((person, stream));
    }
    let mut times = Vec::new();
    for number in 0..REQUESTS {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let summary = format!("Request {number} of the benchmark");
        let sent = Instant::now();
        let see = consoles.iter_mut().map(async |(person, stream)| {
            until_listed(person, stream, &summary, true).await;
            sent.elapsed()
        });
        let (request, seen) =
            tokio::join!(agent.ask_with("single", json!({"summary": summary})), join_all(see));
        times.extend(seen);
        agent.ok("requests/cancel", json!({"id": request["id"]})).await;
        join_all(
            consoles
                .iter_mut()
                .map(|(person, stream)| until_listed(person, stream, &summary, false)),
        )
        .await;
    }
    let [median, slowest] = [50, 99].map(|percent| percentile(&mut times, percent));
    println!(
        "Request to its row in {CONSOLES} consoles: median {median:.1?}, 99% under {slowest:.1?}"
    );
}

async fn until_listed(person: &Client, stream: &mut Response, summary: &str, is_listed: bool) {
    loop {
        stream.chunk().await.unwrap().unwrap();
        let query = json!({"view": "needs-me", "limit": 100, "shown": []});
        let (queue, viewer) = tokio::join!(
            person.post("/api/console/queue", query),
            person.post("/api/console/viewer", json!({}))
        );
        assert_eq!((queue.status, viewer.status), (200, 200));
        if queue.text.contains(summary) == is_listed {
            return;
        }
    }
}
