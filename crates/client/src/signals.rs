//! Signals, listened for from the moment of creation, so that one during start-up is not lost.

#[cfg(unix)]
pub use unix::Signals;

#[cfg(unix)]
mod unix {
    use std::{future::poll_fn, io, task::Poll};

    use rustix::process::{Pid, Signal, getpgrp, kill_process};
    use tokio::signal::unix::{self, SignalKind};

    pub struct Signals(Vec<(Signal, unix::Signal)>);

    impl Signals {
        fn of(signals: &[Signal]) -> io::Result<Self> {
            let listen = |signal: &Signal| {
                Ok((*signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?))
            };
            signals.iter().map(listen).collect::<io::Result<_>>().map(Self)
        }

        pub fn to_stop() -> io::Result<Self> {
            Self::of(&[Signal::INT, Signal::TERM])
        }

        /// For a process that works for its parent. Those that it was told to ignore, as by
        /// `nohup`, stay ignored, also for what it runs; all but SIGINT, which shells ignore unasked.
        pub fn of_a_caller() -> io::Result<Self> {
            let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
            let ignored = status
                .lines()
                .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok())
                .unwrap_or(0);
            let all =
                [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];
            Self::of(&Vec::from_iter(all.into_iter().filter(|signal| {
                signal == &Signal::INT || ignored >> (signal.as_raw() - 1) & 1 == 0
            })))
        }

        /// The signal's number.
        pub async fn next(&mut self) -> i32 {
            poll_fn(|context| {
                let come = self.0.iter_mut().find_map(|(signal, stream)| {
                    stream.poll_recv(context).is_ready().then_some(signal.as_raw())
                });
                come.map_or(Poll::Pending, Poll::Ready)
            })
            .await
        }

        pub fn pass_on(number: i32, child: u32) {
            let (Some(signal), Some(child)) =
                (Signal::from_named_raw(number), Pid::from_raw(child.cast_signed()))
            else {
                return;
            };
            // A terminal sends these to the whole group, and many programs take a second one as "quit at once".
            let terminal = std::fs::File::open("/dev/tty")
                .ok()
                .filter(|_| [Signal::INT, Signal::QUIT].contains(&signal));
            if terminal.is_none_or(|terminal| rustix::termios::tcgetpgrp(terminal) != Ok(getpgrp()))
            {
                let _ = kill_process(child, signal);
            }
        }
    }
}

#[cfg(not(unix))]
pub struct Signals;

#[cfg(not(unix))]
impl Signals {
    pub fn to_stop() -> std::io::Result<Self> {
        Ok(Self)
    }

    pub fn of_a_caller() -> std::io::Result<Self> {
        Ok(Self)
    }

    pub async fn next(&mut self) -> i32 {
        drop(tokio::signal::ctrl_c().await);
        2
    }

    /// The console has sent it to the child too.
    pub fn pass_on(_: i32, _: u32) {}
}
