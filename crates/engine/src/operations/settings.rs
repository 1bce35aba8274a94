//! Settings come from outside the database, so a start logs how they differ from the last one's.

use serde_json::{Value, json};
use twokey_core::Problem;

use crate::{
    Engine, Error, StoreError,
    model::{
        error::conflict,
        event::{Actor, EventKind},
        settings::{Settings, logged::LoggedSettings},
    },
    store::Transaction,
};

const NEW_SIGNING_KEY: &str = "the signing key is not the one of the last start: signing.key is missing or has changed, \
    or TWOKEY_SIGNING_KEY has. Unless you put it back and start again, auditors need the new verifier key beside the old one";
const NEW_CREDENTIAL_SECRET: &str = "the credential secret is not the one of the last start: credential.key is missing or has \
    changed, or TWOKEY_CREDENTIAL_SECRET has. Unless you put it back and start again, short-lived credentials stop working, \
    and each notification channel needs its destination entered again";

impl LoggedSettings {
    fn of(settings: &Settings) -> Self {
        let fingerprint = |purpose: &str| -> String {
            settings.credential_secret.derive(purpose).chars().take(16).collect()
        };
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            verifier_key: settings.signing_key.verifier_key(),
            credential_fingerprint: fingerprint("fingerprint"),
            limits: json!(settings.limits),
            sign_in: settings.sign_in,
            trajectory: settings.trajectory,
            reviewer: json!(settings.reviewer),
            reviewer_url_fingerprint: settings
                .reviewer
                .url
                .as_ref()
                .map(|url| fingerprint(&format!("reviewer {url}"))),
            oidc: json!(settings.oidc),
            retention_days: settings.retention_days,
            archive_days: settings.archive.as_ref().map(|archive| archive.days),
            trusted_proxies: settings.trusted_proxies.clone(),
        }
    }
}

impl Engine {
    /// Replicas with different keys would refuse each other's credentials and sign one log twice over,
    /// so on a shared database new keys must be asked for.
    pub async fn log_start(&self, accepts_new_keys: bool) -> Result<(), Error> {
        self.require_not_moved().await?;
        let needs_same_keys = self.0.store.is_shared() && !accepts_new_keys;
        let warnings = self.write(move |tx| Box::pin(log(tx, needs_same_keys))).await?;
        for warning in warnings {
            tracing::warn!("{warning}");
        }
        // The last run may have stopped before it could.
        self.clear_journal().await;
        Ok(())
    }

    /// Set if another replica has started with other keys since this one did.
    pub(crate) async fn outdated_keys(&self) -> Result<Option<Problem>, StoreError> {
        if !self.0.store.is_shared() {
            return Ok(None);
        }
        let last = self.0.store.reader().await?.last_logged_settings().await?;
        let Some(last) = last else { return Ok(None) };
        Ok(require_same_keys(&last, &LoggedSettings::of(self.settings())).err())
    }
}

/// Returns what whoever starts Twokey must be warned of.
async fn log(tx: &mut Transaction, needs_same_keys: bool) -> Result<Vec<&'static str>, Error> {
    let mut warnings = Vec::new();
    let before = tx.read().last_logged_settings().await?;
    let settings = LoggedSettings::of(tx.settings());
    let mut changed = Vec::new();
    if let Some(before) = &before {
        if needs_same_keys {
            require_same_keys(before, &settings)?;
        }
        compare("", &json!(before), &json!(settings), &mut changed);
        if changed.is_empty() {
            return Ok(warnings);
        }
        if before.verifier_key != settings.verifier_key {
            warnings.push(NEW_SIGNING_KEY);
        }
        if before.credential_fingerprint != settings.credential_fingerprint {
            warnings.push(NEW_CREDENTIAL_SECRET);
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
        EventKind::SettingsChanged { settings: Box::new(settings), changed, loosens },
    );
    Ok(warnings)
}

fn require_same_keys(before: &LoggedSettings, now: &LoggedSettings) -> Result<(), Problem> {
    let same_key = before.verifier_key == now.verifier_key;
    let same_secret = before.credential_fingerprint == now.credential_fingerprint;
    let which = match (same_key, same_secret) {
        (true, true) => return Ok(()),
        (false, true) => "signing key is not the one",
        (true, false) => "credential secret is not the one",
        (false, false) => "signing key and credential secret are not those",
    };
    Err(conflict(format!(
        "This process's {which} that the database was last started with. Give every replica the same \
         signing.key and credential.key in its data folder, or the same TWOKEY_SIGNING_KEY and TWOKEY_CREDENTIAL_SECRET. \
         To change them, stop all replicas and start one with --accept-new-keys."
    )))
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
