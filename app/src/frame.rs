//! The frame around every page for signed-in people.

use leptos::{prelude::*, task::spawn_local};
use leptos_router::{components::Outlet, hooks::use_location};
use twokey_core::{Empty, ErrorCode, Role};

use crate::{
    api::{self, load_page},
    component::{Logo, ShortcutHelp, Visible, load},
    console::{Console, console},
    live::{Connection, Live},
    query_string::query_value,
};

#[component]
pub fn ConsoleFrame() -> impl IntoView {
    load(
        || (),
        |()| api::load_viewer(Empty {}),
        |viewer| {
            let console = Console {
                viewer: viewer.value,
                user: Memo::new(move |_| viewer.value.with(|viewer| viewer.user.clone())),
                decides: Memo::new(move |_| viewer.value.read().decides),
                live: Live::start(viewer.value.with_untracked(|viewer| viewer.now)),
                shortcuts_on: RwSignal::new(true),
                notice: RwSignal::default(),
                revision: Memo::new(move |_| viewer.value.read().revision),
                open_dialogs: RwSignal::new(0),
                connection_statuses: RwSignal::new(0),
                new_key: RwSignal::new(None),
            };
            provide_context(console);

            viewer.follow_in_time(console.live);
            Effect::new(move || spawn_local(crate::push::keep_subscription(console.live)));
            start_each_page_at_its_top();
            let path = use_location().pathname;
            Effect::new(move || {
                if !path.read().starts_with("/agents/") {
                    console.new_key.set(None);
                }
            });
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

/// The router scrolls the window, but it is the page inside it that scrolls.
fn start_each_page_at_its_top() {
    let location = use_location();
    let page = Memo::new(move |_| {
        (location.pathname.get(), query_value(&location.search.get(), "cursor"))
    });
    let scroll = |_: &_, _: Option<&_>, _| {
        if let Ok(Some(page)) = document().query_selector("main.page") {
            page.set_scroll_top(0);
        }
    };
    Effect::watch(move || page.get(), scroll, false);
}

#[component]
fn Troubles() -> impl IntoView {
    let Console { viewer, live, connection_statuses, .. } = console();
    let is_lost =
        move || live.connection.get() == Connection::Reconnecting && connection_statuses.get() == 0;
    let troubles = Memo::new(move |_| viewer.read().troubles.clone());
    let line = |text: String| view! { <p class="bad" role="alert"><Visible text /></p> };
    view! { <div class="troubles">{move || troubles.get().into_iter().map(line).collect_view()}</div>
        <Show when=is_lost><span class="tag link-status bad floating">"Reconnecting…"</span></Show>
    }
}

#[component]
fn Navigation() -> impl IntoView {
    let console = console();
    let path = use_location().pathname;
    let section = Memo::new(move |_| match path.get().split('/').nth(1) {
        None | Some("" | "requests" | "proposals") => "/".to_owned(),
        Some("templates") => "/agents".to_owned(),
        Some(first) => format!("/{first}"),
    });
    let current = move |href: &'static str| move || (section.get() == href).then_some("page");
    let needs_me = move || {
        let count = console.viewer.with(|viewer| {
            let proposals = viewer.proposals.iter().filter(|proposal| proposal.needs_me).count();
            viewer.counts.needs_me as usize + proposals
        });
        Some(count).filter(|count| *count > 0)
    };
    let hydrated = RwSignal::new(false);
    Effect::new(move || hydrated.set(true));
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
        move || console.live.connection.get(),
        move |connection, before, _| match (before, connection) {
            (_, Connection::Reconnecting) => {
                console.announce("Connection lost. What you see may be out of date.")
            }
            (Some(Connection::Reconnecting), Connection::Live) => {
                console.announce("Connected again.")
            }
            _ => {}
        },
        false,
    );
    view! {
        <nav class="navigation" aria-label="Main">
            <Logo />
            <div class="sections">
                <a href="/" aria-current=current("/")>"Queue " <span>{needs_me}</span></a>
                <Show when=move || console.is_staff()><a href="/overview" aria-current=current("/overview")>"Overview"</a></Show>
                <a href="/agents" aria-current=current("/agents")>"Agents"</a>
                <a href="/sessions" aria-current=current("/sessions")>"Sessions"</a>
                <Show when=move || console.is_staff()>
                    <a href="/rules" aria-current=current("/rules")>"Rules"</a>
                    <a href="/audit" aria-current=current("/audit")>"Audit"</a>
                    <a href="/people" aria-current=current("/people")>"People"</a>
                </Show>
                <Show when=move || console.has(Role::Admin)><a href="/settings" aria-current=current("/settings")>"Settings"</a></Show>
            </div>
            <div class="account">
                <a class="username" href="/account" title="Your account" aria-current=current("/account")>
                    {move || console.user.get().username.to_string()}
                </a>
                <ShortcutHelp />
                <button type="button" class="link" disabled=move || !hydrated.get() on:click=sign_out>"Sign out"</button>
            </div>
        </nav>
    }
}
