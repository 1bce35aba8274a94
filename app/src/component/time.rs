//! Times, told by the server's clock.

use leptos::prelude::*;
use twokey_core::Time;

use super::plural;
use crate::console::console;

#[component]
pub fn Countdown(#[prop(into)] until: Signal<Time>) -> impl IntoView {
    let now = console().live.now;
    let seconds = Memo::new(move |_| ((until.get().timestamp_millis() - now.get()) / 1000).max(0));
    view! {
        <time class="countdown" class:soon=move || seconds.get() < 60 datetime=move || until.get().to_rfc3339()>
            {move || time_left(seconds.get())}
        </time>
    }
}

#[component]
pub fn Relative(time: Time) -> impl IntoView {
    let now = console().live.now;
    let text = Memo::new(move |_| match (now.get() - time.timestamp_millis()) / 1000 {
        // To the nearest unit, or what was just given seven days would read as six.
        seconds @ ..-5 => {
            format!("in {}", duration_in_words(unit_of(-seconds).seconds / 2 - seconds))
        }
        ..60 => "just now".to_owned(),
        seconds => format!("{} ago", duration_in_words(seconds)),
    });
    let exact = time.to_rfc3339();
    view! { <time datetime=exact.clone() title=exact>{text}</time> }
}

/// In the reader's zone, which only the browser knows: until then in UTC.
#[component]
pub fn LocalTime(time: Time) -> impl IntoView {
    let exact = time.to_rfc3339();
    let text =
        RwSignal::new(format!("{} UTC", exact.get(..19).unwrap_or_default().replace('T', " ")));
    Effect::new(move || text.set(wall_clock(time).replace('T', " ")));
    view! { <time class="local" datetime=exact.clone() title=exact>{text}</time> }
}

/// `2030-01-31T09:30:00`, as the browser's clock reads at `time`.
pub fn wall_clock(time: Time) -> String {
    let date = |millis: f64| js_sys::Date::new(&millis.into());
    let millis = time.timestamp_millis() as f64;
    let shifted = date(millis - date(millis).get_timezone_offset() * 60_000.0).to_json();
    shifted.as_string().unwrap_or_default().chars().take(19).collect()
}

fn time_left(seconds: i64) -> String {
    match seconds {
        ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        3600..86_400 => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{} d {} h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

struct Unit {
    seconds: i64,
    name: &'static str,
}

fn unit_of(seconds: i64) -> Unit {
    match seconds {
        ..60 => Unit { seconds: 1, name: "second" },
        60..3600 => Unit { seconds: 60, name: "minute" },
        3600..86_400 => Unit { seconds: 3600, name: "hour" },
        _ => Unit { seconds: 86_400, name: "day" },
    }
}

/// Rounded down to the largest unit that fits.
pub fn duration_in_words(seconds: i64) -> String {
    let unit = unit_of(seconds);
    plural(usize::try_from(seconds / unit.seconds).unwrap_or(0), unit.name)
}
