use std::{sync::Arc, time::Instant};

use chrono::{SubsecRound, TimeDelta, Utc};
use parking_lot::Mutex;
use twokey_core::Time;

#[derive(Clone)]
pub struct Clock(Arc<Mutex<Source>>);

#[derive(Clone, Copy)]
enum Source {
    System,
    /// What the database's clock said, and when.
    Database(Time, Instant),
    Stopped(Time),
}

impl Clock {
    pub fn system() -> Self {
        Self(Arc::new(Mutex::new(Source::System)))
    }

    /// A clock that stands still until it is advanced.
    pub fn stopped() -> Self {
        Self(Arc::new(Mutex::new(Source::Stopped(Self::system().now()))))
    }

    /// Moves a stopped clock. No other can be moved.
    pub fn advance(&self, by: TimeDelta) {
        if let Source::Stopped(time) = &mut *self.0.lock() {
            *time += by;
        }
    }

    /// Runs on from the database's time, unless it is stopped. Returns what it now says.
    pub(crate) fn set_by(&self, database: Time) -> Time {
        match &mut *self.0.lock() {
            Source::Stopped(time) => *time,
            source => {
                *source = Source::Database(database, Instant::now());
                database
            }
        }
    }

    /// To the millisecond, which is what the store keeps.
    #[expect(clippy::disallowed_methods, reason = "the one place that reads the system's clock")]
    pub fn now(&self) -> Time {
        match *self.0.lock() {
            Source::System => Utc::now(),
            Source::Database(time, read_at) => time + read_at.elapsed(),
            Source::Stopped(time) => time,
        }
        .trunc_subsecs(3)
    }
}
