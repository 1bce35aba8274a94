//! Counts of tries within fixed windows, kept in this process's memory.

use std::{collections::HashMap, hash::Hash, net::IpAddr};

use chrono::TimeDelta;
use parking_lot::Mutex;
use twokey_core::{AgentId, Time, UserId, Username};

use super::settings::Settings;

/// Who tried to sign in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Guesser {
    pub address: IpAddr,
    /// `None` stands for all misspelled names.
    pub username: Option<Username>,
}

pub struct Throttles {
    pub requests: Throttle<AgentId>,
    /// Notes of a key or token, by its id and by whether it was good.
    pub bearers: Throttle<(String, bool)>,
    /// Passkey and single sign-on steps, which cost a signature check or a call to the provider.
    pub anonymous: Throttle<IpAddr>,
    pub device_logins: Throttle<IpAddr>,
    /// Codes that a person has typed and that were wrong.
    pub device_codes: Throttle<UserId>,
    pub failure_reports: Throttle<()>,
    pub retention_rounds: Throttle<()>,
    pub retention_retries: Throttle<()>,
    pub revocation_rounds: Throttle<()>,
    pub time_notes: Throttle<()>,
    by_guesser: Throttle<Guesser>,
    // These two are looser, so that a stranger at one address cannot lock a person out.
    by_address: Throttle<IpAddr>,
    by_name: Throttle<Option<Username>>,
}

impl Throttles {
    pub fn new(settings: &Settings) -> Self {
        let failures = settings.sign_in.failures.get();
        let window = TimeDelta::minutes(5);
        let per_second = settings.limits.requests_per_second_per_agent.get();
        Self {
            requests: Throttle::new(per_second, TimeDelta::seconds(1)),
            bearers: Throttle::new(1, TimeDelta::minutes(1)),
            anonymous: Throttle::new(300, TimeDelta::minutes(1)),
            device_logins: Throttle::new(100, TimeDelta::minutes(10)),
            device_codes: Throttle::new(10, TimeDelta::minutes(10)),
            failure_reports: Throttle::new(1, TimeDelta::minutes(15)),
            retention_rounds: Throttle::new(1, TimeDelta::hours(1)),
            retention_retries: Throttle::new(1, TimeDelta::minutes(1)),
            revocation_rounds: Throttle::new(1, TimeDelta::minutes(10)),
            time_notes: Throttle::new(1, TimeDelta::minutes(1)),
            by_guesser: Throttle::new(failures, window),
            by_address: Throttle::new(failures.saturating_mul(20), window),
            by_name: Throttle::new(failures.saturating_mul(10), window),
        }
    }

    /// Counts a try before its password is checked, so that parallel guesses are bounded too.
    pub fn try_sign_in(&self, guesser: &Guesser, now: Time) -> Result<(), u64> {
        // The address comes first, which bounds how many names one address can make us remember.
        self.by_address.take(guesser.address, now)?;
        if let Err(seconds) = self.by_guesser.take(guesser.clone(), now) {
            self.by_address.give_back(&guesser.address);
            return Err(seconds);
        }
        self.by_name.take(guesser.username.clone(), now)
    }

    pub fn signed_in(&self, guesser: &Guesser) {
        self.by_address.give_back(&guesser.address);
        self.by_guesser.give_back(guesser);
        self.by_name.give_back(&guesser.username);
    }

    pub fn forget_old(&self, now: Time) {
        self.requests.forget_old(now);
        self.bearers.forget_old(now);
        self.anonymous.forget_old(now);
        self.device_logins.forget_old(now);
        self.device_codes.forget_old(now);
        self.by_guesser.forget_old(now);
        self.by_address.forget_old(now);
        self.by_name.forget_old(now);
    }
}

pub struct Throttle<K> {
    most: u32,
    length: TimeDelta,
    windows: Mutex<HashMap<K, Window>>,
}

#[derive(Clone, Copy)]
struct Window {
    ends_at: Time,
    taken: u32,
}

impl<K: Eq + Hash> Throttle<K> {
    fn new(most: u32, length: TimeDelta) -> Self {
        Self { most, length, windows: Mutex::default() }
    }

    /// Counts one try, or says how many seconds to wait.
    pub fn take(&self, key: K, now: Time) -> Result<(), u64> {
        let fresh = Window { ends_at: now + self.length, taken: 0 };
        let mut windows = self.windows.lock();
        let window = windows.entry(key).or_insert(fresh);
        // The second test notices a clock that was set back.
        if now >= window.ends_at || window.ends_at > fresh.ends_at + self.length {
            *window = fresh;
        }
        if window.taken >= self.most {
            return Err((window.ends_at - now).num_milliseconds().unsigned_abs().div_ceil(1000));
        }
        window.taken += 1;
        Ok(())
    }

    pub fn give_back(&self, key: &K) {
        if let Some(window) = self.windows.lock().get_mut(key) {
            window.taken = window.taken.saturating_sub(1);
        }
    }

    fn forget_old(&self, now: Time) {
        self.windows.lock().retain(|_, window| window.ends_at > now);
    }
}
