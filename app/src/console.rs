//! What the pages for signed-in people share.

use std::time::Duration;

use leptos::prelude::*;
use leptos_meta::Title;
use twokey_core::{AgentId, CreatedKey, Revision, Role, User, Viewer};

use crate::live::{Connection, Live};

const NOTICE_STAYS: Duration = Duration::from_secs(6);

#[derive(Clone, Copy)]
pub struct Console {
    pub viewer: Signal<Viewer>,
    pub user: Memo<User>,
    /// Whether requests can need this person.
    pub decides: Memo<bool>,
    pub live: Live,
    pub shortcuts_on: RwSignal<bool>,
    pub notice: RwSignal<Option<String>>,
    pub revision: Memo<Revision>,
    pub open_dialogs: RwSignal<u32>,
    /// How many parts of the page show the connection. With none, the frame says when it is lost.
    pub connection_statuses: RwSignal<u32>,
    /// A key that has just been made, for as long as the person is on its agent's pages.
    pub new_key: RwSignal<Option<(AgentId, CreatedKey)>>,
}

/// Adds one until the running effect runs again or ends.
pub fn count_while_owned(count: RwSignal<u32>) {
    count.update(|count| *count += 1);
    on_cleanup(move || {
        count.try_update(|count| *count -= 1);
    });
}

impl Console {
    pub fn has(self, role: Role) -> bool {
        self.user.with(|user| user.has(role))
    }

    /// False for someone who is only a member.
    pub fn is_staff(self) -> bool {
        self.user.with(User::is_staff)
    }

    pub fn decides(self) -> bool {
        self.decides.get()
    }

    /// Receipts and the signed log hold calls as they were sent, with their secrets.
    pub fn may_take_exact_content(self) -> bool {
        self.has(Role::Admin) || self.has(Role::Auditor)
    }

    /// Announces a change that the server has committed, and shows it without waiting for the stream.
    pub fn done(self, notice: impl Into<String>) {
        self.announce(notice);
        self.live.note_change();
    }

    /// Says something in the page's one live region, where it also shows for a moment.
    pub fn announce(self, notice: impl Into<String>) {
        let notice = Some(notice.into());
        self.notice.set(notice.clone());
        let clear = move || {
            if self.notice.try_get_untracked() == Some(notice) {
                self.notice.set(None);
            }
        };
        set_timeout(clear, NOTICE_STAYS);
    }
}

/// For components under [`ConsoleFrame`](crate::frame::ConsoleFrame).
pub fn console() -> Console {
    expect_context()
}

/// The tab's title, led by the number of pending requests.
#[component]
pub fn PageTitle(#[prop(into)] name: String) -> impl IntoView {
    let viewer = console().viewer;
    let text = move || match viewer.try_with(|viewer| viewer.counts.pending) {
        None | Some(0) => format!("{name} · Twokey"),
        Some(pending) => format!("({pending}) {name} · Twokey"),
    };
    view! { <Title text /> }
}

#[component]
pub fn ConnectionStatus() -> impl IntoView {
    let Console { live: Live { connection, .. }, connection_statuses, .. } = console();
    Effect::new(move || count_while_owned(connection_statuses));
    move || match connection.get() {
        Connection::Connecting => view! { <span class="tag link-status">"Connecting…"</span> },
        Connection::Live => view! { <span class="tag link-status ok">"Live"</span> },
        Connection::Reconnecting => {
            view! { <span class="tag link-status bad">"Reconnecting…"</span> }
        }
    }
}
