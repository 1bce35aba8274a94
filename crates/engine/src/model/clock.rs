//! Twokey's time. It follows a clock forwards and never back, so that nothing which has expired can
//! come to life again, and no window lasts longer than it should.

use std::{sync::Arc, time::Instant};

use chrono::{SubsecRound, TimeDelta, Utc};
use parking_lot::Mutex;
use twokey_core::Time;

/// How fast time runs while it is ahead of its clock. Just under one, so that drift cannot add up.
const PACE_WHEN_AHEAD: f64 = 0.999;

#[derive(Clone)]
pub struct Clock(Arc<Mutex<State>>);

struct State {
    source: Source,
    /// The time that was last given out.
    last: Option<Sample>,
    /// A time in the log that is known to be wrong.
    disowned: Option<Time>,
}

/// A time, and the moment at which it held.
#[derive(Clone, Copy)]
struct Sample {
    time: Time,
    taken_at: Instant,
}

#[derive(Clone, Copy)]
enum Source {
    System,
    /// What the database's clock last said.
    Database(Sample),
    Stopped(Time),
}

impl State {
    #[expect(clippy::disallowed_methods, reason = "the one place that reads the system's clock")]
    fn reading(&self) -> Time {
        match self.source {
            Source::System => Utc::now(),
            Source::Database(sample) => sample.time + sample.taken_at.elapsed(),
            Source::Stopped(time) => time,
        }
    }

    fn tell(&mut self, earliest: Option<Time>) -> Time {
        if let Source::Stopped(time) = self.source {
            return time;
        }
        let instant = Instant::now();
        let mut time = self.reading();
        if let Some(last) = self.last {
            let elapsed = instant.duration_since(last.taken_at);
            time = time.max(last.time + elapsed.mul_f64(PACE_WHEN_AHEAD));
        }
        if let Some(earliest) = earliest {
            time = time.max(earliest);
        }
        self.last = Some(Sample { time, taken_at: instant });
        time
    }
}

impl Clock {
    pub fn system() -> Self {
        Self::of(Source::System)
    }

    /// A clock that stands still until it is advanced.
    pub fn stopped() -> Self {
        Self::of(Source::Stopped(Self::system().now()))
    }

    fn of(source: Source) -> Self {
        Self(Arc::new(Mutex::new(State { source, last: None, disowned: None })))
    }

    /// Moves a stopped clock. No other can be moved.
    pub fn advance(&self, by: TimeDelta) {
        if let Source::Stopped(time) = &mut self.0.lock().source {
            *time += by;
        }
    }

    /// To the millisecond, which is what the store keeps.
    pub fn now(&self) -> Time {
        self.0.lock().tell(None).trunc_subsecs(3)
    }

    /// What the clock itself says, for other machines to compare with theirs.
    pub(crate) fn reading(&self) -> Time {
        self.0.lock().reading()
    }

    /// How far the clock has been set back.
    pub(crate) fn lag(&self) -> TimeDelta {
        self.now() - self.reading()
    }

    /// Follows the database's clock from now on, unless it is stopped.
    pub(crate) fn set_by(&self, database: Time) {
        let mut state = self.0.lock();
        match state.source {
            Source::Stopped(_) => return,
            Source::System => state.last = None,
            Source::Database(..) => {}
        }
        state.source = Source::Database(Sample { time: database, taken_at: Instant::now() });
    }

    /// An earlier run or another replica may have seen a later time.
    pub(crate) fn keep_up_with(&self, last_event: Time) {
        let mut state = self.0.lock();
        if state.disowned != Some(last_event) {
            state.tell(Some(last_event));
        }
    }

    /// Goes back to what the clock says, since it is the log's time that was wrong.
    pub(crate) fn disown(&self, last_event: Time) {
        let mut state = self.0.lock();
        state.disowned = Some(last_event);
        state.last = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_runs_on_when_its_clock_is_set_back_and_follows_it_forwards() {
        let clock = Clock::system();
        let start = clock.now() - TimeDelta::days(1);
        clock.set_by(start);
        let before = clock.now();
        assert!(before < start + TimeDelta::hours(1));

        clock.set_by(start - TimeDelta::hours(1));
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert!(clock.now() >= before + TimeDelta::milliseconds(19));

        clock.set_by(start + TimeDelta::hours(2));
        assert!(clock.now() >= start + TimeDelta::hours(2));
    }
}
