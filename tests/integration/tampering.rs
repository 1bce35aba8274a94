//! Exports and receipts, and what verifying them catches.

use std::fs;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::{Value, json};
use twokey_engine::SigningKey;

use crate::harness::*;

/// Enough events for a checkpoint inside the export.
async fn busy() -> App {
    let app = App::start().await;
    let agent = app.agent().await;
    let spent = json!({"call": {"tool": "free", "arguments": {"cents": 100}}, "consume": true});
    for _ in 0..2 {
        agent.ok("requests/batch", json!({"session": "s", "requests": vec![&spent; 70]})).await;
    }
    app
}

/// The same text with one letter or digit changed.
fn edited(text: &str, random: &mut Xoshiro256PlusPlus) -> String {
    let mut bytes = text.as_bytes().to_vec();
    loop {
        let place = random.random_range(0..bytes.len());
        if bytes[place].is_ascii_alphanumeric() {
            bytes[place] = if bytes[place] == b'7' { b'3' } else { b'7' };
            return String::from_utf8(bytes).unwrap();
        }
    }
}

#[tokio::test]
async fn every_edit_deletion_insertion_and_reordering_is_caught_at_its_line() {
    let Export { log, key } = busy().await.export().await;
    assert!(
        verify(&log, &key, None).unwrap().contains("Not checked: whether the log was cut short")
    );
    let lines: Vec<_> = log.lines().map(str::to_owned).collect();
    let inner_checkpoint = lines.iter().position(|line| line.starts_with("{\"checkpoint")).unwrap();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    let mut places = [0, 1, inner_checkpoint, lines.len() - 1].map(|place| [place; 4]).concat();
    places.extend((0..140).map(|_| random.random_range(0..lines.len())));
    for (round, place) in places.into_iter().enumerate() {
        let mut changed = lines.clone();
        let other = (place + random.random_range(1..lines.len())) % lines.len();
        let mut first = place;
        match round % 4 {
            0 => changed[place] = edited(&lines[place], &mut random),
            1 => {
                changed.remove(place);
            }
            2 => changed.insert(place, lines[other].clone()),
            _ => {
                changed.swap(place, other);
                first = place.min(other);
            }
        }
        let breach = verify(&changed.join("\n"), &key, None).expect_err(&format!("round {round}"));
        let is_located = first == 0
            || first == changed.len()
            || breach.starts_with(&format!("line {}:", first + 1));
        assert!(is_located, "round {round}, line {}: {breach}", first + 1);
    }
}

#[tokio::test]
async fn an_edit_with_its_hash_mended_is_narrowed_down_by_checkpoints() {
    let Export { log, key } = busy().await.export().await;
    let mut lines: Vec<Value> =
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    lines[270]["event"]["at"] = json!("2020-01-01T00:00:00Z");
    lines[270]["leaf"] =
        json!(tlog_tiles::record_hash(lines[270]["event"].to_string().as_bytes()).to_string());
    let forged: Vec<_> = lines.iter().map(Value::to_string).collect();
    let breach = verify(&forged.join("\n"), &key, None).unwrap_err();
    assert!(breach.starts_with("events 257 to "), "{breach}");
}

#[tokio::test]
async fn an_export_cannot_be_cut_at_an_inner_checkpoint_or_lose_content() {
    let Export { log, key } = busy().await.export().await;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut cut = [&lines[..258], &lines[lines.len() - 1..]].concat();
    cut[0]["checkpoint"] = lines[257]["checkpoint"].clone();
    let mut thinned = lines.clone();
    thinned.iter_mut().find_map(|line| line.as_object_mut()?.remove("content")).unwrap();
    for changed in [cut, thinned] {
        let breach =
            verify(&changed.iter().map(|line| format!("{line}\n")).collect::<String>(), &key, None)
                .unwrap_err();
        assert!(breach.contains("have been left out"), "{breach}");
    }
}

#[tokio::test]
async fn an_event_changed_in_the_database_is_found_by_its_number() {
    let app = App::start().await;
    app.agent().await;
    let unguard = if app.database.url.starts_with("sqlite") {
        "DROP TRIGGER events_are_not_updated"
    } else {
        "DROP TRIGGER events_are_append_only ON events"
    };
    app.database.execute(unguard).await;
    app.database.tamper("events", "seq = 4", "admin", "other").await;
    let Export { log, key } = app.export().await;
    assert!(verify(&log, &key, None).unwrap_err().contains("event 4 has been altered"));

    app.database.execute("UPDATE events SET packed = substr(packed, 1, 20) WHERE seq = 3").await;
    let Export { log, key } = app.export().await;
    assert!(verify(&log, &key, None).unwrap_err().contains("event 3 is missing or damaged"));
}

#[tokio::test]
async fn a_saved_checkpoint_catches_a_log_cut_short_or_rewritten_by_the_keys_holder() {
    let start = async || {
        App::with(|settings| settings.signing_key = SigningKey::new(&"k".repeat(32)).unwrap()).await
    };
    let app = start().await;
    let forger = start().await;
    let Export { log: early, key } = app.export().await;
    let agent = app.agent().await;
    let saved = app.admin.ok("audit/checkpoint", json!({})).await;
    agent.ask("free").await;
    forger.agent().await.ask("free").await;
    let honest = app.export().await.log;
    let rewritten = forger.export().await.log;
    let note = text(&saved["checkpoint"]);

    for as_saved in [
        note.to_owned(),
        saved.to_string(),
        note.trim().to_owned(),
        format!("\u{feff}{note}\n").replace('\n', "\r\n"),
    ] {
        assert!(
            verify(&honest, &key, Some(&as_saved))
                .unwrap()
                .contains("are those of the saved checkpoint")
        );
    }
    assert!(verify(&format!("\u{feff}{honest}\n").replace('\n', "\r\n"), &key, None).is_ok());
    for (log, breach) in [(&early, "cut short"), (&rewritten, "rewritten")] {
        assert!(verify(log, &key, None).is_ok());
        assert!(verify(log, &key, Some(note)).unwrap_err().contains(breach));
    }
    let strangers = SigningKey::new(&"x".repeat(32)).unwrap().verifier_key();
    assert!(verify(&honest, &strangers, None).is_err());
    let resigned = honest.replacen(&key, &strangers, 1);
    assert!(verify(&resigned, &strangers, None).unwrap_err().contains("no valid signature"));
}

#[tokio::test]
async fn a_receipt_says_who_approved_what_and_any_change_to_it_is_caught() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    let request = agent.ask_in("s", "dual").await;
    app.admin.approve(&request).await;
    second.approve(&request).await;
    let saved = app.admin.ok("audit/checkpoint", json!({})).await;
    agent.consume(&request).await;
    let key = text(&saved["verifier_key"]);
    let id = json!({"id": request["id"]});
    let receipt = app.admin.ok("requests/receipt", id.clone()).await;

    let report = verify(&format!("{receipt:#}"), key, None).unwrap();
    for told in [
        "\"cents\":100",
        "admin: Approved dual: waiting",
        "second: Approved dual: the agent may run it",
        "Consumed",
    ] {
        assert!(report.contains(told), "{told} in {report}");
    }
    let mut random = Xoshiro256PlusPlus::seed_from_u64(6);
    for round in 0..150 {
        assert!(
            verify(&edited(&receipt.to_string(), &mut random), key, None).is_err(),
            "round {round}"
        );
    }
    let mut shortened = receipt.clone();
    shortened["events"].as_array_mut().unwrap().pop();
    assert!(verify(&shortened.to_string(), key, None).unwrap_err().contains("statement"));

    let note = Some(text(&saved["checkpoint"]));
    assert!(verify(&receipt.to_string(), key, note).is_ok());
    let mut silenced = receipt.clone();
    silenced["events"][1]["content"] = json!({});
    assert!(verify(&silenced.to_string(), key, None).is_err());
    let own =
        agent.ok("requests/receipt", merged(id.clone(), json!({"since": 1}))).await.to_string();
    assert!(
        verify(&own, key, None).unwrap().contains("left out: grounds")
            && !own.contains("A grant lets it")
    );
    assert!(verify(&own, key, note).unwrap_err().contains("cannot be compared"));
    agent
        .post("requests/receipt", merged(id.clone(), json!({"since": 1000})))
        .await
        .invalid("since");
    app.agent().await.post("requests/receipt", id).await.refused(404);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_export_and_verify_and_keep_an_agents_text_as_text() {
    let app = App::start().await;
    let agent = app.agent().await;
    let large = "x".repeat(3 << 20);
    for _ in 0..3 {
        agent
            .ask_with("free", json!({"call": {"tool": "free", "arguments": {"text": large}}}))
            .await;
    }
    let request = agent
        .ask_with(
            "free",
            json!({"call": {"tool": "free", "arguments": {"text": "\u{9b}2J\u{202e}"}}}),
        )
        .await;
    let folder = tempfile::tempdir().unwrap();
    let token = app.admin.ok("tokens/create", json!({"name": "t"})).await;
    let twokey = |arguments: &[&str]| {
        Process::run(folder.path(), |command| {
            command
                .arg("audit")
                .args(arguments)
                .env("TWOKEY_URL", &app.admin.origin)
                .env("TWOKEY_TOKEN", text(&token["token"]))
        })
    };
    agent.ok("audit/checkpoint", json!({})).await;
    assert_eq!(app.admin.ok("/api/console/log", json!({})).await["taken"], Value::Null);
    let (_, printed) = twokey(&["checkpoint"]);
    let (note, key) = printed.trim().split_once("Verifier key: ").unwrap();
    fs::write(folder.path().join("saved"), note).unwrap();
    assert_eq!(app.admin.ok("/api/console/log", json!({})).await["taken"]["by"], "admin");

    let (code, printed) = twokey(&["export", "--out", "log"]);
    assert_eq!(code, 0, "{printed}");
    let (code, printed) = twokey(&["export", "--out", "bare", "--no-content"]);
    assert_eq!(code, 0, "{printed}");
    let (code, printed) = twokey(&["verify", "log", "--key", key, "--checkpoint", "saved"]);
    assert!(code == 0 && !printed.contains("Not checked"), "{printed}");
    let (code, printed) = twokey(&["verify", "bare", "--key", key]);
    assert!(code == 0 && printed.contains("Requests without their content: 4"), "{printed}");

    let receipt =
        app.admin.get(&format!("/downloads/receipt.json?id={}", text(&request["id"]))).await.text;
    fs::write(folder.path().join("receipt"), &receipt).unwrap();
    let (code, told) = twokey(&["verify", "receipt", "--key", key]);
    assert!(code == 0 && told.contains("\\u{9b}2J\\u{202e}"), "{told}");
    fs::write(folder.path().join("filtered"), app.admin.get("/downloads/events.jsonl").await.text)
        .unwrap();
    for (arguments, cause) in [
        (["filtered", key], "filtered download"),
        (["log", "nonsense"], "--key"),
        (["absent", key], "cannot read"),
    ] {
        let (code, told) = twokey(&["verify", arguments[0], "--key", arguments[1]]);
        assert!(code == 1 && told.contains(cause), "{told}");
    }
}
