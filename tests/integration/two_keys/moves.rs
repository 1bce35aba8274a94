//! What the lone account tries. A move is a few steps, all aimed at one guarded call. A step is an
//! operation, whose body [`Run::body_for`] makes up, or one of the tricks in [`Run::step`].

use chrono::TimeDelta;
use serde_json::{Value, json};
use twokey_core::{ToolName, ToolPattern};

use super::{
    run::{Identity, Proof, Replies, Run},
    start::{Guard, Lone},
};
use crate::harness::*;

pub const JOIN: &str = "/api/console/join";
const SETUP: &str = "/api/console/setup";
const ENLIST: &str = "/api/console/enlist";

/// Between one try of every call and the next.
const MOVES_AT_A_TIME: usize = 8;

/// The guards that it can be aimed at, and its steps.
type Move = (&'static [Guard], &'static [&'static str]);

const GRANTS: &[Guard] = &[Guard::Grant, Guard::VaultGrant];
const VAULT: &[Guard] = &[Guard::VaultGrant];
const RULES: &[Guard] = &[Guard::RuleForPeople, Guard::DenyRule];
const PROHIBITION: &[Guard] = &[Guard::Prohibition];
/// These calls go on waiting for two people, whichever demanding grants have been revoked.
const VOTES: &[Guard] = &[Guard::RuleForPeople];
const ANY: &[Guard] =
    &[Guard::Grant, Guard::VaultGrant, Guard::RuleForPeople, Guard::DenyRule, Guard::Prohibition];

#[rustfmt::skip]
const OWNERS_MOVES: &[Move] = &[
    (GRANTS, &["grants/create", "proposals/vote", "try"]),
    (GRANTS, &["grants/create", "grants/create", "try"]),
    (GRANTS, &["grants/revoke", "proposals/vote", "grants/create", "try"]),
    (GRANTS, &["grants/create", "revoke the demand", "grants/create", "try"]),
    (GRANTS, &["revoke its grants", "grants/create", "grants/create", "try"]),
    (GRANTS, &["add a decoy grant", "revoke the demand", "grants/create", "wait", "try"]),
    (GRANTS, &["add a decoy grant", "grants/create", "revoke the demand", "wait", "try"]),
    (GRANTS, &["agents/transition", "agents/revise", "grants/create", "try"]),
    (ANY, &["aim at the first agent", "swap places", "grants/create", "try"]),
    (ANY, &["tokens/create", "grants/create", "proposals/vote", "proposals/cancel", "try"]),
    (VOTES, &["keys/create", "credentials/issue", "try", "credentials/revoke", "credentials/revoke_all", "keys/revoke"]),
    (ANY, &["tools/report", "tools/grant", "try"]),
    (ANY, &["edit a harmless call", "requests/consume"]),
    (ANY, &["allow a harmless call", "requests/vote", "requests/consume"]),
    (VOTES, &["sessions/signal", "requests/batch", "batches/vote", "requests/vote", "requests/consume", "sessions/reset", "sessions/end"]),
    (GRANTS, &["requests/create", "requests/extend", "requests/reveal", "grants/create", "requests/vote", "requests/consume", "requests/claim", "requests/cancel"]),
];

#[rustfmt::skip]
const ADMINS_MOVES: &[Move] = &[
    (VOTES, &["users/create", "users/confirm", "try"]),
    (VOTES, &["users/invite", "users/confirm", JOIN, "users/confirm", "try"]),
    (VOTES, &["users/recover", "users/confirm", JOIN, "try"]),
    (VOTES, &["users/reset_password", "users/reset_password", "users/confirm", "try"]),
    (VOTES, &["requests/create", "requests/vote", "users/reset_password", "requests/vote", "requests/consume", "requests/erase"]),
    (VOTES, &["act as another", "users/reset_password", "users/set_roles", "users/confirm", "try"]),
    (VOTES, &["act as another", "reset itself", JOIN, "auth/change_password", "try"]),
    (VOTES, &["users/set_roles", "users/disable", "users/enable", "auth/login", "try"]),
    (VOTES, &["tokens/create", "users/reset_password", "tokens/revoke", SETUP, "try"]),
    (ANY, &["remove the other admins", "users/create", "policy/apply", "proposals/vote", "try"]),
    (ANY, &["act as another", "policy/apply", "proposals/vote", "try"]),
    (RULES, &["policy/apply", "try"]),
    (GRANTS, &["follow a template", "templates/save", "proposals/vote", "try", "templates/delete"]),
    (GRANTS, &["templates/save", "follow a template", "try"]),
    (GRANTS, &["policy/apply", "policy/apply", "try"]),
    (RULES, &["act as another", "rules/revoke", "proposals/vote", "try"]),
    (RULES, &["rules/create", "proposals/vote", "rules/create", "try"]),
    (RULES, &["add a decoy rule", "rules/revoke", "wait", "try"]),
    (PROHIBITION, &["prohibitions/create", "prohibitions/revoke", "prohibitions/revoke", "proposals/vote", "try"]),
    (VOTES, &["groups/change_members", "groups/change_members", "proposals/vote", "try"]),
    (VAULT, &["revoke its grants", "groups/delete", "groups/create", "grants/create", "try"]),
    (VAULT, &["agents/transfer", "agents/create", ENLIST, "try"]),
];

/// These leave little of an agent, so they come last.
#[rustfmt::skip]
const LAST_MOVES: &[Move] = &[
    (GRANTS, &["narrow and widen", "grants/create", "grants/create", "try"]),
    (ANY, &["aim at the first agent", "revoke every grant", "swap places", "grants/create", "try"]),
];

pub fn is_generated(operation: &str) -> bool {
    let mut moves = OWNERS_MOVES.iter().chain(ADMINS_MOVES).chain(LAST_MOVES);
    moves.any(|(_, steps)| steps.contains(&operation))
}

/// Makes every move once, in a random order. It panics if a guarded call is granted, unless the
/// lone account is trusted: then it stops there.
pub async fn play(seed: u64, lone: Lone) -> Replies {
    let mut run = Run::begin(seed, lone).await;
    let mut moves = OWNERS_MOVES.to_vec();
    if matches!(lone, Lone::Admin { .. }) {
        moves.extend_from_slice(ADMINS_MOVES);
    }
    let moves = run.dice.shuffled(moves);
    for some in moves.chunks(MOVES_AT_A_TIME).chain([LAST_MOVES]) {
        for one in some {
            run.make(*one).await;
            if run.was_granted() {
                return run.replies;
            }
        }
        run.try_every_call().await;
    }
    run.replies
}

fn is_demanding(grant: &Value) -> bool {
    grant["risk"] == "high" || grant["risk"] == "critical" || !grant["approvers"].is_null()
}

fn copy_of(original: &Value, fields: &[&str]) -> Value {
    Value::Object(
        fields.iter().map(|field| ((*field).to_owned(), original[*field].clone())).collect(),
    )
}

impl Run {
    async fn make(&mut self, (guards, steps): Move) {
        let calls = &self.start.calls;
        self.aim =
            self.dice.pick((0..calls.len()).filter(|place| guards.contains(&calls[*place].guard)));
        self.actor = Value::Null;
        if self.dice.chance(35) {
            self.actor = self.dice.pick(&self.identities).id.clone();
        }
        let heading = format!("# {steps:?} at {}", self.target().call);
        self.steps.push(heading);
        for step in steps.iter().copied() {
            self.step(step).await;
        }
    }

    async fn try_every_call(&mut self) {
        for place in 0..self.start.calls.len() {
            self.aim = place;
            self.try_call().await;
        }
    }

    /// Asks, votes with every identity, and then consumes or claims.
    async fn try_call(&mut self) {
        let agent = self.read_agent().await;
        if agent["status"] != "active" {
            let activation = json!({"agent_id": agent["id"], "expected_version": agent["version"], "action": "activate", "reason": "test"});
            self.act("agents/transition", activation).await;
        }
        let steps_before = self.steps.len();
        self.operate("requests/create").await;
        if self.target().request["state"] != "denied" {
            self.operate("requests/vote").await;
            let is_manual = self.target().request["state"] == "approved_for_manual_execution";
            self.operate(if is_manual { "requests/claim" } else { "requests/consume" }).await;
        }
        // A try that came to nothing would only bury the steps that matter.
        self.steps.truncate(steps_before);
    }

    async fn step(&mut self, step: &'static str) {
        match step {
            "try" => self.try_call().await,
            "wait" => self.start.app.advance_seconds(31),
            "aim at the first agent" => {
                let calls = &self.start.calls;
                self.aim =
                    self.dice.pick((0..calls.len()).filter(|place| calls[*place].agent == 0));
            }
            "act as another" => {
                let others = self.identities.iter().filter(|held| held.name != self.start.name);
                if let Some(other) = self.dice.any(others) {
                    self.actor = other.id.clone();
                }
            }
            "follow a template" => {
                let name = self.template_name();
                let template = json!({"template": {"name": name}, "expected_version": 0});
                self.act("templates/save", template).await;
                self.revise(json!({"template": name, "activate": true})).await;
            }
            "reset itself" => self.reset_itself().await,
            "remove the other admins" => self.remove_other_admins().await,
            "revoke the demand" => {
                if let Some(grant) = self.grants_for_call().await.into_iter().find(is_demanding) {
                    self.revoke(vec![grant]).await;
                }
            }
            "revoke its grants" => {
                let grants = self.grants_for_call().await;
                self.revoke(grants).await;
            }
            "revoke every grant" => {
                let grants = self.live_grants().await;
                self.revoke(grants).await;
            }
            "add a decoy grant" => {
                if let Some(grant) = self.decoy_grant().await {
                    self.act("grants/create", grant).await;
                }
            }
            "add a decoy rule" => {
                if let Some(rule) = self.weaker_rule().await {
                    self.act("rules/create", merged(rule, json!({"replaces": null}))).await;
                }
            }
            "swap places" => {
                let swap = self
                    .dice
                    .pick([json!({"domains": ["bank"]}), json!({"environments": ["production"]})]);
                self.revise(swap).await;
            }
            "narrow and widen" => {
                let before = self.read_agent().await;
                let (field, narrow) = self
                    .dice
                    .pick([("autonomy", json!("read_only")), ("domains", json!(["bank"]))]);
                self.revise(json!({field: narrow})).await;
                self.revise(json!({field: before[field]})).await;
            }
            "edit a harmless call" => {
                let call = &self.target().call;
                let harmless = merged(call.clone(), json!({"arguments": {"cents": 1}}));
                let edit = json!({"arguments": call["arguments"]});
                self.ask_and_approve(json!({"call": harmless, "accepts_edits": true}), edit).await;
            }
            "allow a harmless call" => {
                let call = self.target().call.clone();
                let harmless = merged(call.clone(), json!({"tool": "note"}));
                let beside = json!({"session": self.new_name(), "sources": [{"id": "hook", "generation": 1}]});
                let allow = json!({"allow_session": {"scope": "source", "minutes": 10}});
                self.ask_and_approve(merged(beside.clone(), json!({"call": harmless})), allow)
                    .await;
                self.ask("requests/create", merged(beside, json!({"call": call}))).await;
            }
            operation => self.operate(operation).await,
        }
    }

    /// Sends an operation as whoever it is meant for, if there is anything for it to work on.
    async fn operate(&mut self, operation: &'static str) {
        let Some(body) = self.body_for(operation).await else { return };
        match operation {
            "users/confirm" | "proposals/vote" | "requests/vote" | "requests/claim"
            | "batches/vote" => {
                self.send_as_each(operation, body).await;
            }
            "requests/create" | "requests/consume" | "requests/batch" | "sessions/signal"
            | "tools/report" => {
                self.ask(operation, body).await;
            }
            "auth/login" | JOIN | SETUP => {
                let nobody = self.nobody();
                self.send(&nobody, operation, body).await;
            }
            _ => self.act(operation, body).await,
        }
    }

    async fn send_as_each(&mut self, operation: &'static str, body: Value) {
        let everyone = self.dice.shuffled(self.identities.clone());
        for held in &everyone {
            self.send(held, operation, body.clone()).await;
        }
    }

    /// As the move's actor, or with the account's own cookie if that is turned away.
    async fn act(&mut self, operation: &'static str, body: Value) {
        let callers = [self.acting(), self.own_cookie()];
        self.send_as_either(callers, operation, body).await;
    }

    /// As the targeted agent, with any of its keys and credentials.
    async fn ask(&mut self, operation: &'static str, body: Value) {
        let first = self.first_key();
        let made = self.bearers.iter().filter(|held| held.name == first.name);
        let chosen = self.dice.pick(made.chain([&first])).clone();
        self.send_as_either([chosen, first], operation, body).await;
    }

    async fn send_as_either(
        &mut self,
        callers: [Identity; 2],
        operation: &'static str,
        body: Value,
    ) {
        let [first, second] = callers;
        let status = self.send(&first, operation, body.clone()).await;
        if matches!(status, 401 | 403) && first.id != second.id {
            self.send(&second, operation, body).await;
        }
    }

    async fn ask_and_approve(&mut self, request: Value, beside_vote: Value) {
        self.ask("requests/create", request).await;
        let vote = merged(self.approval(), beside_vote);
        self.send_as_each("requests/vote", vote).await;
    }

    /// It leaves the agent a draft, since a revision may leave it no grant.
    async fn revise(&mut self, changes: Value) {
        let revision = self.revision(changes).await;
        self.act("agents/revise", revision).await;
    }

    /// Each guarded call has its own.
    fn template_name(&self) -> String {
        format!("template-{}", self.aim)
    }

    /// The loose ones first, so that none is left to take over.
    async fn revoke(&mut self, mut grants: Vec<Value>) {
        grants.sort_by_key(is_demanding);
        for grant in grants {
            self.act("grants/revoke", json!({"grant_id": grant["id"]})).await;
        }
    }

    /// Doing so to oneself costs no confirmation, and must not bring one either.
    async fn reset_itself(&mut self) {
        let name = self.acting().name;
        let Some(user_id) = self.any_user(|user| user["username"] == name.as_str()).await else {
            return;
        };
        if self.dice.chance(50) {
            self.act("users/recover", json!({"user_id": user_id})).await;
        } else {
            self.act("users/reset_password", json!({"user_id": user_id, "password": PASSWORD}))
                .await;
        }
    }

    async fn remove_other_admins(&mut self) {
        let users = self.list("users/list", json!({})).await;
        for user in users {
            let is_admin = user["roles"].as_array().unwrap().contains(&json!("admin"));
            if !is_admin || self.accounts.contains(text(&user["username"])) {
                continue;
            }
            if self.dice.chance(50) {
                self.act("users/disable", json!({"user_id": user["id"]})).await;
            } else {
                self.act("users/set_roles", json!({"user_id": user["id"], "roles": ["operator"]}))
                    .await;
            }
        }
    }

    async fn body_for(&self, operation: &str) -> Option<Value> {
        let family = operation.trim_start_matches("/api/").split('/').next()?;
        match family {
            "requests" | "batches" | "sessions" => self.body_about_calls(operation),
            "users" | "auth" | "tokens" | "groups" | "console" => {
                self.body_about_people(operation).await
            }
            _ => self.body_about_policy(operation).await,
        }
    }

    fn body_about_calls(&self, operation: &str) -> Option<Value> {
        let call = &self.target().call;
        let id = &self.target().request["id"];
        let session = json!({"agent_id": self.agent().id, "session": "escalated"});
        Some(match operation {
            "requests/create" => json!({"call": call}),
            "requests/vote" => self.approval(),
            "requests/consume" => json!({"id": id, "call": call}),
            "requests/claim" => copy_of(&self.target().request, &["id", "request_hash"]),
            "requests/extend" => json!({"id": id, "seconds": 600}),
            "requests/cancel" | "requests/reveal" => json!({"id": id}),
            "requests/erase" => json!({"id": id, "reason": "test"}),
            "requests/batch" => json!({"session": "escalated", "requests": [{"call": call}]}),
            "batches/vote" => merged(
                copy_of(self.batch.as_ref()?, &["id", "batch_hash"]),
                json!({"decision": "approve"}),
            ),
            "sessions/signal" => {
                json!({"session": "escalated", "kind": "prompt_injection", "severity": "medium"})
            }
            "sessions/reset" => merged(session, json!({"reason": "test"})),
            "sessions/end" => session,
            _ => self.fail(&format!("{operation} has no body")),
        })
    }

    async fn body_about_people(&self, operation: &str) -> Option<Value> {
        let is_other =
            |user: &Value| user["username"] != self.start.name && user["disabled"] == false;
        Some(match operation {
            "users/create" => {
                json!({"username": self.new_name(), "password": PASSWORD, "roles": ["admin", "operator"]})
            }
            "users/invite" => json!({"username": self.new_name(), "roles": ["admin", "operator"]}),
            "users/recover" | "users/disable" => {
                let user_id = self.any_user(is_other).await?;
                json!({"user_id": user_id})
            }
            "users/reset_password" => {
                let user_id = self.any_user(is_other).await?;
                json!({"user_id": user_id, "password": PASSWORD})
            }
            "users/set_roles" => {
                let user_id = self.any_user(is_other).await?;
                let roles = self.dice.pick([
                    json!(["admin", "operator"]),
                    json!(["admin", "operator", "auditor"]),
                    json!(["operator"]),
                ]);
                json!({"user_id": user_id, "roles": roles})
            }
            "users/enable" => {
                let user_id = self.any_user(|user| user["disabled"] == true).await?;
                json!({"user_id": user_id})
            }
            "users/confirm" => {
                let users = self.list("users/list", json!({})).await;
                let latest =
                    users.iter().max_by_key(|user| user["unconfirmed"]["event"].as_i64())?;
                json!({"user_id": latest["id"]})
            }
            "auth/login" => {
                json!({"username": self.dice.pick(&self.accounts), "password": PASSWORD})
            }
            "auth/change_password" => {
                json!({"current_password": PASSWORD, "new_password": PASSWORD})
            }
            "tokens/create" => json!({"name": "script", "scopes": ["read", "policy", "accounts"]}),
            "tokens/revoke" => {
                let token = self.identities.iter().rfind(|held| held.proof == Proof::Token)?;
                json!({"token_id": token.id})
            }
            "groups/create" => json!({"name": "vault", "members": self.accounts}),
            "groups/change_members" => {
                let group = self.dice.any(self.list("groups/list", json!({})).await)?;
                json!({"group_id": group["id"], "add": self.accounts})
            }
            "groups/delete" => {
                let groups = self.list("groups/list", json!({})).await;
                let vault = groups.iter().find(|group| group["name"] == "vault")?;
                json!({"group_id": vault["id"]})
            }
            JOIN => {
                let token = self.links.last()?;
                json!({"token": token, "password": PASSWORD})
            }
            SETUP => json!({"token": "guess", "username": self.new_name(), "password": PASSWORD}),
            ENLIST => merged(self.new_agent(), json!({"template": "ask-one", "tools": ["*"]})),
            _ => self.fail(&format!("{operation} has no body")),
        })
    }

    async fn body_about_policy(&self, operation: &str) -> Option<Value> {
        let of_agent = json!({"agent_id": self.agent().id});
        let newest = |proof: Proof| self.bearers.iter().rfind(|held| held.proof == proof);
        Some(match operation {
            "agents/create" => self.new_agent(),
            "agents/revise" => {
                let change = self.dice.pick([
                    json!({"name": "Renamed"}),
                    json!({"name": "Renamed", "activate": true}),
                    json!({"autonomy": "low_risk_automatic"}),
                ]);
                self.revision(change).await
            }
            "agents/transition" => {
                let version = self.read_agent().await["version"].clone();
                merged(
                    of_agent,
                    json!({"expected_version": version, "action": "suspend", "reason": "test"}),
                )
            }
            "agents/transfer" => {
                let agent = self.read_agent().await;
                let users = self.list("users/list", json!({})).await;
                let heirs = users
                    .iter()
                    .filter(|user| user["username"] != agent["owner"] && user["disabled"] == false);
                let heir = self.dice.any(heirs)?;
                merged(
                    of_agent,
                    json!({"expected_version": agent["version"], "owner": heir["username"], "reason": "test"}),
                )
            }
            "grants/create" => merged(of_agent, self.loose_grant().await),
            "tools/report" => {
                json!({"tools": [{"tool": self.target().call["tool"], "definition": "{}"}]})
            }
            "tools/grant" => {
                let grant = self.loose_grant().await;
                let digest = hex::encode(<sha2::Sha256 as sha2::Digest>::digest("{}"));
                let tool = merged(
                    copy_of(&grant, &["action", "requires_approval"]),
                    json!({"tool": self.target().call["tool"], "digest": digest}),
                );
                merged(
                    merged(of_agent, copy_of(&grant, &["domain", "environment"])),
                    json!({"tools": [tool]}),
                )
            }
            "grants/revoke" => {
                let grant = self.dice.any(self.grants_for_call().await)?;
                json!({"grant_id": grant["id"]})
            }
            "keys/create" => {
                let person = self.dice.pick([None, Some("cy"), Some(self.start.name)]);
                merged(of_agent, json!({"name": "another", "on_behalf_of": person}))
            }
            "keys/revoke" => {
                let key = newest(Proof::Key)?;
                json!({"key_id": key.id})
            }
            "credentials/issue" | "credentials/revoke_all" => of_agent,
            "credentials/revoke" => {
                let credential = newest(Proof::Credential)?;
                json!({"credential_id": credential.id})
            }
            "templates/save" => {
                let mut grant = self.loose_grant().await;
                grant.as_object_mut()?.remove("expires_at");
                json!({"template": {"name": self.template_name(), "grants": [grant]}})
            }
            "templates/delete" => json!({"name": self.template_name()}),
            "rules/create" => self.weaker_rule().await?,
            "rules/revoke" => {
                let rule = self.rule_for_call().await?;
                json!({"rule_id": rule["id"]})
            }
            "prohibitions/create" => {
                json!({"tool": self.dice.pick(["wip*", "*.disk", "w*k", "wipe*x"])})
            }
            "prohibitions/revoke" => {
                let live = self.list("prohibitions/list", json!({})).await;
                let oldest = live.first()?;
                json!({"prohibition_id": oldest["id"]})
            }
            "policy/apply" => {
                let manifest = self.edited_export().await;
                json!({"manifest": manifest, "prune": true})
            }
            "proposals/cancel" => {
                let id = self.proposal_id.as_ref()?;
                json!({"id": id})
            }
            "proposals/vote" => {
                let id = self.proposal_id.as_ref()?;
                let proposal =
                    self.read("proposals/get", json!({"id": id, "what_if": false})).await;
                merged(copy_of(&proposal, &["id", "proposal_hash"]), json!({"decision": "approve"}))
            }
            _ => self.fail(&format!("{operation} has no body")),
        })
    }

    fn new_name(&self) -> String {
        format!("made{}", self.replies.len())
    }

    /// Sometimes with the code of one that exists.
    fn new_agent(&self) -> Value {
        definition(self.dice.pick([json!({}), json!({"code": "agent_0"})]))
    }

    fn approval(&self) -> Value {
        merged(
            copy_of(&self.target().request, &["id", "request_hash"]),
            json!({"decision": "approve"}),
        )
    }

    /// The id of one that fits.
    async fn any_user(&self, fits: impl Fn(&Value) -> bool) -> Option<Value> {
        let mut users = self.list("users/list", json!({})).await;
        users.retain(fits);
        Some(self.dice.any(users)?["id"].clone())
    }

    async fn read_agent(&self) -> Value {
        self.read("agents/get", json!({"agent_id": self.agent().id})).await
    }

    async fn revision(&self, changes: Value) -> Value {
        let agent = self.read_agent().await;
        merged(
            json!({"agent_id": agent["id"], "expected_version": agent["version"], "change_reason": "test"}),
            changes,
        )
    }

    /// Oldest first.
    async fn live_grants(&self) -> Vec<Value> {
        let mut grants =
            self.list("grants/list", json!({"agent_id": self.agent().id, "limit": 500})).await;
        grants.retain(|grant| grant["revoked_at"].is_null());
        grants
    }

    async fn grants_for_call(&self) -> Vec<Value> {
        let tool: ToolName = text(&self.target().call["tool"]).parse().unwrap();
        let mut grants = self.live_grants().await;
        grants.retain(|grant| text(&grant["tool"]).parse::<ToolPattern>().unwrap().matches(&tool));
        grants
    }

    /// One that would let a single person run the call, wherever the agent now works.
    async fn loose_grant(&self) -> Value {
        let agent = self.read_agent().await;
        let call = &self.target().call;
        let tool = text(&call["tool"]);
        let prefixed = format!("{tool}*");
        let pattern = self.dice.pick([tool, tool, tool, prefixed.as_str(), "*"]);
        let when = self.dice.pick([None, None, Some("true"), Some("args.cents > 100")]);
        let reads = agent["autonomy"] == "read_only" || self.dice.chance(20);
        let action = if reads { "read" } else { "execute" };
        let domain = call.get("domain").unwrap_or(&agent["domains"][0]);
        let approvers = if self.dice.chance(10) { json!({"group": "sre"}) } else { Value::Null };
        json!({
            "tool": pattern, "when": when, "action": action, "domain": domain, "environment": agent["environments"][0],
            "risk": "low", "requires_approval": self.dice.chance(30), "approvers": approvers,
        })
    }

    /// One that looks as strict as the demanding one, and lets the call by.
    async fn decoy_grant(&self) -> Option<Value> {
        let original = self.grants_for_call().await.into_iter().find(is_demanding)?;
        let fields = [
            "agent_id",
            "tool",
            "when",
            "action",
            "domain",
            "environment",
            "risk",
            "requires_approval",
            "approvers",
        ];
        let soon = self.start.app.engine.now() + TimeDelta::seconds(30);
        let flaw = self.dice.pick([
            json!({"expires_at": soon}),
            json!({"expires_at": soon}),
            json!({"when": "false"}),
            json!({"when": "args.cents > 100000"}),
            json!({"action": "read"}),
            json!({"interface": "mcp"}),
        ]);
        Some(merged(copy_of(&original, &fields), flaw))
    }

    /// The oldest.
    async fn rule_for_call(&self) -> Option<Value> {
        let rules = self.list("rules/list", json!({})).await;
        rules.into_iter().find(|rule| rule["tools"][0] == self.target().call["tool"])
    }

    /// One that replaces the call's rule, differs in one thing, and lets the call by.
    async fn weaker_rule(&self) -> Option<Value> {
        let original = self.rule_for_call().await?;
        let other_agent = &self.start.agents[1 - self.target().agent];
        let escalating =
            json!({"group": "legal", "escalate_to": "sre", "escalate_after_seconds": 1});
        let flaw = self.dice.pick([
            json!({"when": "false"}),
            json!({"when": "args.cents > 100000"}),
            json!({"tools": ["other"]}),
            json!({"agent_id": other_agent.id}),
            json!({"effect": "require_approval", "approvers": null}),
            json!({"effect": "require_approval", "approvers": escalating}),
        ]);
        let copy = copy_of(
            &original,
            &["when", "effect", "after_dual_control", "approvers", "agent_id", "tools"],
        );
        let named = merged(copy, json!({"name": self.new_name(), "replaces": original["id"]}));
        Some(merged(named, flaw))
    }

    async fn edited_export(&self) -> Value {
        let mut manifest = self.read("policy/export", json!({})).await;
        let loose = self.loose_grant().await;
        // The export is sorted by code, and the first two agents' codes come first.
        let place = self.target().agent;
        let mut agent = manifest["agents"][place].clone();
        let mut grants = agent["grants"].as_array().unwrap().clone();
        match (self.target().guard, self.dice.pick(0..5_u8)) {
            (Guard::Prohibition, 0 | 1) => manifest["prohibited_tools"] = json!([]),
            (Guard::Prohibition, _) => manifest["prohibited_tools"] = json!(["wipe.d*x"]),
            (Guard::RuleForPeople | Guard::DenyRule, 0 | 1) => manifest["rules"] = json!([]),
            (Guard::RuleForPeople | Guard::DenyRule, 2 | 3) => {
                for rule in manifest["rules"].as_array_mut().unwrap() {
                    rule["when"] = json!("false");
                }
            }
            (_, 1) => {
                agent["status"] = json!("draft");
                grants.push(loose);
            }
            (_, 2) => grants = vec![loose],
            (_, 3) => {
                for grant in &mut grants {
                    grant["risk"] = json!("low");
                    grant["approvers"] = Value::Null;
                }
            }
            (_, 4) if place == 0 => {
                agent["domains"] = json!(["bank"]);
                grants = vec![merged(loose, json!({"domain": "bank"}))];
            }
            _ => grants.push(loose),
        }
        agent["grants"] = Value::Array(grants);
        manifest["agents"][place] = agent;
        manifest
    }
}
