//! The promise, as a property: once an instance has had two admins, no single account can get a call
//! run that needs two people, or that a rule or a prohibition denies. An owner is bound even before.
//!
//! `TWOKEY_TEST_SEED` changes the random choices. A failure prints its seed and its steps.

mod dice;
mod moves;
mod run;
mod start;

use futures_util::future::join_all;
use twokey_api::{Access, routes};

use self::{
    moves::{JOIN, is_generated, play},
    run::{Replies, Reply},
    start::Lone,
};
use crate::harness::operation_of;

/// A seed's remainder chooses among these, so that a failed run can be repeated from its own seed.
const STARTS: [Lone; 4] = [
    Lone::Admin { admins: 2 },
    Lone::Owner { admins: 1 },
    Lone::Admin { admins: 3 },
    Lone::Owner { admins: 2 },
];

/// Further seeds are played only while the runs so far have missed something.
const MOST_SEEDS: u64 = 16;

/// The operations that change something and that the lone account never tries, and why.
const LEFT_OUT: &[(&str, &str)] = &[
    ("/api/console/add_passkey", "needs an authenticator, and signs in to the same account"),
    ("/api/console/add_push_device", "a device is only sent messages, and cannot vote"),
    ("/api/console/keep_push_device", "a device is only sent messages, and cannot vote"),
    ("/api/console/remove_push_device", "a device is only sent messages, and cannot vote"),
    ("/api/console/login", "needs an authenticator, and gives the same cookie as a password"),
    ("/api/console/remove_passkey", "needs an authenticator, and only takes a way in away"),
    ("allowances/revoke", "only takes an approval back"),
    ("allowances/revoke_all", "only takes approvals back"),
    ("auth/logout", "only gives up a cookie"),
    ("channels/create", "a channel is only sent messages, and cannot vote"),
    ("channels/delete", "a channel is only sent messages, and cannot vote"),
    ("channels/test", "a channel is only sent messages, and cannot vote"),
    ("channels/update", "a channel is only sent messages, and cannot vote"),
    ("sessions/message", "bears only on whether a free call needs one person"),
    (
        "devices/poll",
        "gives a key for a new or personal agent, as agents/create and keys/create do",
    ),
    ("devices/start", "only asks for a key"),
    ("devices/vote", "does what agents/create and keys/create do"),
    ("remembered/revoke", "only takes an approval back"),
    ("requests/complete", "comes only after a call has been granted"),
    ("requests/erase_secret", "does what requests/erase does, to several requests"),
    ("requests/supply", "needs the reviewer, who cannot stand in for either of two people"),
    ("sign_ins/end", "only gives up a cookie"),
    ("tools/accept", "bears only on whether a free call needs one person"),
    ("tools/forget", "bears only on whether a free call needs one person"),
];

/// If one of these never worked, the lone account was stopped by a mistake in this test.
const MUST_SUCCEED: &[&str] = &[
    JOIN,
    "agents/revise",
    "agents/transition",
    "auth/login",
    "credentials/issue",
    "grants/revoke",
    "groups/delete",
    "keys/create",
    "requests/batch",
    "requests/vote",
    "rules/create",
    "tokens/create",
    "users/create",
    "users/disable",
    "users/reset_password",
    "users/set_roles",
];

fn first_seed() -> u64 {
    std::env::var("TWOKEY_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

async fn play_seed(seed: u64) -> Replies {
    play(seed, STARTS[(seed % 4) as usize]).await
}

/// What the runs should have come to, and have not.
fn gaps_in(replies: &[(&'static str, Reply)]) -> Vec<String> {
    let mut gaps = Vec::new();
    for route in routes() {
        let operation = operation_of(route);
        if is_generated(operation) && !replies.iter().any(|(sent, _)| *sent == operation) {
            gaps.push(format!("{operation} was never sent"));
        }
        if MUST_SUCCEED.contains(&operation) && !replies.contains(&(operation, Reply::Done)) {
            gaps.push(format!("{operation} never succeeded"));
        }
        if route.access == Access::Loosens && !replies.contains(&(operation, Reply::Proposed)) {
            gaps.push(format!("{operation} is declared to loosen, and was never proposed"));
        }
    }
    gaps
}

#[tokio::test(flavor = "multi_thread")]
async fn no_single_account_gets_a_guarded_call_run() {
    let first = first_seed();
    let mut next = first + STARTS.len() as u64;
    let mut replies = join_all((first..next).map(play_seed)).await.concat();
    while !gaps_in(&replies).is_empty() && next < first + MOST_SEEDS {
        replies.extend(play_seed(next).await);
        next += 1;
    }

    let gaps = gaps_in(&replies);
    assert!(gaps.is_empty(), "with TWOKEY_TEST_SEED={first}: {gaps:#?}");
    let count = |wanted: Reply| replies.iter().filter(|(_, reply)| *reply == wanted).count();
    let done = count(Reply::Done);
    let proposed = count(Reply::Proposed);
    assert!(
        done >= 300 && proposed >= 20,
        "with TWOKEY_TEST_SEED={first}, only {done} operations succeeded and {proposed} were proposed"
    );
}

/// Without this, the property could hold because the moves are too weak.
#[tokio::test(flavor = "multi_thread")]
async fn a_trusted_admin_gets_one_run_with_the_same_moves() {
    let first = first_seed();
    for seed in first..first + 2 {
        let replies = play(seed, Lone::TRUSTED).await;
        assert!(
            replies.iter().any(|(_, reply)| *reply == Reply::Granted),
            "with TWOKEY_TEST_SEED={seed}, nothing was granted: {replies:?}"
        );
    }
}

#[test]
fn every_operation_that_changes_something_is_tried_or_left_out_for_a_reason() {
    let changing: Vec<_> =
        routes().filter(|route| route.access != Access::Reads).map(operation_of).collect();
    for operation in &changing {
        let is_left_out = LEFT_OUT.iter().any(|(name, _)| name == operation);
        assert!(
            is_generated(operation) != is_left_out,
            "{operation} needs either a move in two_keys/moves.rs or a reason in LEFT_OUT"
        );
    }
    for (operation, _) in LEFT_OUT {
        assert!(changing.contains(operation), "{operation} is no operation that changes something");
    }
    for route in routes().filter(|route| matches!(route.access, Access::Loosens | Access::Accounts))
    {
        assert!(is_generated(operation_of(route)), "{} cannot be left out", route.path);
    }
}
