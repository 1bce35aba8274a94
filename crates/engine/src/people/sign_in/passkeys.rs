//! Signing in with a passkey, and managing one's own passkeys.

use std::net::IpAddr;

use twokey_core::{
    Challenge, Empty, ErrorCode, NewPasskey, Passkey, PasskeyRemoval, Problem, Purpose,
    SignInMethod, Touch, User, UserId,
};

use crate::{
    Caller, Engine, Error,
    model::{
        error::{conflict, forbidden},
        event::EventKind,
        sign_in::SignIn,
    },
    store::{Transaction, passkey::PasskeyAssertion},
};

impl Engine {
    pub async fn offer_sign_in(&self, _: Caller, _: Empty) -> Result<Challenge, Error> {
        self.challenge_to_sign_in()
    }

    pub async fn check_passkey(&self, touch: Touch, from: IpAddr) -> Result<(SignIn, User), Error> {
        self.rate_limit_anonymous(from)?;
        let governance = self.governance().await?;
        let known = self.check_sign_in(&touch, &governance).ok().and_then(|assertion| {
            let account = governance
                .account(assertion.user_id)
                .ok()
                .filter(|account| !account.user.disabled)?;
            Some((assertion, account))
        });
        let Some((assertion, account)) = known else {
            self.0.failed_sign_ins.add(None, from, self.now());
            return Err(ErrorCode::Unauthenticated
                .because("This passkey does not open an account here.")
                .into());
        };
        // Otherwise someone whom the provider has removed could still sign in.
        if account.identity.is_some() {
            return Err(forbidden(
                "Your account uses single sign-on. Its passkeys only confirm votes.",
            )
            .into());
        }
        self.write(move |tx| Box::pin(assertion.spend_touch(tx))).await?;
        Ok((SignIn::of(account, SignInMethod::Passkey, self.now()), account.user.clone()))
    }

    pub async fn offer_registration(&self, caller: Caller, _: Empty) -> Result<Challenge, Error> {
        let governance = self.governance().await?;
        let person = caller.person(&governance)?;
        person.recently_signed_in(self.now())?;
        self.challenge_to_register(person.user, &governance.account(person.user.id)?.passkeys)
    }

    pub async fn offer_touch(&self, caller: Caller, purpose: Purpose) -> Result<Challenge, Error> {
        let governance = self.governance().await?;
        let person = caller.person(&governance)?;
        person.in_browser()?;
        let all = &governance.account(person.user.id)?.passkeys;
        // Only a passkey older than the request counts, or whoever holds a cookie could add one and vote.
        let before = match &purpose {
            Purpose::Vote { id, .. } => self.current(&caller, *id).await?.seq(),
            Purpose::ChangePasskeys {} => i64::MAX,
        };
        match Vec::from_iter(all.iter().filter(|stored| stored.since < before)).as_slice() {
            [] => Err(forbidden(crate::model::sign_in::NO_OLDER_PASSKEY).into()),
            keys => self.challenge_to_confirm(person.user.id, keys, purpose),
        }
    }

    fn check_touch_for_change(
        &self,
        touch: Option<Touch>,
        user: UserId,
    ) -> Result<Option<PasskeyAssertion>, Problem> {
        let Some(touch) = touch else { return Ok(None) };
        Ok(Some(self.check_touch(&touch, user, &Purpose::ChangePasskeys {})?))
    }

    pub async fn add_passkey(&self, caller: Caller, input: NewPasskey) -> Result<Passkey, Error> {
        let user_id = caller.person(&*self.governance().await?)?.user.id;
        let key = self.check_registration(&input.passkey, user_id)?;
        let assertion = self.check_touch_for_change(input.touch, user_id)?;
        self.write(move |tx| {
            Box::pin(async move {
                authorize_passkey_change(tx, &caller, assertion).await?;
                let governance = tx.governance();
                let mut account = governance.account(user_id)?.clone();
                let passkey = key.add_to(tx, &mut account, input.name).await?;
                tx.save_account(account).await?;
                let event_kind =
                    EventKind::PasskeyAdded { passkey_id: passkey.id, name: passkey.name.clone() };
                tx.record(caller.person(&governance)?.actor(), None, event_kind);
                Ok(passkey)
            })
        })
        .await
    }

    pub async fn remove_passkey(
        &self,
        caller: Caller,
        input: PasskeyRemoval,
    ) -> Result<Passkey, Error> {
        let user_id = caller.person(&*self.governance().await?)?.user.id;
        let assertion = self.check_touch_for_change(input.touch, user_id)?;
        self.write(move |tx| {
            Box::pin(async move {
                authorize_passkey_change(tx, &caller, assertion).await?;
                let governance = tx.governance();
                let mut account = governance.account(user_id)?.clone();
                let index = account
                    .passkeys
                    .iter()
                    .position(|stored| stored.passkey.id == input.passkey_id)
                    .ok_or_else(|| Problem::not_found("passkey"))?;
                let passkey = account.passkeys.remove(index).passkey;
                if !account.can_sign_in(tx.settings()) {
                    return Err(conflict(
                        "This passkey is your only way to sign in. Add another first.",
                    )
                    .into());
                }
                tx.save_account(account).await?;
                let event_kind = EventKind::PasskeyRemoved {
                    passkey_id: passkey.id,
                    name: passkey.name.clone(),
                };
                tx.record(caller.person(&governance)?.actor(), None, event_kind);
                Ok(passkey)
            })
        })
        .await
    }
}

/// Where passkeys guard votes, a stolen password or cookie must not be enough to swap them.
async fn authorize_passkey_change(
    tx: &mut Transaction,
    caller: &Caller,
    assertion: Option<PasskeyAssertion>,
) -> Result<(), Error> {
    let governance = tx.governance();
    let person = caller.person(&governance)?;
    person.recently_signed_in(tx.now())?;
    if let Some(assertion) = assertion {
        assertion.spend_touch(tx).await?;
        return Ok(());
    }
    if tx.settings().sign_in.passkey_for_dual_control
        && !governance.account(person.user.id)?.passkeys.is_empty()
    {
        let message = "Changing your passkeys needs a touch of one that you have. If they are lost, ask an admin for a recovery link.";
        return Err(forbidden(message).into());
    }
    Ok(())
}
