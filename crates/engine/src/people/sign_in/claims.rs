//! From what a provider says of a person to their account, roles and groups.

use serde_json::Value;
use twokey_core::{Role, SignInMethod, UserId, Username};

use crate::{
    Caller, Error,
    model::{
        caller,
        error::{conflict, forbidden},
        event::{Actor, EventKind},
        governance::Account,
        settings::oidc::OidcSettings,
        sign_in::{ProviderIdentity, SignIn},
    },
    people::{account, confirmation::confirm, group::set_membership, user::add_user},
    store::Transaction,
};

/// A claim's own name, which may hold dots, or else a path such as `realm_access.roles`.
fn values<'a>(claims: &'a Value, name: &str) -> Vec<&'a str> {
    let nested = || name.split('.').try_fold(claims, |inner, part| inner.get(part));
    match claims.get(name).or_else(nested) {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
        Some(Value::String(text)) => vec![text.as_str()],
        _ => Vec::new(),
    }
}

pub async fn admit(
    tx: &mut Transaction,
    settings: &OidcSettings,
    identity: ProviderIdentity,
    claims: &Value,
    connects: Option<SignIn>,
) -> Result<SignIn, Error> {
    let roles_claim = settings.roles_claim.as_deref().unwrap_or("groups");
    let held = values(claims, roles_claim);
    let gives = |wanted: &[String]| {
        wanted.iter().any(|value| value == "*" || held.contains(&value.as_str()))
    };
    let roles: Vec<Role> =
        settings.roles.iter().filter(|(_, wanted)| gives(wanted)).map(|(role, _)| *role).collect();
    let governance = tx.governance();
    let known = governance.accounts().find(|account| account.identity.as_ref() == Some(&identity));
    if roles.is_empty() {
        if let Some(account) = known {
            account::follow_provider(tx, account.user.id, roles).await?;
        }
        return Err(forbidden(&format!("The provider gives you no role in Twokey: nothing in your “{roles_claim}” claim is listed under oidc.roles.")).into());
    }
    let user_id = match (known, connects) {
        (Some(account), Some(sign_in)) if account.user.id != sign_in.user_id => {
            return Err(conflict(format!(
                "That identity belongs to the account {}.",
                account.user.username
            ))
            .into());
        }
        (Some(account), _) if account.user.disabled => {
            return Err(forbidden("Your account is disabled.").into());
        }
        (Some(account), _) => account.user.id,
        (None, Some(sign_in)) => connect(tx, sign_in, identity, &roles).await?,
        (None, None) => {
            let name = username(settings, claims)?;
            if governance.account_named(&name).is_some() {
                let advice = "If it is yours, sign in to it and connect single sign-on on your account's page.";
                return Err(conflict(format!("An account called {name} exists. {advice}")).into());
            }
            let set_identity = |account: &mut Account| account.identity = Some(identity);
            let account = add_user(tx, Actor::System, name, roles.clone(), set_identity).await?;
            account.user.id
        }
    };
    account::follow_provider(tx, user_id, roles).await?;
    confirm(tx, Actor::System, user_id).await?;

    let groups_claim = settings.groups_claim.as_deref().unwrap_or("groups");
    if !groups_claim.is_empty() {
        let held = values(claims, groups_claim);
        for group in governance.groups() {
            let is_member = match settings.groups.get(&group.name) {
                Some(wanted) => wanted.iter().any(|value| held.contains(&value.as_str())),
                None => held.iter().any(|value| {
                    value.trim_start_matches('/').eq_ignore_ascii_case(group.name.as_str())
                }),
            };
            set_membership(tx, &Actor::System, user_id, &group.name, is_member).await?;
        }
    }
    Ok(SignIn::of(tx.governance().account(user_id)?, SignInMethod::Oidc, tx.now()))
}

fn username(settings: &OidcSettings, claims: &Value) -> Result<Username, Error> {
    let names = match settings.username_claim.as_deref() {
        Some(name) => vec![name],
        None => vec!["preferred_username", "email"],
    };
    let usable =
        names.iter().flat_map(|name| values(claims, name)).find_map(|value| value.parse().ok());
    let message = || {
        format!(
            "The provider gave no usable username in “{}”. An admin can name another claim in oidc.username_claim.",
            names.join("” or “")
        )
    };
    Ok(usable.ok_or_else(|| forbidden(&message()))?)
}

async fn connect(
    tx: &mut Transaction,
    sign_in: SignIn,
    identity: ProviderIdentity,
    roles: &[Role],
) -> Result<UserId, Error> {
    let governance = tx.governance();
    let caller = Caller::from(caller::Identity::Browser(sign_in));
    let person = caller.person(&governance)?;
    if !roles.contains(&Role::Admin) {
        account::require_other_admin(person.user, tx)?;
    }
    let account = Account {
        identity: Some(identity),
        password_hash: None,
        ..governance.account(person.user.id)?.clone()
    };
    account::start_afresh(tx, person.actor(), account, EventKind::ProviderConnected {}).await?;
    Ok(person.user.id)
}
