//! WebAuthn's ceremonies. Their state travels sealed with the browser, so any replica can finish
//! one, and a stranger who starts them stores nothing. Each is marked as spent when it is used.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use twokey_core::{Challenge, Label, Passkey, Problem, Purpose, Time, Touch, User, UserId};
use url::Url;
use webauthn_rs::prelude::{
    self as web, DiscoverableAuthentication, PasskeyAuthentication, PasskeyRegistration,
    PublicKeyCredential, Webauthn, WebauthnBuilder,
};

use crate::{
    Engine, Error, Settings,
    model::{
        digest,
        error::{conflict, forbidden},
        governance::{Account, Governance},
        seal::Sealed,
        sign_in::StoredPasskey,
    },
    store::{
        Transaction,
        passkey::{Answered, PasskeyAssertion, refused},
    },
};

const TIME_TO_ANSWER: TimeDelta = TimeDelta::minutes(5);
const MOST_PASSKEYS: usize = 20;

#[derive(Serialize, Deserialize)]
struct State {
    expires_at: Time,
    ceremony: Ceremony,
}

#[derive(Serialize, Deserialize)]
enum Ceremony {
    Register(UserId, PasskeyRegistration),
    SignIn(DiscoverableAuthentication),
    Confirm(UserId, Purpose, PasskeyAuthentication),
}

impl Sealed for State {
    const LABEL: &str = "passkey challenge";
}

pub type NewKey = Answered<web::Passkey>;

/// Browsers bind a passkey to a host name, never to an address, and need https except on localhost.
pub fn origin(settings: &Settings) -> Option<Url> {
    let mut url = settings.public_url.clone();
    if matches!(url.host_str(), Some("127.0.0.1" | "[::1]")) {
        url.set_host(Some("localhost")).ok()?;
    }
    let name = url.domain()?;
    (settings.is_https() || name == "localhost" || name.ends_with(".localhost")).then_some(url)
}

fn credential<T: DeserializeOwned>(touch: &Touch) -> Result<T, Problem> {
    T::deserialize(&touch.credential).map_err(refused)
}

impl Engine {
    fn webauthn(&self) -> Result<Webauthn, Problem> {
        let unusable = || {
            conflict(
                "Passkeys need a public URL with https and a host name. An admin sets it with --public-url.",
            )
        };
        let origin = origin(self.settings()).ok_or_else(unusable)?;
        let builder = WebauthnBuilder::new(origin.domain().unwrap_or_default(), &origin);
        builder.and_then(|builder| builder.rp_name("Twokey").build()).map_err(|_| unusable())
    }

    fn challenge(&self, options: Value, ceremony: Ceremony) -> Result<Challenge, Error> {
        Ok(Challenge {
            options,
            state: State { expires_at: self.now() + TIME_TO_ANSWER, ceremony }
                .seal(self.settings())?,
        })
    }

    fn answered<T>(
        &self,
        touch: &Touch,
        verify: impl FnOnce(Webauthn, Ceremony) -> Result<(UserId, T), Problem>,
    ) -> Result<Answered<T>, Problem> {
        let State { expires_at, ceremony } =
            State::unseal(&touch.state, self.settings()).ok_or_else(|| refused("unknown state"))?;
        let (user_id, result) = verify(self.webauthn()?, ceremony)?;
        Ok(Answered { state_digest: digest::of_secret(&touch.state), expires_at, user_id, result })
    }

    /// The authenticator must not replace any of the `existing` passkeys.
    pub(super) fn challenge_to_register(
        &self,
        user: &User,
        existing: &[StoredPasskey],
    ) -> Result<Challenge, Error> {
        let name = user.username.as_str();
        let known = existing.iter().map(|stored| stored.key.cred_id().clone()).collect();
        let (asked, state) = self
            .webauthn()?
            .start_passkey_registration(user.id.into(), name, name, Some(known))
            .map_err(refused)?;
        let mut options = json!(asked.public_key);
        // So that signing in needs no username, and tells a stranger nothing about accounts.
        if let Some(selection) =
            options.get_mut("authenticatorSelection").and_then(Value::as_object_mut)
        {
            selection.extend([
                ("residentKey".into(), "required".into()),
                ("requireResidentKey".into(), true.into()),
            ]);
        }
        self.challenge(options, Ceremony::Register(user.id, state))
    }

    pub(super) fn check_registration(
        &self,
        touch: &Touch,
        user: UserId,
    ) -> Result<NewKey, Problem> {
        self.answered(touch, |webauthn, ceremony| match ceremony {
            Ceremony::Register(asker, state) if asker == user => {
                let key = webauthn.finish_passkey_registration(&credential(touch)?, &state);
                Ok((user, key.map_err(refused)?))
            }
            _ => Err(refused("another ceremony")),
        })
    }

    pub(super) fn challenge_to_sign_in(&self) -> Result<Challenge, Error> {
        let (asked, state) =
            self.webauthn()?.start_discoverable_authentication().map_err(refused)?;
        self.challenge(json!(asked.public_key), Ceremony::SignIn(state))
    }

    pub(super) fn check_sign_in(
        &self,
        touch: &Touch,
        governance: &Governance,
    ) -> Result<PasskeyAssertion, Problem> {
        self.answered(touch, |webauthn, ceremony| {
            let Ceremony::SignIn(state) = ceremony else { return Err(refused("another ceremony")) };
            let answer: PublicKeyCredential = credential(touch)?;
            let (user, key_id) =
                webauthn.identify_discoverable_authentication(&answer).map_err(refused)?;
            let keys = &governance.account(user.into()).map_err(refused)?.passkeys;
            let stored = keys
                .iter()
                .find(|stored| stored.key.cred_id()[..] == *key_id)
                .ok_or_else(|| refused("unknown passkey"))?;
            let result =
                webauthn.finish_discoverable_authentication_v2(&answer, state, &stored.key);
            Ok((user.into(), result.map_err(refused)?))
        })
    }

    pub(super) fn challenge_to_confirm(
        &self,
        user: UserId,
        keys: &[&StoredPasskey],
        purpose: Purpose,
    ) -> Result<Challenge, Error> {
        let keys: Vec<_> = keys.iter().map(|stored| stored.key.clone()).collect();
        let (asked, state) =
            self.webauthn()?.start_passkey_authentication(&keys).map_err(refused)?;
        self.challenge(json!(asked.public_key), Ceremony::Confirm(user, purpose, state))
    }

    pub(crate) fn check_touch(
        &self,
        touch: &Touch,
        user: UserId,
        purpose: &Purpose,
    ) -> Result<PasskeyAssertion, Problem> {
        self.answered(touch, |webauthn, ceremony| match ceremony {
            Ceremony::Confirm(asker, given_for, state)
                if asker == user && given_for == *purpose =>
            {
                let result = webauthn.finish_passkey_authentication(&credential(touch)?, &state);
                Ok((user, result.map_err(refused)?))
            }
            _ => Err(forbidden("This touch of a passkey was given for something else.")),
        })
    }
}

impl NewKey {
    /// The caller must save the account, and record the next event about it.
    pub async fn add_to(
        self,
        tx: &mut Transaction,
        account: &mut Account,
        name: Label,
    ) -> Result<Passkey, Error> {
        let is_known = |account: &Account| {
            account.passkeys.iter().any(|stored| stored.key.cred_id() == self.result.cred_id())
        };
        if tx.governance().accounts().any(is_known) {
            return Err(conflict("This passkey has been added already.").into());
        }
        if account.passkeys.len() >= MOST_PASSKEYS {
            return Err(
                conflict(format!("An account can have at most {MOST_PASSKEYS} passkeys.")).into()
            );
        }
        self.spend(tx).await?;
        let passkey =
            Passkey { id: digest::new_id(), name, created_at: tx.now(), last_used_at: None };
        account.passkeys.push(StoredPasskey {
            passkey: passkey.clone(),
            since: tx.next_seq(),
            key: self.result,
        });
        Ok(passkey)
    }
}
