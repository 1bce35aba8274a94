//! The frame around every page for signed-in people, and what those pages share.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use leptos_meta::Title;
use leptos_router::{components::Outlet, hooks::use_location};
use twokey_core::{Empty, ErrorCode, Role, User, Viewer};

use crate::{
    api::{self, load_page},
    component::{Logo, ShortcutHelp, Visible, load},
    live::{Link, Live},
};

const NOTICE_STAYS: Duration = Duration::from_secs(6);

#[derive(Clone, Copy)]
pub struct Console {
    pub viewer: Signal<Viewer>,
    pub user: Memo<User>,
    pub live: Live,
    pub shortcuts_on: RwSignal<bool>,
    notice: RwSignal<Option<String>>,
}

impl Console {
    pub fn has(self, role: Role) -> bool {
        self.user.with(|user| user.has(role))
    }

    /// Announces a change that the server has committed, and shows it without waiting for the stream.
    pub fn done(self, notice: impl Into<String>) {
        self.announce(notice);
        self.live.changes.notify();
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

/// For components under [`ConsoleFrame`].
pub fn console() -> Console {
    expect_context()
}

#[component]
pub fn ConsoleFrame() -> impl IntoView {
    load(
        || (),
        |()| api::load_viewer(Empty {}),
        |viewer| {
            let console = Console {
                viewer: viewer.value,
                user: Memo::new(move |_| viewer.value.with(|viewer| viewer.user.clone())),
                live: Live::start(viewer.value.with_untracked(|viewer| viewer.now)),
                shortcuts_on: RwSignal::new(true),
                notice: RwSignal::default(),
            };
            provide_context(console);

            viewer.follow_in_time(console.live);
            crate::desktop::notify_of_news(console.viewer);
            view! {
                <div class="console">
                    <a class="skip" href="#main" rel="external">"Skip to content"</a>
                    <Troubles />
                    <Navigation />
                    <Outlet />
                    <div class="notice" role="status">{move || console.notice.get().map(|text| view! { <p>{text}</p> })}</div>
                </div>
            }
        },
    )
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
pub fn LinkStatus() -> impl IntoView {
    let link = console().live.link;
    move || match link.get() {
        Link::Connecting => view! { <span class="tag link-status">"Connecting…"</span> },
        Link::Live => view! { <span class="tag link-status ok">"Live"</span> },
        Link::Reconnecting => view! { <span class="tag link-status bad">"Reconnecting…"</span> },
    }
}

#[component]
fn Troubles() -> impl IntoView {
    let viewer = console().viewer;
    let troubles = Memo::new(move |_| viewer.read().troubles.clone());
    let line = |text: String| view! { <p class="bad" role="alert"><Visible text /></p> };
    view! { <div class="troubles">{move || troubles.get().into_iter().map(line).collect_view()}</div> }
}

#[component]
fn Navigation() -> impl IntoView {
    let console = console();
    let path = use_location().pathname;
    let section = Memo::new(move |_| match path.get().split('/').nth(1) {
        None | Some("" | "requests") => "/".to_owned(),
        Some(first) => format!("/{first}"),
    });
    let current = move |href: &'static str| move || (section.get() == href).then_some("page");
    let needs_me = move || {
        Some(console.viewer.with(|viewer| viewer.counts.needs_me)).filter(|count| *count > 0)
    };
    let sign_out = move |_| {
        spawn_local(async move {
            match api::changing_cookie(api::log_out(Empty {})).await {
                Err(failure) if failure.error.code != ErrorCode::Unauthenticated => {
                    console.announce(failure.error.message)
                }
                _ => load_page("/login"),
            }
        });
    };
    Effect::watch(
        move || console.live.link.get(),
        move |link, before, _| match (before, link) {
            (_, Link::Reconnecting) => {
                console.announce("Connection lost. What you see may be out of date.")
            }
            (Some(Link::Reconnecting), Link::Live) => console.announce("Connected again."),
            _ => {}
        },
        false,
    );
    view! {
        <nav class="navigation" aria-label="Main">
            <Logo />
            <div class="sections">
                <a href="/" aria-current=current("/")>"Queue " <span>{needs_me}</span></a>
                <a href="/overview" aria-current=current("/overview")>"Overview"</a>
                <a href="/agents" aria-current=current("/agents")>"Agents"</a>
                <a href="/sessions" aria-current=current("/sessions")>"Sessions"</a>
                <a href="/rules" aria-current=current("/rules")>"Rules"</a>
                <a href="/audit" aria-current=current("/audit")>"Audit"</a>
                <a href="/people" aria-current=current("/people")>"People"</a>
                <Show when=move || console.has(Role::Admin)><a href="/settings" aria-current=current("/settings")>"Settings"</a></Show>
            </div>
            <div class="account">
                <a class="username" href="/account" title="Your account" aria-current=current("/account")>
                    {move || console.user.get().username.to_string()}
                </a>
                <ShortcutHelp />
                <button type="button" class="link" on:click=sign_out>"Sign out"</button>
            </div>
        </nav>
    }
}
