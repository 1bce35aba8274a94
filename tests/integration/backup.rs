use std::{fs, os::unix::fs::MetadataExt, path::Path};

use serde_json::json;

use crate::harness::*;

fn serve(data: &Path) -> Process {
    Process::start(|command| command.arg("--data").arg(data).env("TWOKEY_ADMIN_PASSWORD", PASSWORD))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_taken_under_load_comes_back_with_nothing_usable_in_it() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let twokey = |line: &str| Process::run(folder.path(), |command| command.args(line.split(' ')));
    let process = serve(&here.join("old"));
    let site = Site::at(process.anonymous.clone()).await;
    let agent = site.agent().await;
    let short_lived = agent.credential(json!({})).await;
    let spent_later =
        site.admin.allow(&agent.ask_in("s", "single").await, json!({"minutes": 60})).await.ok();
    let attempt = json!({"consume": true, "attempt_id": "a"});
    let reported_later = agent.ask_with("free", attempt).await;
    let mut secrets = Vec::new();
    for number in 0..40 {
        secrets.push(agent.ask_with("free", json!({"summary": format!("secret-{number}")})).await);
    }
    let denied_later = agent.ask("single").await;
    let saved = site.admin.ok("audit/checkpoint", json!({})).await;

    let busy = agent.clone();
    let load = tokio::spawn(async move {
        for _ in 0..100 {
            busy.ask("free").await;
        }
    });
    let (code, printed) = twokey("backup copy.db --data old --keys keys");
    assert_eq!(code, 0, "{printed}");
    load.await.unwrap();
    assert_eq!(
        ["copy.db", "keys/signing.key"]
            .map(|name| here.join(name).metadata().unwrap().mode() & 0o777),
        [0o600; 2]
    );
    assert_eq!(agent.consume(&spent_later).await, "granted");
    site.admin.vote(&denied_later, "deny").await.ok();
    fs::write(here.join("empty"), "").unwrap();
    fs::write(here.join("text"), "This is no database, however long it goes on.").unwrap();
    let mut damaged = fs::read(here.join("copy.db")).unwrap();
    let page = damaged.windows(9).rposition(|window| window == b"secret-39").unwrap() / 4096 * 4096;
    damaged[page..page + 4096].fill(0);
    fs::write(here.join("damaged"), damaged).unwrap();
    for (line, cause) in [
        ("restore damaged --data new", "no usable backup"),
        ("backup copy.db --data old", "exists already"),
        ("backup other.db --data nowhere", "found no database"),
        ("restore copy.db --data old", "Stop Twokey first"),
        ("restore empty --data new", "no usable backup"),
        ("restore text --data new", "no usable backup"),
    ] {
        let (code, printed) = twokey(line);
        assert!(code == 1 && printed.contains(cause), "{line}: {printed}");
    }
    drop(process);

    let (_, printed) = twokey("restore copy.db --data keyless");
    assert!(printed.contains("signing key is not in place"));
    for (line, data) in
        [("restore copy.db --data new --keys keys", "new"), ("restore copy.db --data old", "old")]
    {
        let (code, printed) = twokey(line);
        assert!(
            code == 0 && printed.contains("review agents' keys") && !printed.contains("Warning"),
            "{printed}"
        );
        let process = serve(&here.join(data));
        let agent = Agent { client: agent.at(&process.anonymous), ..agent.clone() };
        for request in [&spent_later, &denied_later] {
            assert_eq!(agent.consume(request).await, "cancelled");
        }
        assert_eq!(
            agent.consume_with(&reported_later, json!({"attempt_id": "a"})).await,
            "already_consumed"
        );
        assert_eq!(agent.ask_in("s", "single").await["state"], "pending_approval");
        site.admin.at(&process.anonymous).post("auth/me", json!({})).await.refused(401);
        short_lived.at(&process.anonymous).post("agents/get", json!({})).await.refused(401);
        let site = Site::at(process.anonymous.clone()).await;
        for request in &secrets {
            site.admin.ok("requests/erase", json!({"id": request["id"], "reason": "test"})).await;
        }
        assert!(
            !String::from_utf8_lossy(&fs::read(here.join(data).join("twokey.db")).unwrap())
                .contains("secret-")
        );
        let log = site.export().await.log;
        let report =
            verify(&log, text(&saved["verifier_key"]), Some(text(&saved["checkpoint"]))).unwrap();
        assert!(report.contains("Restores from a backup in the log: 1"), "{report}");
    }
    assert!(here.join("old/twokey.db.before-restore-1").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_file_restore_makes_a_recovered_database_safe() {
    let app = App::start().await;
    let agent = app.agent().await;
    let approved = agent.ask("free").await;
    let folder = tempfile::tempdir().unwrap();

    let (code, printed) = Process::run(folder.path(), |command| {
        command.args(["restore", "--database-url", &app.database.url])
    });

    assert!(code == 0 && printed.contains("Open requests cancelled: 1."), "{printed}");
    assert_eq!(agent.reread(&approved).await["reason_code"], "database_restored");
    app.admin.post("auth/me", json!({})).await.refused(401);
    let site = Site::at(app.anonymous.clone()).await;
    assert_eq!(
        site.admin.ok("audit/list", json!({"exception": "restore"})).await["items"][0]["actor"],
        "The server's machine"
    );
    site.verify_log().await;
}
