//! Memory, CPU, the time to start, and the size of the pages' code.

use std::{
    fs,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use reqwest::Method;
use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::{io::AsyncWriteExt, net::TcpStream, time::sleep};

use crate::{Twokey, harness::*, percentile};

const WAITERS: usize = 10_000;
const PER_AGENT: usize = 500;
const WATCHED: Duration = Duration::from_secs(15);
/// Linux reports CPU time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

fn megabytes(process: &Process) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    resident.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}

fn cpu_time(process: &Process) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    TICK * stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u32>().unwrap()).sum::<u32>()
}

pub async fn waiting(Twokey { site, process, .. }: &Twokey) {
    let most = getrlimit(Nofile).maximum;
    setrlimit(Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let ask = async |_| {
        let agent = site.agent().await;
        let mut waits = Vec::new();
        for _ in 0..PER_AGENT {
            let body =
                json!({"id": agent.ask("single").await["id"], "timeout_seconds": 60}).to_string();
            let key = text(&agent.key["key"]);
            let length = body.len();
            waits.push(format!("POST /api/v1/requests/wait HTTP/1.1\r\nHost: twokey\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}\r\n\r\n{body}"));
        }
        waits
    };
    let mut sockets = Vec::new();
    for wait in join_all((0..WAITERS / PER_AGENT).map(ask)).await.concat() {
        let mut socket =
            TcpStream::connect(site.admin.origin.trim_start_matches("http://")).await.unwrap();
        socket.write_all(wait.as_bytes()).await.unwrap();
        sockets.push(socket);
    }
    sleep(Duration::from_secs(5)).await;
    let before = cpu_time(process);
    sleep(WATCHED).await;
    let percent = 100.0 * (cpu_time(process) - before).div_duration_f64(WATCHED);
    assert!(sockets.iter().all(|socket| socket.try_read(&mut [0]).is_err()), "some were answered");
    println!("{WAITERS} agents waiting: {:.0} MB, {percent:.1}% of a core", megabytes(process));
}

pub async fn restarts(Twokey { database, process, .. }: Twokey) {
    drop(process);
    let mut times = Vec::new();
    let mut most = 0.0_f64;
    for _ in 0..5 {
        let started = Instant::now();
        let process = Twokey::run_on(&database);
        process.anonymous.get("/readyz").await.ok();
        times.push(started.elapsed());
        sleep(Duration::from_millis(1500)).await;
        most = most.max(megabytes(&process));
    }
    println!("Start to ready: {:.0?}. Idle after it: {most:.0} MB", percentile(&mut times, 50));
}

pub async fn start(twokey: Twokey) {
    let page = twokey.site.admin.get("/").await.text;
    let folder = page
        .split('"')
        .find(|part| part.starts_with("/assets/"))
        .unwrap()
        .rsplit_once('/')
        .unwrap()
        .0;
    println!("Idle after a sign-in and a page: {:.0} MB", megabytes(&twokey.process));
    for encoding in ["br", "gzip"] {
        let client = twokey.site.anonymous.with_header("accept-encoding", encoding);
        let answer = client.open(Method::GET, &format!("{folder}/app_bg.wasm"), Vec::new()).await;
        assert_eq!(answer.headers()["content-encoding"], encoding);
        println!("WebAssembly, {encoding}: {} kB", answer.bytes().await.unwrap().len() / 1000);
    }
    restarts(twokey).await;
}
