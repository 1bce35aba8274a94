//! Calls that wait at the gate.
//!
//! A call may run only while its client still wants it. A client that is known to cancel is kept
//! waiting. Any other is told after a few seconds that the call waits, and takes it up by repeating it.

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
    likeness: String,
    /// The client's open call, and when it must have an answer. `None` until the client repeats it.
    asking: Option<(ToolCall, Option<Instant>)>,
    wanted_until: watch::Sender<Instant>,
    waiting: watch::Receiver<Option<Waiting>>,
    /// Dropping it withdraws the request.
    _withdraw: oneshot::Sender<()>,
}

pub struct Holds {
    gate: Gate,
    to_client: mpsc::UnboundedSender<Vec<u8>>,
    held: BTreeMap<u64, Hold>,
    held_so_far: u64,
    tasks: JoinSet<Decided>,
    untold_refusals: Vec<(String, String, Instant)>,
}

fn likeness(call: &ToolCall) -> String {
    fingerprint(&json!([call.name, call.arguments]))
}

impl Holds {
    pub fn new(gate: Gate, to_client: mpsc::UnboundedSender<Vec<u8>>) -> Self {
        Self {
            gate,
            to_client,
            held: BTreeMap::new(),
            held_so_far: 0,
            tasks: JoinSet::new(),
            untold_refusals: Vec::new(),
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
        let is_it = |hold: &Hold| hold.asking.as_ref().is_some_and(|(call, _)| key(&call.id) == id);
        self.held.iter().find(|(_, hold)| is_it(hold)).map(|(number, _)| *number)
    }

    /// Gives the call back unless it repeats one that was told to wait.
    pub fn take_up(&mut self, call: ToolCall) -> Option<ToolCall> {
        let likeness = likeness(&call);
        let now = Instant::now();
        self.untold_refusals.retain(|(.., since)| since.elapsed() < REFUSAL_KEPT_FOR);
        if let Some(place) = self.untold_refusals.iter().position(|(known, ..)| *known == likeness)
        {
            let (_, reason, _) = self.untold_refusals.remove(place);
            self.refuse(&call, &reason);
            return None;
        }
        let idle = self
            .held
            .values_mut()
            .filter(|hold| hold.asking.is_none() && hold.likeness == likeness);
        let Some(hold) = idle.min_by_key(|hold| {
            !hold.waiting.borrow().as_ref().is_some_and(|waiting| waiting.is_approved)
        }) else {
            return Some(call);
        };
        hold.asking = Some((call, Some(now + ANSWER_AFTER)));
        hold.wanted_until.send_replace(now + WANTED_FOR);
        None
    }

    pub fn start(&mut self, call: ToolCall, question: Question, is_kept_open: bool) {
        let number = self.held_so_far;
        let now = Instant::now();
        self.held_so_far += 1;
        let (withdraw, withdrawn) = oneshot::channel();
        let (wanted_until, is_wanted) = watch::channel(now + WANTED_FOR);
        let (tell_of_wait, waiting) = watch::channel(None);
        let question = Question { wanted_until: (!is_kept_open).then_some(is_wanted), ..question };
        let token = call.param("/_meta/progressToken").filter(|_| is_kept_open).cloned();
        let gate = self.gate.clone();
        let to_client = self.to_client.clone();
        let arguments = call.arguments.clone();
        let shown = waiting.clone();
        self.tasks.spawn(async move {
            let mut progress = 0;
            let on_wait = |now| drop(tell_of_wait.send_replace(Some(now)));
            let answer = tokio::select! {
                biased;
                answer = gate.ask(question, || Ok(arguments.clone()), on_wait, async { drop(withdrawn.await) }) => answer,
                never = report_progress(token, shown, to_client, &mut progress) => match never {},
            };
            Decided { number, answer, progress }
        });
        let likeness = likeness(&call);
        let due = (!is_kept_open).then_some(now + ANSWER_AFTER);
        self.held.insert(
            number,
            Hold {
                likeness,
                asking: Some((call, due)),
                wanted_until,
                waiting,
                _withdraw: withdraw,
            },
        );
    }

    /// Returns whether a call with this id was held.
    pub fn cancel(&mut self, id: &Value) -> bool {
        self.number_of(id).and_then(|number| self.held.remove(&number)).is_some()
    }

    /// Returns the ids of the calls that were open.
    pub fn withdraw_all(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.held)
            .into_values()
            .filter_map(|hold| Some(hold.asking?.0.id))
            .collect()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.held.values().filter_map(|hold| hold.asking.as_ref()?.1).min()
    }

    pub fn answer_the_overdue(&mut self) {
        let now = Instant::now();
        let to_client = &self.to_client;
        self.held.retain(|_, hold| {
            let Some((call, _)) = hold.asking.take_if(|(_, due)| due.is_some_and(|due| due <= now)) else {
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
        self.answer_the_overdue();
        let hold = self.held.remove(&decided.number)?;
        match (&decided.answer, hold.asking) {
            (Ok(_), asking) => return asking.map(|(call, _)| call),
            (Err(refusal), Some((call, _))) => self.refuse(&call, &refusal.to_string()),
            (Err(refusal), None) => {
                self.untold_refusals.push((hold.likeness, refusal.to_string(), Instant::now()))
            }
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
