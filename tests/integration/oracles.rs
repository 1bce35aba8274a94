//! Checks by implementations that share no code with Twokey. They need the Python packages of
//! `tests/requirements.txt`; `TWOKEY_TEST_PYTHON` names the interpreter that has them.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::harness::*;

/// Runs `script` with `input` on its standard input, and returns the lines that it prints.
fn python(script: &str, input: &Value) -> Vec<String> {
    let interpreter = std::env::var("TWOKEY_TEST_PYTHON").unwrap_or("python3".into());
    let mut child = Command::new(interpreter)
        .args(["-c", script])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "Python failed; tests/run installs the packages that it needs"
    );
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn request_hashes_and_events_are_rfc_8785() {
    let app = App::start().await;
    let agent = app.agent_with(json!({"name": "Bot \u{1f511}\0\u{7f}"})).await;
    let calls = [
        r#"{"tool": "free"}"#,
        r#"{"tool": "free", "arguments": {}, "interface": "api", "domain": null}"#,
        r#"{"tool": "free", "arguments": {"n": [0.1, -0.0, 1.50, 1e21, 1e-7, 0.000001, 5e-324, 1.7976931348623157e308, 123456.789e3]}}"#,
        r#"{"tool": "free", "arguments": {"\uff5e": 1, "\ud83d\udd11": 2, "": 3, "A": 4, "a": {"b": null, "B": [true]}, "10": 5, "9": 6}}"#,
        r#"{"tool": "free", "secret_scope": "\u0000\u001f\u007f\b\f\n\r\t\"\\\/\u2028e\u0301\u00e9"}"#,
    ];
    let mut hashes = Vec::new();
    for call in calls {
        hashes.push(text(&agent.post_raw("requests/create", format!(r#"{{"call": {call}}}"#)).await.ok()["request_hash"]).to_owned());
    }

    let script = "import hashlib, json, rfc8785, sys
data = json.load(sys.stdin.buffer)
for event in data['events']:
    assert rfc8785.dumps(json.loads(event)).decode() == event, event
for call in data['calls']:
    call = {name: value for name, value in json.loads(call).items() if value is not None}
    print(hashlib.sha256(rfc8785.dumps({'agent': data['agent'], 'call': call})).hexdigest())";
    assert_eq!(
        python(
            script,
            &json!({"agent": agent.id, "calls": calls, "events": app.database.event_texts().await})
        ),
        hashes
    );
}

#[tokio::test]
async fn the_openapi_document_is_valid_and_describes_real_exchanges() {
    let app = App::start().await;
    let document = app.anonymous.get("/openapi.json").await.ok();
    let mut served: Vec<_> = twokey_api::routes()
        .map(|route| route.path)
        .filter(|path| path.starts_with("/api/v1/"))
        .collect();
    let mut described: Vec<_> = document["paths"].as_object().unwrap().keys().collect();
    served.sort();
    described.sort();
    assert_eq!(served, described);

    let exchanges = crate::callers::exchanges(&app).await;
    let script = "import json, jsonschema, openapi_spec_validator, sys
data = json.load(sys.stdin.buffer)
openapi_spec_validator.validate(data['document'])
def check(value, part):
    schema = {**part['content']['application/json']['schema'], 'components': data['document']['components']}
    jsonschema.Draft202012Validator(schema).validate(value)
for path, body, status, answer in data['exchanges']:
    if operation := data['document']['paths'].get(path, {}).get('post'):
        check(body, operation['requestBody'])
        check(answer, operation['responses']['200' if status == 200 else 'default'])
        if status == 200:
            print(path)";
    let mut checked = python(script, &json!({"document": document, "exchanges": exchanges}));
    checked.sort();
    checked.dedup();
    // It succeeds only during a review, and answers with a request like the others.
    served.retain(|path| *path != "/api/v1/requests/supply");
    assert_eq!(checked, served);
}

#[tokio::test]
async fn checkpoints_and_proofs_are_c2sp_and_rfc_9162() {
    let app = App::start().await;
    let agent = app.agent().await;
    let mut receipts = Vec::new();
    for _ in 0..12 {
        let request = app.admin.approve(&agent.ask("single").await).await;
        receipts.push(agent.ok("requests/receipt", json!({"id": request["id"]})).await);
    }
    let input = json!({"events": app.database.event_texts().await, "receipts": receipts});
    assert_eq!(python(include_str!("oracles/transparency.py"), &input).len(), 24);
}
