//! An account that one admin has made, reset or promoted is no second person until someone else says so.

use serde_json::{Value, json};

use crate::harness::*;

/// Who could be using the account. Null if it counts as a separate person.
async fn holders(person: &Client) -> Value {
    person.ok("auth/me", json!({})).await["unconfirmed"]["by"].clone()
}

async fn join(app: &App, token: &str) -> Client {
    let joined = app
        .anonymous
        .post("/api/console/join", json!({"token": token, "password": PASSWORD}))
        .await;
    app.anonymous.with_header("cookie", joined.cookie())
}

#[tokio::test]
async fn an_admin_cannot_make_a_second_account_and_vote_with_both() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.second_admin().await;
    let made = app.operator("made").await;
    assert_eq!(holders(&made).await, json!(["admin"]));

    let request = agent.ask("dual").await;
    app.admin.approve(&request).await;
    made.vote(&request, "approve").await.refused(403);
    assert_eq!(agent.consume(&request).await, "pending");
    assert_eq!(made.approve(&agent.ask("single").await).await["state"], "authorized");

    assert_eq!(second.confirm(&made).await.ok()["unconfirmed"], Value::Null);
    assert_eq!(app.database.events_of("user.confirmed").await[0]["actor"]["username"], "second");
    let later = agent.ask("dual").await;
    app.admin.approve(&later).await;
    made.approve(&later).await;
    assert_eq!(agent.consume(&later).await, "granted");
}

#[tokio::test]
async fn neither_an_admin_nor_their_token_can_reset_two_approvers_and_vote_as_each() {
    for uses_token in [false, true] {
        let app = App::start().await;
        let agent = app.agent().await;
        let approvers = [app.operator("one").await, app.operator("two").await];
        app.second_admin().await;
        let by = if uses_token { app.admin.token(&["accounts"]).await } else { app.admin.clone() };
        let mut taken = Vec::new();
        for approver in &approvers {
            taken.push(app.take_over(&by, approver).await);
        }

        let request = agent.ask("dual").await;
        for voter in &taken {
            voter.vote(&request, "approve").await.refused(403);
        }
        assert_eq!(agent.consume(&request).await, "pending");
    }
}

#[tokio::test]
async fn taking_over_the_other_admin_brings_no_second_key() {
    let app = App::start().await;
    let agent = app.agent().await;
    let taken = app.take_over(&app.admin, &app.second_admin().await).await;
    let grant = agent.grant_body(json!({"tool": "dual", "when": "true"}));

    let own = app.admin.propose("grants/create", grant.clone()).await;
    taken.vote_on_proposal(&own, "approve").await.refused(403);
    let theirs = taken.propose("grants/create", grant).await;
    app.admin.vote_on_proposal(&theirs, "approve").await.refused(403);
    for confirmer in [&app.admin, &taken] {
        confirmer.confirm(&taken).await.refused(403);
    }
}

#[tokio::test]
async fn the_second_admin_and_all_before_count_and_each_later_way_in_does_not() {
    let app = App::start().await;
    let recovered = app.operator("recovered").await;
    let demoted = app.person("demoted", &["operator", "auditor"]).await;
    let to_operator = app.person("to-operator", &["auditor"]).await;
    let to_admin = app.operator("to-admin").await;
    let second = app.second_admin().await;
    for person in [&app.admin, &second, &recovered, &demoted, &to_operator, &to_admin] {
        assert_eq!(holders(person).await, Value::Null);
    }

    for (person, role, expected) in [
        (&demoted, "operator", Value::Null),
        (&to_operator, "operator", json!(["admin"])),
        (&to_admin, "admin", json!(["admin"])),
    ] {
        app.admin
            .ok("users/set_roles", json!({"user_id": person.id().await, "roles": [role]}))
            .await;
        assert_eq!(holders(person).await, expected);
    }

    let recovery = second.ok("users/recover", json!({"user_id": recovered.id().await})).await;
    assert_eq!(holders(&recovered).await, Value::Null);
    assert_eq!(holders(&join(&app, token_in(&recovery)).await).await, json!(["second"]));

    let invitation =
        app.admin.ok("users/invite", json!({"username": "invited", "roles": ["operator"]})).await;
    second.post("users/confirm", json!({"user_id": invitation["user"]["id"]})).await.refused(409);
    assert_eq!(holders(&join(&app, token_in(&invitation)).await).await, json!(["admin"]));
}

#[tokio::test]
async fn what_an_account_does_to_itself_neither_costs_nor_brings_a_confirmation() {
    let app = App::start().await;
    let second = app.second_admin().await;
    let made = app.person("made", &["admin"]).await;
    for (person, expected) in [(second, Value::Null), (made, json!(["admin"]))] {
        let id = person.id().await;
        person.ok("users/set_roles", json!({"user_id": id, "roles": ["admin", "operator"]})).await;
        let person = app.take_over(&person, &person).await;
        let link = person.ok("users/recover", json!({"user_id": id})).await;
        let person = join(&app, token_in(&link)).await;
        let change = json!({"current_password": PASSWORD, "new_password": PASSWORD});
        assert_eq!(person.ok("auth/change_password", change).await["unconfirmed"]["by"], expected);
    }
}

#[tokio::test]
async fn only_a_signed_in_confirmed_admin_who_had_no_hand_in_it_confirms() {
    let app = App::start().await;
    let operator = app.operator("operator").await;
    let victim = app.operator("victim").await;
    let second = app.second_admin().await;
    let puppet = app.person("puppet", &["admin"]).await;
    let bystander = app.person("bystander", &["admin"]).await;
    let taken = app.take_over(&puppet, &victim).await;
    assert_eq!(holders(&taken).await, json!(["admin", "puppet"]));

    let token = second.token(&["read", "policy", "accounts"]).await;
    for confirmer in [&app.admin, &puppet, &bystander, &operator, &token, &taken] {
        confirmer.confirm(&taken).await.refused(403);
    }
    second.confirm(&taken).await.ok();
    assert_eq!(holders(&taken).await, Value::Null);
}

#[tokio::test]
async fn a_confirmation_is_for_the_account_as_it_was_seen() {
    let app = App::start().await;
    let second = app.second_admin().await;
    let made = app.operator("made").await;
    let seen = made.ok("auth/me", json!({})).await;
    let again = app.take_over(&app.admin, &made).await.ok("auth/me", json!({})).await;
    let confirming =
        |user: &Value| json!({"user_id": user["id"], "event": user["unconfirmed"]["event"]});

    assert_eq!(second.post("users/confirm", confirming(&seen)).await.refused(409)["code"], "stale");
    second.ok("users/confirm", confirming(&again)).await;
}

#[tokio::test]
async fn two_groups_are_two_people_and_one_group_is_a_single_approval() {
    let app = App::start().await;
    let agent = app.agent().await;
    let lawyer = app.operator("lawyer").await;
    for (group, member) in [("sre", "admin"), ("legal", "lawyer")] {
        app.group(group, &[member]).await;
    }
    app.grant(&agent, json!({"tool": "sign", "approvers": {"group": "sre"}})).await;
    let rule = json!({"name": "legal", "when": "true", "effect": "require_approval", "approvers": {"group": "legal"}});
    app.admin.ok("rules/create", rule).await;
    app.second_admin().await;
    let taken = app.take_over(&app.admin, &lawyer).await;

    let request = agent.ask("sign").await;
    taken.vote(&request, "approve").await.refused(403);
    app.admin.approve(&request).await;
    taken.vote(&request, "approve").await.refused(403);
    assert_eq!(taken.approve(&agent.ask("single").await).await["state"], "authorized");
}

#[tokio::test]
async fn whoever_runs_the_server_is_the_way_back_in() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.disable(&app.second_admin().await).await;
    let confirmed = app.person("confirmed", &["admin"]).await;
    app.operator("reset").await;
    app.operator("recovered").await;
    let home = tempfile::tempdir().unwrap();
    let user = |action: &str, name: &str| {
        Process::run(home.path(), |command| {
            command.args(["user", action, name, "--database-url", &app.database.url])
        })
    };

    assert_eq!(user("confirm", "nobody").0, 1);
    let (code, printed) = user("confirm", "confirmed");
    assert_eq!(code, 0, "{printed}");
    assert_eq!(
        app.database.events_of("user.confirmed").await[0]["actor"],
        json!({"type": "machine"})
    );
    let proposal = app
        .admin
        .propose("grants/create", agent.grant_body(json!({"tool": "dual", "when": "true"})))
        .await;
    confirmed.vote_on_proposal(&proposal, "approve").await.ok();

    let (_, printed) = user("reset-password", "reset");
    let line = printed.lines().find(|line| line.contains("The new password")).unwrap();
    let signed_in =
        app.anonymous.try_password("reset", line.rsplit(' ').next().unwrap()).await.ok();
    assert_eq!(signed_in["unconfirmed"], Value::Null);

    let (_, printed) = user("recover", "recovered");
    let token = printed.split_once("token=").unwrap().1.split_whitespace().next().unwrap();
    assert_eq!(holders(&join(&app, token).await).await, Value::Null);
}

#[tokio::test]
async fn whoever_set_an_account_up_keeps_no_token_of_it() {
    for is_confirmed_first in [true, false] {
        let app = App::start().await;
        let second = app.second_admin().await;
        let made = app.person("made", &["admin"]).await;
        let left_behind = made.token(&["read", "policy", "accounts"]).await;
        left_behind.ok("agents/list", json!({})).await;

        if is_confirmed_first {
            second.confirm(&made).await.ok();
        } else {
            let change = json!({"current_password": PASSWORD, "new_password": PASSWORD});
            made.ok("auth/change_password", change).await;
        }
        left_behind.post("agents/list", json!({})).await.refused(401);
    }
}

#[tokio::test]
async fn a_token_does_not_become_a_second_person_by_resetting_its_own_account() {
    let app = App::start().await;
    let second = app.second_admin().await;
    let token = second.token(&["accounts"]).await;
    assert_eq!(holders(&app.take_over(&token, &second).await).await, json!(["second"]));
}

#[tokio::test]
async fn one_admin_can_promote_and_confirm_an_account_that_the_other_made() {
    let app = App::start().await;
    let second = app.second_admin().await;
    let made = app.operator("made").await;
    second.ok("users/set_roles", json!({"user_id": made.id().await, "roles": ["admin"]})).await;
    assert_eq!(holders(&made).await, json!(["admin"]));
    second.confirm(&made).await.ok();
}
