//! What lets an outsider verify the log.

use std::time::Duration;

use leptos::prelude::*;
use twokey_core::LogStatus;

use crate::{
    component::{Copyable, Loaded, LocalTime, Relative, plural, scoped},
    console::console,
};

#[component]
pub fn Proof(status: Loaded<LogStatus>) -> impl IntoView {
    let key = status.value.read_untracked().latest.verifier_key.clone();
    let flag = if console().may_take_exact_content() { "" } else { " --no-content" };
    let archived = Memo::new(move |_| status.value.read().archived_until);
    let archive = if archived.get_untracked().is_some() { "ARCHIVE_FOLDER " } else { "" };
    let command = format!(
        "twokey audit export --out log.jsonl{flag}\ntwokey audit verify {archive}log.jsonl --key '{key}' --checkpoint CHECKPOINT_FILE"
    );
    let archive_note = move || {
        archived.get().map(|until| view! {
            <p class="soft">
                "Requests that were settled by " <LocalTime time=until /> " have moved to the archive's files, and are not listed here."
            </p>
        })
    };
    let taken = Memo::new(move |_| status.value.read().taken.clone());
    let checkpoint_status = move || {
        match taken.get() {
            Some(taken) => scoped(|| view! {
                <p class="grow soft">
                    {format!("A checkpoint of {} was taken off the server by {}, ", plural(taken.size as usize, "event"), taken.by)} <Relative time=taken.at /> "."
                </p>
            }),
            None => view! {
                <p class="grow callout warn">
                    <b>"No checkpoint has been taken off this server."</b>
                    " Until one is kept elsewhere, whoever holds the signing key could rewrite the log unnoticed."
                </p>
            }
            .into_any(),
        }
    };
    // Saving a checkpoint writes no event, so the stream will not announce it.
    let reload_soon = move |_| {
        for millis in [300, 2000] {
            set_timeout(move || status.reload(), Duration::from_millis(millis));
        }
    };
    view! {
        <section class="panel stack tight" aria-label="Tamper evidence">
            <div class="bar proof">
                {checkpoint_status}
                <a class="button" href="/downloads/checkpoint.txt" download on:click=reload_soon>"Save checkpoint"</a>
            </div>
            {archive_note}
            <details>
                <summary>
                    "The log has " <b>{move || plural(status.value.read().latest.size as usize, "event")}</b> ". Show its checkpoint and verifier key"
                </summary>
                <div class="stack tight">
                    <h2 class="label">"Latest checkpoint"</h2>
                    <pre>{move || status.value.read().latest.checkpoint.clone()}</pre>
                    <h2 class="label">"Verifier key"</h2>
                    <Copyable text=key what="verifier key" />
                    <h2 class="label">"To verify the log offline"</h2>
                    <Copyable text=command what="commands" />
                </div>
            </details>
        </section>
    }
}
