//! The real executable: starting, crashing and stopping.

use std::{fs, os::unix::fs::PermissionsExt};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn a_first_start_needs_no_flags_and_no_files() {
    let mut process = Process::start(|command| command);
    let link = process.line_with("/setup?token=");

    let page = process.anonymous.get(link.strip_prefix(&process.anonymous.origin).unwrap()).await;

    assert!(page.text.contains("Create account"));
    let assets: Vec<_> =
        page.text.split(['"', '\'']).filter(|part| part.starts_with("/assets/")).collect();
    assert_eq!(assets.len(), 4);
    for asset in assets {
        assert_eq!(process.anonymous.get(asset).await.status, 200, "{asset}");
    }
    let data =
        if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    let database = fs::metadata(process.home().join(data).join("twokey/twokey.db")).unwrap();
    let secret = fs::metadata(process.home().join(data).join("twokey/credential.key")).unwrap();
    assert_eq!([database, secret].map(|file| file.permissions().mode() & 0o777), [0o600; 2]);
    assert!(!process.log().contains(link.rsplit('=').next().unwrap()));
}

#[tokio::test]
async fn a_crash_loses_nothing_and_spends_nothing_twice() {
    let database = TestDatabase::create().await;
    let process = Process::serve(&database);
    let site = Site::at(process.anonymous.clone()).await;
    let agent = site.agent().await;
    let second = site.operator("second").await;
    let requests =
        join_all(["single", "dual", "single", "single"].map(|tool| agent.ask(tool))).await;
    let [_, half_approved, approved, consumed] = &requests[..] else { panic!() };
    join_all([half_approved, approved, consumed].map(|request| site.admin.approve(request))).await;

    let attempts = (0..64)
        .map(|attempt| agent.consume_with(consumed, json!({"attempt_id": attempt.to_string()})));
    let outcomes = join_all(attempts).await;
    assert_eq!(outcomes.iter().filter(|outcome| *outcome == "granted").count(), 1);
    assert_eq!(outcomes.iter().filter(|outcome| *outcome == "already_consumed").count(), 63);
    let before = join_all(requests.iter().map(|request| agent.reread(request))).await;

    drop(process);
    let process = Process::serve(&database);

    let agent = Agent { client: agent.at(&process.anonymous), ..agent };
    for before in before {
        assert_eq!(merged(agent.reread(&before).await, json!({"url": before["url"]})), before);
    }
    assert_eq!(agent.consume(consumed).await, "already_consumed");
    assert_eq!(agent.consume(approved).await, "granted");
    assert_eq!(second.at(&process.anonymous).approve(half_approved).await["state"], "authorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn stopping_answers_waiters_and_the_log_holds_no_secret() {
    let database = TestDatabase::create().await;
    let mut process = Process::serve(&database);
    let site = Site::at(process.anonymous.clone()).await;
    let agent = site.agent().await;
    let request = agent
        .ok(
            "requests/create",
            json!({"call": {"tool": "single", "arguments": {"a": "hush"}}, "summary": "hush"}),
        )
        .await;
    agent.post("requests/create", json!({"call": "hush"})).await.refused(400);
    site.anonymous.try_password("hush", "hush").await.refused(401);
    site.anonymous.get("/hush?hush").await;
    let mut stream = site.admin.open(reqwest::Method::GET, "/api/console/events", Vec::new()).await;

    let waiter = agent.clone();
    let id = request["id"].clone();
    let waiting = tokio::spawn(async move {
        waiter.ok("requests/wait", json!({"id": id, "timeout_seconds": 60})).await
    });
    while !process.log().contains("an agent waits") {
        agent.reread(&request).await;
    }
    assert!(process.terminate().success());

    assert_eq!(waiting.await.unwrap()["state"], "pending_approval");
    while stream.chunk().await.unwrap().is_some() {}
    let log = process.log();
    assert!(log.contains("/api/v1/requests/create") && !log.contains("did not finish"), "{log}");
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{log}");
    for secret in ["hush", PASSWORD, text(&agent.key["key"])] {
        assert!(!log.contains(secret), "{log}");
    }
}

#[tokio::test]
async fn settings_come_from_a_file_as_editors_save_it_and_flags_win() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("twokey.toml");
    fs::write(
        &file,
        "\u{feff}data = 'da ta%20?'\r\nlisten = 'nowhere'\r\n[limits]\r\nbody_bytes = 1_000\r\n",
    )
    .unwrap();

    let process = Process::start(|command| {
        command.arg("--config").arg(&file).env("TWOKEY_ADMIN_PASSWORD", PASSWORD)
    });

    Site::at(process.anonymous.clone())
        .await
        .admin
        .post_raw("auth/me", " ".repeat(1001))
        .await
        .refused(413);
    assert!(fs::metadata(folder.path().join("da ta%20?/twokey.db")).unwrap().len() > 0);
}

#[test]
fn a_bad_setting_is_named_and_stops_the_start() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("typo.toml"), "[limits]\nnestin = 3\n").unwrap();
    fs::write(home.path().join("open.toml"), "\n\ndatabase_url = \"postgres://u:hush@localhost\n")
        .unwrap();

    for (name, value, expected) in [
        ("TWOKEY_CONFIG", "typo.toml", "typo.toml: line 2: unknown field `nestin`"),
        ("TWOKEY_CONFIG", "open.toml", "line 3"),
        ("TWOKEY_CONFIG", "missing.toml", "missing.toml"),
        ("TWOKEY_PUBLIC_URL", "https://example.com/twokey", "with no path"),
        ("TWOKEY_DATABASE_URL", "mysql://u:hush@localhost/db", "must start with postgres://"),
        ("TWOKEY_DATABASE_URL", "sqlite::memory:", "must name a file"),
        ("TWOKEY_ADMIN_PASSWORD", "hush", "at least 8 characters"),
        ("TWOKEY_CREDENTIAL_SECRET", "hush", "at least 32 bytes"),
        ("TWOKEY_LISTEN", "7420", "cannot listen on 7420"),
    ] {
        let output = Process::command(home.path()).env(name, value).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && said.contains(expected) && !said.contains("hush"),
            "{said}"
        );
    }
}

#[tokio::test]
async fn the_demo_prints_two_sign_ins_fills_the_queue_and_keeps_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let mut process = Process::start(|command| command.arg("demo").env("TMPDIR", scratch.path()));
    let mut operators = Vec::new();
    for name in ["operator-1", "operator-2"] {
        let line = process.line_with(name);
        let signed_in =
            process.anonymous.try_password(name, line.split_whitespace().nth(1).unwrap()).await;
        operators.push(process.anonymous.with_header("cookie", signed_in.cookie()));
    }

    let mut stream =
        operators[0].open(reqwest::Method::GET, "/api/console/events", Vec::new()).await;
    let refund = loop {
        stream.chunk().await.unwrap().unwrap();
        if let Some(refund) =
            operators[0].ok("requests/list", json!({"tool": "payments.refund"})).await["items"]
                .get(0)
        {
            break refund.clone();
        }
    };
    operators[0].approve(&refund).await;
    operators[1].approve(&refund).await;
    while operators[0].state_of(&refund).await != "executed" {
        stream.chunk().await.unwrap().unwrap();
    }

    assert!(process.terminate().success());
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}
