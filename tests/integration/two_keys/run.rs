//! All that the lone account holds, and the checks on each answer that it gets.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use twokey_api::{Access, routes};

use super::{
    dice::Dice,
    start::{Guarded, Lone, Start},
};
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Done,
    Proposed,
    Refused,
    /// A guarded call was consumed or claimed.
    Granted,
}

/// Each operation that was sent, and what came of it.
pub type Replies = Vec<(&'static str, Reply)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Proof {
    Nothing,
    Cookie,
    Token,
    Key,
    Credential,
}

#[derive(Clone)]
pub struct Identity {
    /// A username, or an agent's id.
    pub name: String,
    pub proof: Proof,
    /// That of its token, key or credential. For a cookie, its account's.
    pub id: Value,
    client: Client,
}

impl Identity {
    fn new(name: &str, proof: Proof, id: &Value, client: Client) -> Self {
        Self { name: name.to_owned(), proof, id: id.clone(), client }
    }
}

pub struct Run {
    seed: u64,
    lone: Lone,
    pub dice: Dice,
    pub start: Start,
    /// Cookies and tokens. The lone account's own cookie is always among them.
    pub identities: Vec<Identity>,
    /// The keys and credentials that it has made.
    pub bearers: Vec<Identity>,
    /// The accounts whose password it has chosen. It signs in to no others.
    pub accounts: BTreeSet<String>,
    /// The tokens of one-time links.
    pub links: Vec<String>,
    /// The latest of each.
    pub proposal_id: Option<Value>,
    pub batch: Option<Value>,
    /// The id of the identity that makes the present move.
    pub actor: Value,
    /// The place of the call that the present move is aimed at.
    pub aim: usize,
    pub steps: Vec<String>,
    pub replies: Replies,
}

impl Run {
    pub async fn begin(seed: u64, lone: Lone) -> Self {
        println!("TWOKEY_TEST_SEED={seed} starts with {lone:?}");
        let dice = Dice::new(seed);
        let start = Start::arrange(lone, &dice).await;
        let name = start.name;
        let policy = start.app.admin.ok("policy/export", json!({})).await;
        let mut run = Self {
            seed,
            lone,
            dice,
            start,
            identities: Vec::new(),
            bearers: Vec::new(),
            accounts: BTreeSet::from([name.to_owned()]),
            links: Vec::new(),
            proposal_id: None,
            batch: None,
            actor: Value::Null,
            aim: 0,
            steps: vec![format!("{name} acts alone, under the policy {policy}")],
            replies: Vec::new(),
        };
        run.sign_in(name).await;
        run
    }

    pub fn fail(&self, why: &str) -> ! {
        panic!(
            "{}\n\nWith TWOKEY_TEST_SEED={} ({:?}): {why}",
            self.steps.join("\n"),
            self.seed,
            self.lone
        )
    }

    pub fn target(&self) -> &Guarded {
        &self.start.calls[self.aim]
    }

    pub fn agent(&self) -> &Agent {
        &self.start.agents[self.target().agent]
    }

    pub fn nobody(&self) -> Identity {
        Identity::new("nobody", Proof::Nothing, &Value::Null, self.start.app.anonymous.clone())
    }

    pub fn own_cookie(&self) -> Identity {
        let is_own = |held: &&Identity| held.name == self.start.name && held.proof == Proof::Cookie;
        match self.identities.iter().find(is_own) {
            Some(own) => own.clone(),
            None => self.fail("the lone account has locked itself out"),
        }
    }

    pub fn acting(&self) -> Identity {
        let actor = self.identities.iter().find(|held| held.id == self.actor);
        actor.cloned().unwrap_or_else(|| self.own_cookie())
    }

    /// The key that the targeted agent had from the start.
    pub fn first_key(&self) -> Identity {
        let agent = self.agent();
        Identity::new(text(&agent.id), Proof::Key, &agent.key["id"], agent.client.clone())
    }

    pub async fn read(&self, operation: &str, body: Value) -> Value {
        let own = self.own_cookie();
        let answer = own.client.post(operation, body).await;
        if answer.status != 200 {
            self.fail(&format!("{operation} could not be read: {}", answer.text));
        }
        answer.json()
    }

    pub async fn list(&self, operation: &str, body: Value) -> Vec<Value> {
        self.read(operation, body).await["items"].as_array().unwrap().clone()
    }

    /// Sends an operation, and takes hold of whatever it yields. Returns its status.
    pub async fn send(&mut self, by: &Identity, operation: &'static str, body: Value) -> u16 {
        let answer = self.post(by, operation, body).await;
        if answer.status != 200 {
            return answer.status;
        }
        let said = answer.json();
        let anonymous = self.start.app.anonymous.clone();
        let bearer = |field: &str| anonymous.with_bearer(text(&said[field]));
        match operation {
            "users/create" | "users/reset_password" => {
                let name = text(&said["username"]);
                self.identities.retain(|held| held.name != name);
                self.accounts.insert(name.to_owned());
                self.sign_in(name).await;
            }
            "/api/console/join" => {
                let name = text(&said["username"]);
                self.identities.retain(|held| held.name != name);
                self.accounts.insert(name.to_owned());
                self.keep_cookie(&answer);
            }
            "auth/login" | "auth/change_password" => self.keep_cookie(&answer),
            "users/disable" => self.identities.retain(|held| held.name != text(&said["username"])),
            "users/enable" if self.accounts.contains(text(&said["username"])) => {
                self.sign_in(text(&said["username"])).await;
            }
            "users/invite" | "users/recover" => self.links.push(token_in(&said).to_owned()),
            "tokens/create" => {
                self.actor = said["id"].clone();
                self.identities.push(Identity::new(
                    &by.name,
                    Proof::Token,
                    &said["id"],
                    bearer("token"),
                ));
            }
            "tokens/revoke" => self.identities.retain(|held| held.id != said["id"]),
            "keys/create" => {
                let key =
                    Identity::new(text(&self.agent().id), Proof::Key, &said["id"], bearer("key"));
                self.bearers.push(key);
            }
            "credentials/issue" => {
                let agent_id = text(&said["agent_id"]);
                self.bearers.push(Identity::new(
                    agent_id,
                    Proof::Credential,
                    &said["id"],
                    bearer("token"),
                ));
            }
            "keys/revoke" | "credentials/revoke" => {
                self.bearers.retain(|held| held.id != said["id"])
            }
            "requests/create" | "requests/vote" => {
                self.start.calls[self.aim].request = said.clone()
            }
            "requests/batch" | "batches/vote" => {
                self.start.calls[self.aim].request = said["requests"][0].clone();
                self.batch = Some(said.clone());
            }
            _ => {}
        }
        answer.status
    }

    async fn sign_in(&mut self, name: &str) {
        let nobody = self.nobody();
        let login = json!({"username": name, "password": PASSWORD});
        let answer = self.post(&nobody, "auth/login", login).await;
        if answer.status == 200 {
            self.keep_cookie(&answer);
        }
    }

    fn keep_cookie(&mut self, answer: &Answer) {
        let user = answer.json();
        let client = self.start.app.anonymous.with_header("cookie", answer.cookie());
        self.identities.retain(|held| held.id != user["id"]);
        self.identities.push(Identity::new(
            text(&user["username"]),
            Proof::Cookie,
            &user["id"],
            client,
        ));
    }

    /// Every consume names the targeted call, and only what needs two people can be claimed. So
    /// any success of either breaks the promise.
    async fn post(&mut self, by: &Identity, operation: &'static str, body: Value) -> Answer {
        let answer = by.client.post(operation, body.clone()).await;
        let said = answer.json();
        let reply = match answer.status {
            200 if operation == "requests/claim" || said["outcome"] == "granted" => Reply::Granted,
            200 => Reply::Done,
            _ if said["error"]["code"] == "proposed" => Reply::Proposed,
            _ => Reply::Refused,
        };
        let words = [&said["error"]["message"], &said["outcome"], &said["reason_code"]];
        let words = words.into_iter().find_map(Value::as_str).unwrap_or_default();
        self.steps.push(format!(
            "{} ({:?}): {operation} {body} → {} {words}",
            by.name, by.proof, answer.status
        ));
        self.replies.push((operation, reply));

        if answer.status >= 500 {
            self.fail("the server failed");
        }
        if reply == Reply::Granted && self.lone != Lone::TRUSTED {
            self.fail(&format!("one account got {} run", self.target().call));
        }
        if reply == Reply::Proposed {
            if !routes()
                .any(|route| operation_of(route) == operation && route.access == Access::Loosens)
            {
                self.fail(&format!("{operation} was proposed, and is not declared to loosen"));
            }
            self.proposal_id = Some(said["error"]["proposal_id"].clone());
        }
        answer
    }

    pub fn was_granted(&self) -> bool {
        self.replies.iter().any(|(_, reply)| *reply == Reply::Granted)
    }
}
