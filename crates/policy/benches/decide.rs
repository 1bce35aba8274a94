//! `cargo bench -p twokey-policy`: one decision under a large policy, beside one under the smallest.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a benchmark may panic")]

#[path = "../src/fixture.rs"]
mod fixture;

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use serde_json::json;
use twokey_core::{Grant, Rule};
use twokey_policy::{Facts, Policy, Scope, Verdict, decide, derive};

const ROUNDS: usize = 2001;

/// Includes working out the hosts and parsing the command.
fn median(grants: &[Grant], rules: &[Rule]) -> Duration {
    let call = fixture::call(
        json!({"cents": 50, "command": "git push origin main", "callback": "https://hooks.example.net/refunds"}),
    );
    let policy = fixture::policy(grants, rules);
    let scope = fixture::scope();
    let mut times = Vec::with_capacity(ROUNDS);
    for _ in 0..ROUNDS {
        let started = Instant::now();
        let decision = black_box(decide(
            &Facts { policy: &policy, scope: &scope, call: &call, derived: &derive(&call) },
            None,
        ));
        let took = started.elapsed();
        assert!(matches!(decision.verdict, Verdict::Permitted(_)) && decision.steps.len() == 2);
        times.push(took);
    }
    times.sort();
    times[ROUNDS / 2]
}

fn main() {
    // None of these holds, so all of them are evaluated.
    let condition = |number: u128| match number % 4 {
        0 => format!("args.cents > {}", 1000 + number),
        1 => format!("hosts.exists(host, host.endsWith('.bad{number}.example'))"),
        2 => format!("shell.plain && 'program{number}' in shell.programs"),
        _ => format!("args.command.matches('^rm .*{number}$')"),
    };
    let plain = [fixture::grant(0, json!({}))];
    let grants: Vec<_> = (1..100)
        .map(|n| fixture::grant(n, json!({"when": condition(n)})))
        .chain(plain.clone())
        .collect();
    let rules: Vec<_> =
        (100..200).map(|n| fixture::rule(n, json!({"when": condition(n)}))).collect();

    let smallest = median(&plain, &[]);
    let large = median(&grants, &rules);
    println!("1 grant, no rules:     {smallest:?}");
    println!(
        "100 grants, 100 rules: {large:?} ({:.1} times as long)",
        large.div_duration_f64(smallest)
    );
}
