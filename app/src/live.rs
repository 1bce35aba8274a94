//! Keeps a console in step with the server's log and clock.
//!
//! HTTP/1.1 gives a browser six connections to a host, and a stream in each tab would soon leave
//! none for Approve. So one tab holds the stream and passes each beat on to the others. A tab that
//! hears nothing opens a stream itself, and of two that hold one, the higher number lets go.

use std::time::Duration;

use leptos::{ev, prelude::*};
use serde::{Deserialize, Serialize};
use twokey_core::Time;
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{BroadcastChannel, EventSource, MessageEvent};

use crate::api::EVENTS_ROUTE;

const TICK: Duration = Duration::from_millis(250);
/// The server beats every five seconds.
const LONGEST_SILENCE_MS: f64 = 12_000.0;
const RETRY_MS: f64 = 1000.0;
const ANSWER_MS: f64 = 150.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Connection {
    Connecting,
    Live,
    Reconnecting,
}

#[derive(Clone, Copy)]
pub struct Live {
    pub connection: RwSignal<Connection>,
    /// Rises whenever what the server holds may have changed.
    pub changes: RwSignal<u64>,
    /// The server's time in milliseconds. The browser's clock plays no part in it.
    pub now: RwSignal<i64>,
}

/// One message of the stream.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Beat {
    seq: i64,
    now: i64,
}

#[derive(Serialize, Deserialize)]
enum TabMessage {
    Hello,
    Beat { holder: u32, beat: Beat },
    Lost,
    Leaving,
}

struct Tab {
    live: Live,
    number: u32,
    channel: BroadcastChannel,
    stream: Option<EventSource>,
    seq: Option<i64>,
    /// The server's time less this page's monotonic one.
    offset: f64,
    open_stream_at: f64,
}

type Handler = Closure<dyn Fn(MessageEvent)>;

impl Live {
    pub fn note_change(self) {
        self.changes.try_update(|count| *count += 1);
    }

    pub fn start(server_time: Time) -> Self {
        let live = Self {
            connection: RwSignal::new(Connection::Connecting),
            changes: RwSignal::new(0),
            now: RwSignal::new(server_time.timestamp_millis()),
        };
        Effect::new(move || untrack(|| follow(live)));
        live
    }
}

fn follow(live: Live) {
    let Ok(channel) = BroadcastChannel::new("twokey") else {
        live.connection.set(Connection::Reconnecting);
        return;
    };
    let tab = StoredValue::new_local(Tab {
        live,
        number: (js_sys::Math::random() * f64::from(u32::MAX)) as u32,
        channel: channel.clone(),
        stream: None,
        seq: None,
        offset: live.now.get() as f64 - monotonic(),
        open_stream_at: monotonic() + ANSWER_MS,
    });
    let handler = |handle: fn(&mut Tab, &str)| {
        Handler::new(move |event: MessageEvent| {
            tab.update_value(|tab| handle(tab, &event.data().as_string().unwrap_or_default()));
        })
    };
    let on_beat = handler(Tab::on_beat);
    let on_error = handler(|tab: &mut Tab, _: &str| tab.on_error());
    let on_tab_message = handler(Tab::on_tab_message);
    channel.set_onmessage(Some(on_tab_message.as_ref().unchecked_ref()));
    tab.with_value(|tab| tab.broadcast(&TabMessage::Hello));
    let handlers = StoredValue::new_local([on_beat, on_error, on_tab_message]);

    let tick = move || {
        handlers.with_value(|[on_beat, on_error, _]| {
            tab.update_value(|tab| tab.tick(on_beat, on_error))
        })
    };
    let timer = set_interval_with_handle(tick, TICK);
    let listeners = [
        window_event_listener(ev::pagehide, move |_| tab.update_value(Tab::leave)),
        window_event_listener(ev::offline, move |_| tab.update_value(Tab::on_error)),
    ];
    on_cleanup(move || {
        if let Ok(timer) = timer {
            timer.clear();
        }
        for listener in listeners {
            listener.remove();
        }
        tab.update_value(|tab| {
            tab.leave();
            tab.channel.close();
        });
    });
}

impl Tab {
    fn tick(&mut self, on_beat: &Handler, on_error: &Handler) {
        let now = self.server_time();
        if now / 1000 != self.live.now.get_untracked() / 1000 {
            self.live.now.set(now);
        }
        if monotonic() < self.open_stream_at {
            return;
        }
        if self.close_stream() {
            self.set_connection(Connection::Reconnecting);
        }
        if let Ok(stream) = EventSource::new(EVENTS_ROUTE.path) {
            stream.set_onmessage(Some(on_beat.as_ref().unchecked_ref()));
            stream.set_onerror(Some(on_error.as_ref().unchecked_ref()));
            self.stream = Some(stream);
        }
        self.open_stream_in(LONGEST_SILENCE_MS);
    }

    fn on_beat(&mut self, data: &str) {
        if let Ok(beat) = serde_json::from_str(data) {
            self.receive_beat(beat);
            self.broadcast(&TabMessage::Beat { holder: self.number, beat });
        }
    }

    fn on_error(&mut self) {
        // The browser gives up by itself only if the server answered, as with an ended sign-in.
        // The pages' own calls then find out why.
        if self.stream.as_ref().is_some_and(|stream| stream.ready_state() == EventSource::CLOSED) {
            self.live.note_change();
        }
        self.close_stream();
        self.set_connection(Connection::Reconnecting);
        self.broadcast(&TabMessage::Lost);
        self.open_stream_in(RETRY_MS);
    }

    fn on_tab_message(&mut self, data: &str) {
        match serde_json::from_str(data) {
            Ok(TabMessage::Hello) => {
                if self.stream.is_some()
                    && let Some(seq) = self.seq
                {
                    self.broadcast(&TabMessage::Beat {
                        holder: self.number,
                        beat: Beat { seq, now: self.server_time() },
                    });
                }
            }
            Ok(TabMessage::Beat { holder, beat }) => {
                if holder < self.number {
                    self.close_stream();
                }
                self.receive_beat(beat);
            }
            Ok(TabMessage::Lost) if self.stream.is_none() => {
                self.set_connection(Connection::Reconnecting);
                self.open_stream_in(3.0 * RETRY_MS);
            }
            Ok(TabMessage::Leaving) if self.stream.is_none() => self.open_stream_in(ANSWER_MS),
            _ => {}
        }
    }

    fn receive_beat(&mut self, beat: Beat) {
        self.offset = beat.now as f64 - monotonic();
        self.set_connection(Connection::Live);
        if self.seq.replace(beat.seq) != Some(beat.seq) {
            self.live.note_change();
        }
        self.open_stream_in(LONGEST_SILENCE_MS);
    }

    fn leave(&mut self) {
        if self.close_stream() {
            self.broadcast(&TabMessage::Leaving);
        }
    }

    fn set_connection(&mut self, connection: Connection) {
        if connection != Connection::Live {
            self.seq = None;
        }
        if self.live.connection.try_get_untracked().is_some_and(|was| was != connection) {
            self.live.connection.set(connection);
        }
    }

    /// The jitter keeps tabs from all opening one at once.
    fn open_stream_in(&mut self, millis: f64) {
        self.open_stream_at = monotonic() + millis + js_sys::Math::random() * 500.0;
    }

    /// Returns whether there was one.
    fn close_stream(&mut self) -> bool {
        let Some(stream) = self.stream.take() else { return false };
        stream.close();
        true
    }

    fn broadcast(&self, message: &TabMessage) {
        let _ =
            self.channel.post_message(&serde_json::to_string(message).unwrap_or_default().into());
    }

    fn server_time(&self) -> i64 {
        (monotonic() + self.offset) as i64
    }
}

/// Milliseconds since the page was opened.
pub fn monotonic() -> f64 {
    window().performance().map_or(0.0, |performance| performance.now())
}
