//! A long poll leaves the HTTP library while it waits. Its connection must not notice.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::sleep,
};

use crate::harness::*;

/// Well beyond the time after which a call is parked.
const A_WHILE: Duration = Duration::from_millis(300);

struct Wire(BufReader<TcpStream>);

impl Wire {
    async fn to(app: &App) -> Self {
        Self(BufReader::new(
            TcpStream::connect(app.admin.origin.trim_start_matches("http://")).await.unwrap(),
        ))
    }

    async fn send(&mut self, bytes: &str) {
        self.0.write_all(bytes.as_bytes()).await.unwrap();
    }

    /// Its head in lower case, and its body.
    async fn answer(&mut self) -> (String, Value) {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.0.read_line(&mut head).await.unwrap() > 0, "it ended after {head:?}");
        }
        let head = head.to_lowercase();
        let lengths =
            Vec::from_iter(head.lines().filter_map(|line| line.strip_prefix("content-length: ")));
        assert_eq!(lengths.len(), 1, "{head}");
        let mut body = vec![0; lengths[0].parse().unwrap()];
        self.0.read_exact(&mut body).await.unwrap();
        (head, serde_json::from_slice(&body).unwrap())
    }

    async fn is_closed(&mut self) -> bool {
        self.0.read(&mut [0]).await.is_ok_and(|read| read == 0)
    }
}

fn wait(agent: &Agent, request: &Value, version: &str, more: &str) -> String {
    let body = json!({"id": request["id"]}).to_string();
    let key = text(&agent.key["key"]);
    format!(
        "POST /api/v1/requests/wait HTTP/{version}\r\nHost: twokey\r\nAuthorization: Bearer {key}\r\n{more}Content-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn header_names(head: &str) -> Vec<&str> {
    let mut names = Vec::from_iter(head.lines().filter_map(|line| Some(line.split_once(": ")?.0)));
    names.sort();
    names
}

#[tokio::test]
async fn a_connection_serves_one_long_wait_after_another_with_the_usual_headers() {
    let app = App::start().await;
    let agent = app.agent().await;
    let mut wire = Wire::to(&app).await;
    for padding in [0, 1 << 20, 0] {
        let call = json!({"tool": "single", "arguments": {"padding": "x".repeat(padding)}});
        let request = agent.ask_with("single", json!({"call": call})).await;
        wire.send(&wait(&agent, &request, "1.1", "")).await;
        sleep(A_WHILE).await;
        app.admin.approve(&request).await;
        let (parked_head, parked) = wire.answer().await;
        assert_has(&parked, json!({"state": "authorized", "call": call}));

        wire.send(&wait(&agent, &request, "1.1", "")).await;
        let (head, at_once) = wire.answer().await;
        assert_eq!((header_names(&parked_head), parked), (header_names(&head), at_once));
        assert!(parked_head.starts_with("http/1.1 200 ok\r\n"));
    }
}

#[tokio::test]
async fn a_refusal_reaches_a_call_that_has_waited() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("single").await;
    let mut wire = Wire::to(&app).await;
    wire.send(&wait(&agent, &request, "1.1", "")).await;
    sleep(A_WHILE).await;
    app.admin.ok("keys/revoke", json!({"key_id": agent.key["id"]})).await;
    app.admin.post("requests/cancel", json!({"id": request["id"]})).await;
    let (head, body) = wire.answer().await;
    assert!(
        head.starts_with("http/1.1 401 ") && body["error"]["code"] == "unauthenticated",
        "{head}"
    );
}

#[tokio::test]
async fn it_closes_after_the_answer_if_asked_to_or_if_more_was_sent_ahead() {
    let app = App::start().await;
    let agent = app.agent().await;
    let ahead = "GET /healthz HTTP/1.1\r\nHost: twokey\r\n\r\n";
    for (version, header, at_once, later) in [
        ("1.0", "", "", ""),
        ("1.1", "Connection: TE, Close\r\n", "", ""),
        ("1.1", "", ahead, ""),
        ("1.1", "", "", ahead),
    ] {
        let request = agent.ask("single").await;
        let mut wire = Wire::to(&app).await;
        wire.send(&(wait(&agent, &request, version, header) + at_once)).await;
        sleep(A_WHILE).await;
        wire.send(later).await;
        sleep(A_WHILE).await;
        app.admin.approve(&request).await;
        let (head, body) = wire.answer().await;
        assert_eq!(body["state"], "authorized");
        assert!(head.contains("connection: close\r\n") && wire.is_closed().await, "{head}");
    }
}

#[tokio::test]
async fn a_body_that_arrives_slowly_is_read_whole() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("free").await;
    let call = wait(&agent, &request, "1.1", "");
    let (start, end) = call.split_at(call.len() - 5);
    let mut wire = Wire::to(&app).await;
    wire.send(start).await;
    sleep(A_WHILE).await;
    wire.send(end).await;
    assert_eq!(wire.answer().await.1["state"], "authorized");
}
