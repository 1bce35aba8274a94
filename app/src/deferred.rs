//! The pages beside the queue and the sign-in. Their code is a WebAssembly module of its own, which
//! the queue does not wait for.

use leptos::prelude::*;
use leptos_router::ChooseView;

use crate::{component::scoped, page};

#[derive(Clone, Copy)]
pub enum Deferred {
    Account,
    Agent,
    Agents,
    Audit,
    Device,
    Join,
    NewAgent,
    Overview,
    People,
    Proposal,
    Replay,
    Rules,
    Session,
    Sessions,
    SetUp,
    Settings,
    Templates,
}

impl Deferred {
    fn view(self) -> AnyView {
        match self {
            Self::Account => scoped(page::Account),
            Self::Agent => scoped(page::Agent),
            Self::Agents => scoped(page::Agents),
            Self::Audit => scoped(page::Audit),
            Self::Device => scoped(page::Device),
            Self::Join => page::Join().into_any(),
            Self::NewAgent => scoped(page::NewAgent),
            Self::Overview => scoped(page::Overview),
            Self::People => scoped(page::People),
            Self::Proposal => scoped(page::proposal_pane),
            Self::Replay => scoped(page::Replay),
            Self::Rules => scoped(page::Rules),
            Self::Session => scoped(page::Session),
            Self::Sessions => scoped(page::Sessions),
            Self::SetUp => page::SetUp().into_any(),
            Self::Settings => scoped(page::Settings),
            Self::Templates => scoped(page::Templates),
        }
    }
}

impl ChooseView for Deferred {
    #[cfg(not(feature = "hydrate"))]
    async fn choose(self) -> AnyView {
        self.view()
    }

    #[cfg(feature = "hydrate")]
    async fn choose(self) -> AnyView {
        browser::view_or_load_afresh(self).await
    }

    async fn preload(&self) {}
}

#[cfg(feature = "hydrate")]
pub mod browser {
    use leptos::{
        prelude::*,
        wasm_split::{SplitLoaderError, wasm_split},
    };
    use leptos_router::hooks::use_url;

    use super::Deferred;

    #[wasm_split(pages, wasm_split_path = ::leptos::wasm_split, fallible, preload(load))]
    pub fn view(page: Deferred) -> Result<AnyView, SplitLoaderError> {
        Ok(page.view())
    }

    /// After an upgrade, the server no longer has the module that goes with this page's.
    pub(super) async fn view_or_load_afresh(page: Deferred) -> AnyView {
        let wanted = use_url().get_untracked();
        match view(page).await {
            Ok(view) => view,
            Err(_) => {
                let query = if wanted.search().is_empty() { "" } else { "?" };
                crate::api::load_page(&format!("{}{query}{}", wanted.path(), wanted.search()));
                ().into_any()
            }
        }
    }

    /// For a page that cannot start, and so stays as the server rendered it.
    pub fn report_failure() {
        let message = "<div class=\"notice\" role=\"alert\"><p>A part of this page could not be loaded, so its buttons do not work. Reload it.</p></div>";
        if let Some(body) = document().body() {
            let _ = body.insert_adjacent_html("beforeend", message);
        }
    }

    /// Whether the page at `path` can start without the other module.
    pub fn is_in_main_module(path: &str) -> bool {
        matches!(path.split('/').nth(1), Some("" | "login" | "requests"))
    }
}
