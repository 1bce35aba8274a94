use std::sync::Arc;

use chrono::{SubsecRound, TimeDelta, Utc};
use parking_lot::Mutex;
use twokey_core::Time;

#[derive(Clone)]
pub struct Clock(Option<Arc<Mutex<Time>>>);

impl Clock {
    pub fn system() -> Self {
        Self(None)
    }

    /// A clock that stands still until it is advanced.
    pub fn stopped() -> Self {
        Self(Some(Arc::new(Mutex::new(Self::system().now()))))
    }

    /// Moves a stopped clock. The system's cannot be moved.
    pub fn advance(&self, by: TimeDelta) {
        if let Some(time) = &self.0 {
            *time.lock() += by;
        }
    }

    /// To the millisecond, which is what the store keeps.
    #[expect(clippy::disallowed_methods, reason = "the one place that reads the system's clock")]
    pub fn now(&self) -> Time {
        match &self.0 {
            Some(time) => *time.lock(),
            None => Utc::now().trunc_subsecs(3),
        }
    }
}
