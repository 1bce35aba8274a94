//! Calls that wait at the gate.
//!
//! A call may run only while its client still wants it. A client that is known to cancel is kept
//! waiting. Any other is told after a few seconds that the call waits, and resumes it by repeating it.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
    time::Instant,
};

use super::frame::{self, ToolCall, key};
use crate::adapter::{Gate, Permit, Question, Refusal, Waiting, fingerprint};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// Short of five seconds, the shortest time-out that a common client has.
const ANSWER_AFTER: Duration = Duration::from_secs(4);
/// Leaves time to spend the approval before the answer is due.
const WANTED_FOR: Duration = Duration::from_secs(3);
/// How long a refusal is kept for a client that has yet to repeat its call.
const REFUSAL_KEPT_FOR: Duration = Duration::from_secs(600);

pub struct Decided {
    number: u64,
    pub answer: Result<Permit, Refusal>,
    /// The last progress that the client was told of. The server's own must go on from there.
    pub progress: u64,
}

struct Hold {
    call_fingerprint: String,
    /// `None` from when the client is told to wait until it repeats the call.
    open: Option<OpenCall>,
    wanted_until: watch::Sender<Instant>,
    waiting: watch::Receiver<Option<Waiting>>,
    /// Dropping it withdraws the request.
    _withdraw: oneshot::Sender<()>,
}

impl Hold {
    fn is_approved(&self) -> bool {
        self.waiting.borrow().as_ref().is_some_and(|waiting| waiting.is_approved)
    }
}

/// A call whose client is waiting for the answer.
struct OpenCall {
    call: ToolCall,
    /// `None` for a client that can be kept waiting.
    answer_due: Option<Instant>,
}

/// Kept until the client repeats its call.
struct UndeliveredRefusal {
    call_fingerprint: String,
    reason: String,
    since: Instant,
}

pub struct Holds {
    gate: Gate,
    to_client: mpsc::UnboundedSender<Vec<u8>>,
    held: BTreeMap<u64, Hold>,
    next_number: u64,
    tasks: JoinSet<Decided>,
    undelivered_refusals: Vec<UndeliveredRefusal>,
}

fn fingerprint_of(call: &ToolCall) -> String {
    fingerprint(&json!([call.name, call.arguments]))
}

impl Holds {
    pub fn new(gate: Gate, to_client: mpsc::UnboundedSender<Vec<u8>>) -> Self {
        Self {
            gate,
            to_client,
            held: BTreeMap::new(),
            next_number: 0,
            tasks: JoinSet::new(),
            undelivered_refusals: Vec::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.tasks.len()
    }

    pub fn has_open(&self, id: &Value) -> bool {
        self.number_of(id).is_some()
    }

    fn number_of(&self, id: &Value) -> Option<u64> {
        let id = key(id);
        let is_it = |hold: &Hold| hold.open.as_ref().is_some_and(|open| key(&open.call.id) == id);
        self.held.iter().find(|(_, hold)| is_it(hold)).map(|(number, _)| *number)
    }

    /// Gives the call back unless it repeats one that was told to wait.
    pub fn resume(&mut self, call: ToolCall) -> Option<ToolCall> {
        let call_fingerprint = fingerprint_of(&call);
        let now = Instant::now();
        self.undelivered_refusals.retain(|refusal| refusal.since.elapsed() < REFUSAL_KEPT_FOR);
        if let Some(index) = self
            .undelivered_refusals
            .iter()
            .position(|refusal| refusal.call_fingerprint == call_fingerprint)
        {
            let refusal = self.undelivered_refusals.remove(index);
            self.refuse(&call, &refusal.reason);
            return None;
        }
        let idle = self
            .held
            .values_mut()
            .filter(|hold| hold.open.is_none() && hold.call_fingerprint == call_fingerprint);
        // Of several such holds, an approved one comes first.
        let Some(hold) = idle.min_by_key(|hold| !hold.is_approved()) else { return Some(call) };
        hold.open = Some(OpenCall { call, answer_due: Some(now + ANSWER_AFTER) });
        hold.wanted_until.send_replace(now + WANTED_FOR);
        None
    }

    /// It asks once `ready` has ended.
    pub fn start(
        &mut self,
        call: ToolCall,
        question: Question,
        is_kept_open: bool,
        ready: impl Future<Output = ()> + Send + 'static,
    ) {
        let number = self.next_number;
        let now = Instant::now();
        self.next_number += 1;
        let (withdraw, mut withdrawn) = oneshot::channel();
        let (wanted_until, is_wanted) = watch::channel(now + WANTED_FOR);
        let (waiting_sender, waiting) = watch::channel(None);
        let question = Question { wanted_until: (!is_kept_open).then_some(is_wanted), ..question };
        let token = call.param("/_meta/progressToken").filter(|_| is_kept_open).cloned();
        let gate = self.gate.clone();
        let to_client = self.to_client.clone();
        let arguments = call.arguments.clone();
        let shown = waiting.clone();
        self.tasks.spawn(async move {
            let mut progress = 0;
            tokio::select! {
                biased;
                () = ready => {}
                _ = &mut withdrawn => return Decided { number, answer: Err(Refusal::GaveUp), progress },
            }
            let on_wait = |now: Waiting| {
                waiting_sender.send_replace(Some(now));
            };
            let give_up = async {
                let _ = withdrawn.await;
            };
            let answer = tokio::select! {
                biased;
                answer = gate.ask(question, || Ok(arguments.clone()), on_wait, give_up) => answer,
                never = report_progress(token, shown, to_client, &mut progress) => match never {},
            };
            Decided { number, answer, progress }
        });
        let call_fingerprint = fingerprint_of(&call);
        let answer_due = (!is_kept_open).then_some(now + ANSWER_AFTER);
        self.held.insert(
            number,
            Hold {
                call_fingerprint,
                open: Some(OpenCall { call, answer_due }),
                wanted_until,
                waiting,
                _withdraw: withdraw,
            },
        );
    }

    /// Returns whether a call with this id was held.
    pub fn cancel(&mut self, id: &Value) -> bool {
        let Some(number) = self.number_of(id) else { return false };
        self.held.remove(&number).is_some()
    }

    /// Returns the ids of the calls that were open.
    pub fn withdraw_all(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.held)
            .into_values()
            .filter_map(|hold| Some(hold.open?.call.id))
            .collect()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.held.values().filter_map(|hold| hold.open.as_ref()?.answer_due).min()
    }

    pub fn answer_overdue(&mut self) {
        let now = Instant::now();
        let to_client = &self.to_client;
        self.held.retain(|_, hold| {
            let is_overdue = |open: &mut OpenCall| open.answer_due.is_some_and(|due| due <= now);
            let Some(OpenCall { call, .. }) = hold.open.take_if(is_overdue) else {
                return true;
            };
            let waiting = hold.waiting.borrow();
            let text = match &*waiting {
                Some(Waiting { reason, url, .. }) => format!(
                    "This call has not run yet. {reason} Its page is {url}\n\
                     To go on waiting, make the same call again, with exactly the same arguments. It runs once it is approved and you repeat it."
                ),
                None => "No approval could be had: Twokey did not answer in time. The call was not run.".to_owned(),
            };
            let _ = to_client.send(frame::line(&call.refusal(&text)));
            waiting.is_some()
        });
    }

    pub async fn decided(&mut self) -> Option<Decided> {
        self.tasks.join_next().await?.ok()
    }

    /// Passes a refusal on. For a permit, returns the call if its client is still waiting.
    pub fn settle(&mut self, decided: &Decided) -> Option<ToolCall> {
        self.answer_overdue();
        let hold = self.held.remove(&decided.number)?;
        match (&decided.answer, hold.open) {
            (Ok(_), open) => return open.map(|open| open.call),
            (Err(refusal), Some(open)) => self.refuse(&open.call, &refusal.to_string()),
            (Err(refusal), None) => self.undelivered_refusals.push(UndeliveredRefusal {
                call_fingerprint: hold.call_fingerprint,
                reason: refusal.to_string(),
                since: Instant::now(),
            }),
        }
        None
    }

    fn refuse(&self, call: &ToolCall, reason: &str) {
        let _ = self.to_client.send(frame::line(&call.refusal(reason)));
    }
}

async fn report_progress(
    token: Option<Value>,
    mut waiting: watch::Receiver<Option<Waiting>>,
    to_client: mpsc::UnboundedSender<Vec<u8>>,
    progress: &mut u64,
) -> std::convert::Infallible {
    let Some(token) = token else { return std::future::pending().await };
    loop {
        let _ = tokio::time::timeout(PROGRESS_EVERY, waiting.changed()).await;
        if let Some(Waiting { reason, url, .. }) = &*waiting.borrow() {
            *progress += 1;
            let params = json!({"progressToken": token, "progress": progress, "message": format!("{reason} {url}")});
            let _ = to_client.send(frame::line(
                &json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}),
            ));
        }
    }
}
