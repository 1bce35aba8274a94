//! Settings come from outside the database, so a start logs how they differ from the last one's.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use twokey_core::Days;
use twokey_policy::TrajectorySettings;

use super::{Limits, SignInSettings};
use crate::{
    Engine, Error, StoreError,
    event::{Actor, Happened},
    store::Write,
};

/// All but secrets and addresses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedSettings {
    pub verifier_key: String,
    limits: Limits,
    sign_in: SignInSettings,
    trajectory: TrajectorySettings,
    reviewer: Value,
    oidc: Value,
    retention_days: Option<Days>,
    trusted_proxies: Vec<IpAddr>,
}

impl Engine {
    pub async fn log_settings(&self) -> Result<(), Error> {
        self.write(|tx| Box::pin(async { Ok(log(tx).await?) })).await
    }
}

pub async fn last_logged(tx: &mut Write) -> Result<Option<LoggedSettings>, StoreError> {
    Ok(match tx.read().last_event_of_kind("settings.changed").await?.map(|event| event.happened) {
        Some(Happened::SettingsChanged { settings, .. }) => Some(*settings),
        _ => None,
    })
}

async fn log(tx: &mut Write) -> Result<(), StoreError> {
    let (before, now) = (last_logged(tx).await?, tx.settings());
    let settings = LoggedSettings {
        verifier_key: now.signing_key.verifier_key(),
        limits: now.limits,
        sign_in: now.sign_in,
        trajectory: now.trajectory,
        reviewer: json!(now.reviewer),
        oidc: json!(now.oidc),
        retention_days: now.retention_days,
        trusted_proxies: now.trusted_proxies.clone(),
    };
    let mut changed = Vec::new();
    if let Some(before) = &before {
        compare("", &json!(before), &json!(settings), &mut changed);
        if changed.is_empty() {
            return Ok(());
        }
    }
    let drops_touch = before.as_ref().is_some_and(|before| {
        before.sign_in.passkey_for_dual_control && !settings.sign_in.passkey_for_dual_control
    });
    let loosens = drops_touch
        || settings
            .trajectory
            .is_looser_than(&before.map(|before| before.trajectory).unwrap_or_default());
    tx.record(
        Actor::Machine,
        None,
        Happened::SettingsChanged { settings: Box::new(settings), changed, loosens },
    )
    .await
}

fn compare(path: &str, before: &Value, after: &Value, changed: &mut Vec<String>) {
    match after {
        Value::Object(members) => {
            for (name, member) in members {
                compare(
                    &format!("{path}.{name}"),
                    before.get(name).unwrap_or(&Value::Null),
                    member,
                    changed,
                );
            }
        }
        _ if before != after => {
            changed.push(format!("{} {before} → {after}", path.trim_start_matches('.')))
        }
        _ => {}
    }
}
