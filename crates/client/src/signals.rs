//! Signals, listened for from the moment of creation, so that one during start-up is not lost.

#[cfg(unix)]
pub use unix::Signals;

#[cfg(unix)]
mod unix {
    use std::{future::poll_fn, io, task::Poll};

    use rustix::process::{Pid, Signal, getpgrp, kill_process};
    use tokio::signal::unix::{self, SignalKind};

    pub struct Signals(Vec<Listener>);

    struct Listener {
        signal: Signal,
        stream: unix::Signal,
    }

    impl Signals {
        fn of(signals: &[Signal]) -> io::Result<Self> {
            let mut listeners = Vec::new();
            for &signal in signals {
                let stream = unix::signal(SignalKind::from_raw(signal.as_raw()))?;
                listeners.push(Listener { signal, stream });
            }
            Ok(Self(listeners))
        }

        pub fn for_shutdown() -> io::Result<Self> {
            Self::of(&[Signal::INT, Signal::TERM])
        }

        /// For a process that acts for its parent. Signals that it was told to ignore, as by `nohup`,
        /// stay ignored, also for its children. SIGINT is the exception: shells ignore it unasked.
        pub fn for_caller() -> io::Result<Self> {
            let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
            let ignored = status
                .lines()
                .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok())
                .unwrap_or(0);
            let all =
                [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
            let is_ignored = |signal: Signal| (ignored >> (signal.as_raw() - 1)) & 1 == 1;
            let wanted: Vec<Signal> = all
                .into_iter()
                .filter(|&signal| signal == Signal::INT || !is_ignored(signal))
                .collect();
            Self::of(&wanted)
        }

        /// The signal's number.
        pub async fn next(&mut self) -> i32 {
            poll_fn(|context| {
                for listener in &mut self.0 {
                    if listener.stream.poll_recv(context).is_ready() {
                        return Poll::Ready(listener.signal.as_raw());
                    }
                }
                Poll::Pending
            })
            .await
        }

        pub fn pass_on(number: i32, child: u32) {
            let Some(signal) = Signal::from_named_raw(number) else { return };
            let Some(child) = Pid::from_raw(child.cast_signed()) else { return };
            // A terminal sends these to the whole group, and many programs take a second one as "quit at once".
            if [Signal::INT, Signal::QUIT].contains(&signal) && is_in_foreground() {
                return;
            }
            let _ = kill_process(child, signal);
        }
    }

    fn is_in_foreground() -> bool {
        let Ok(terminal) = std::fs::File::open("/dev/tty") else { return false };
        rustix::termios::tcgetpgrp(terminal) == Ok(getpgrp())
    }
}

#[cfg(not(unix))]
pub struct Signals;

#[cfg(not(unix))]
impl Signals {
    pub fn for_shutdown() -> std::io::Result<Self> {
        Ok(Self)
    }

    pub fn for_caller() -> std::io::Result<Self> {
        Ok(Self)
    }

    pub async fn next(&mut self) -> i32 {
        let _ = tokio::signal::ctrl_c().await;
        2
    }

    /// The console has sent it to the child too.
    pub fn pass_on(_: i32, _: u32) {}
}
