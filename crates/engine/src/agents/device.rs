//! `twokey login`. A device shows a short code, and its person types that into the console. The
//! device then fetches a key for one of that person's personal agents, once.

mod choice;

use std::net::IpAddr;

use chrono::TimeDelta;
use twokey_core::{
    Choice, DeviceCode, DeviceKey, DeviceLogin, DeviceLoginStarted, DeviceLoginState, DevicePoll,
    DeviceVote, Empty, ErrorCode, NewDeviceLogin, NewKey, Problem, Time,
};

use self::choice::{choices, chosen_agent};
use super::key;
use crate::{
    Caller, Engine, Error,
    model::{
        caller::{Identity, Person},
        device::{DeviceAnswer, StoredDeviceLogin},
        digest,
        error::conflict,
        event::EventKind,
    },
    store::{Reader, Transaction},
};

const LIFETIME: TimeDelta = TimeDelta::minutes(10);
const INTERVAL_SECONDS: u32 = 1;
const MOST_WAITING: i64 = 10_000;
/// No vowels, so that a code spells no word, and nothing that looks like a digit.
const LETTERS: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";

impl Engine {
    pub async fn start_device_login(
        &self,
        input: NewDeviceLogin,
        address: IpAddr,
    ) -> Result<DeviceLoginStarted, Error> {
        self.0.throttles.device_logins.take(address, self.now()).map_err(|seconds| {
            too_many(format!("Too many logins. Try again in {seconds} seconds."), seconds)
        })?;
        self.write(move |tx| Box::pin(start(tx, input, address))).await
    }

    pub async fn poll_device_login(
        &self,
        _: Caller,
        DevicePoll { device_code }: DevicePoll,
    ) -> Result<DeviceLoginState, Error> {
        let digest = digest::of_secret(&device_code.0);
        let login = self.0.store.reader().await?.device_login_with_secret(&digest).await?;
        match login.filter(|login| self.now() < login.expires_at).map(|login| login.answer) {
            None => Ok(DeviceLoginState::Expired),
            Some(None) => Ok(DeviceLoginState::Pending),
            Some(Some(DeviceAnswer::Denied)) => Ok(DeviceLoginState::Denied),
            Some(Some(DeviceAnswer::Confirmed { .. })) => {
                self.write(move |tx| Box::pin(hand_over(tx, digest))).await
            }
        }
    }

    pub async fn get_device_login(
        &self,
        caller: Caller,
        DeviceCode { user_code }: DeviceCode,
        address: IpAddr,
    ) -> Result<DeviceLogin, Error> {
        let governance = self.governance().await?;
        let person = caller.person(&governance)?;
        let login = self.look_up(person, &user_code).await?;
        Ok(DeviceLogin {
            name: login.name.to_string(),
            address: login.address.to_string(),
            same_address: login.address == address
                || login.address.is_loopback() && address.is_loopback(),
            started_at: login.started_at,
            choices: choices(person, &governance),
        })
    }

    pub async fn vote_on_device_login(
        &self,
        caller: Caller,
        input: DeviceVote,
    ) -> Result<Empty, Error> {
        self.look_up(caller.person(&*self.governance().await?)?, &input.user_code).await?;
        self.write(move |tx| Box::pin(vote(tx, caller, input))).await
    }

    /// Wrong codes are counted, so that nobody can guess their way to another person's device.
    async fn look_up(&self, person: Person<'_>, code: &str) -> Result<StoredDeviceLogin, Error> {
        person.in_browser()?;
        let tries = &self.0.throttles.device_codes;
        tries.take(person.user.id, self.now()).map_err(|seconds| {
            too_many(format!("Too many wrong codes. Try again in {seconds} seconds."), seconds)
        })?;
        let login = unanswered(&mut self.0.store.reader().await?, code, self.now()).await?;
        tries.give_back(&person.user.id);
        Ok(login)
    }
}

fn too_many(message: String, seconds: u64) -> Problem {
    ErrorCode::RateLimited.because(message).retry_after(seconds)
}

fn digest_of_code(code: &str) -> String {
    let letters = code.chars().filter(|letter| letter.is_alphanumeric());
    digest::of_secret(&String::from_iter(letters).to_ascii_uppercase())
}

fn new_code() -> String {
    let letter = |_| LETTERS.get(rand::random_range(..LETTERS.len())).copied().map(char::from);
    let half = || String::from_iter((0..4).filter_map(letter));
    format!("{}-{}", half(), half())
}

async fn unanswered(
    reader: &mut Reader,
    code: &str,
    now: Time,
) -> Result<StoredDeviceLogin, Error> {
    let login = reader.device_login_with_code(&digest_of_code(code)).await?;
    match login {
        Some(login) if login.answer.is_none() && now < login.expires_at => Ok(login),
        _ => Err(Problem::invalid("user_code", "is wrong, has been used or has expired").into()),
    }
}

async fn start(
    tx: &mut Transaction,
    input: NewDeviceLogin,
    address: IpAddr,
) -> Result<DeviceLoginStarted, Error> {
    let user_code = new_code();
    let code_digest = digest_of_code(&user_code);
    let is_full = tx.delete_expired_device_logins().await? >= MOST_WAITING;
    if is_full || tx.read().device_login_with_code(&code_digest).await?.is_some() {
        return Err(too_many("Too many logins are waiting. Try again shortly.".into(), 60).into());
    }
    let device_code = digest::random_secret("");
    let login = StoredDeviceLogin {
        code_digest,
        secret_digest: digest::of_secret(&device_code.0),
        name: input.name.parse().map_err(|rule| Problem::invalid("name", rule))?,
        address,
        started_at: tx.now(),
        expires_at: tx.now() + LIFETIME,
        answer: None,
    };
    tx.save_device_login(&login).await?;
    Ok(DeviceLoginStarted {
        device_code,
        user_code,
        verification_url: format!("{}/device", tx.settings().origin()),
        expires_at: login.expires_at,
        interval_seconds: INTERVAL_SECONDS,
    })
}

async fn vote(tx: &mut Transaction, caller: Caller, input: DeviceVote) -> Result<Empty, Error> {
    let governance = tx.governance();
    let person = caller.person(&governance)?;
    let sign_in = person.sign_in()?.clone();
    let now = tx.now();
    let mut login = unanswered(tx.read(), &input.user_code, now).await?;
    let name = login.name.clone();
    let address = login.address;
    match input.decision {
        Choice::Approve => {
            let agent_id = chosen_agent(tx, person, input.agent_code).await?;
            login.answer = Some(DeviceAnswer::Confirmed { agent_id, sign_in });
            tx.record(person.actor(), Some(agent_id), EventKind::DeviceConfirmed { name, address });
        }
        Choice::Deny => {
            login.answer = Some(DeviceAnswer::Denied);
            tx.record(person.actor(), None, EventKind::DeviceDenied { name, address });
        }
    }
    tx.save_device_login(&login).await?;
    Ok(Empty {})
}

async fn hand_over(tx: &mut Transaction, digest: String) -> Result<DeviceLoginState, Error> {
    let Some(login) = tx.read().device_login_with_secret(&digest).await? else {
        return Ok(DeviceLoginState::Expired);
    };
    let Some(DeviceAnswer::Confirmed { agent_id, sign_in }) = login.answer.clone() else {
        return Ok(DeviceLoginState::Expired);
    };
    tx.delete_device_login(&login).await?;
    let governance = tx.governance();
    let confirmer = Caller::from(Identity::Browser(sign_in));
    let (person, agent) = confirmer
        .manager_of(agent_id, &governance)
        .map_err(|_| conflict("The person who confirmed this login has lost access since."))?;
    let new_key = NewKey { agent_id, name: login.name, on_behalf_of: None, expires_at: None };
    let created = key::create(tx, person, new_key).await?;
    Ok(DeviceLoginState::Confirmed(DeviceKey {
        key: created.key,
        key_id: created.id,
        agent_code: agent.code.clone(),
        owner: agent.owner.clone(),
        domains: agent.domains.clone(),
        environments: agent.environments.clone(),
    }))
}
