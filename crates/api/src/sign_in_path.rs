//! Sending the browser to the sign-in page, and back to where it was.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use leptos::prelude::location;
use leptos_router::location::Url;

/// The sign-in page, set to return to `wanted`.
pub fn sign_in_path(wanted: &str) -> String {
    match wanted {
        "/" => "/login".to_owned(),
        _ => format!("/login?next={}", Url::escape(wanted)),
    }
}

/// Where to go after signing in: `next` if it is a path on this site, else the queue.
pub fn return_path(next: Option<&str>) -> &str {
    // Browsers read a backslash as a slash, and skip tabs and line breaks.
    let is_plain = |path: &str| path.chars().all(|c| c.is_ascii_graphic() && c != '\\');
    next.filter(|path| path.starts_with('/') && !path.starts_with("//") && is_plain(path))
        .unwrap_or("/")
}

static IS_LEAVING: AtomicBool = AtomicBool::new(false);

/// Loads a page afresh, which leaves nothing of the last person's console behind.
pub fn load_page(path: &str) {
    IS_LEAVING.store(true, Relaxed);
    let _ = location().set_href(path);
}

pub fn go_to_sign_in() {
    // Or each refusal on the way out would start the page's load again, and choose where it goes.
    if IS_LEAVING.load(Relaxed) {
        return;
    }
    let here = location();
    let wanted = here.pathname().unwrap_or_default() + &here.search().unwrap_or_default();
    load_page(&sign_in_path(&wanted));
}

#[cfg(test)]
mod tests {
    use super::return_path;

    #[test]
    fn only_paths_on_this_site_are_returned_to() {
        assert_eq!(return_path(Some("/requests/1?view=all")), "/requests/1?view=all");
        for elsewhere in [
            "//example.com",
            "/\\example.com",
            "/\t/example.com",
            "https://example.com",
            "javascript:1",
            "",
        ] {
            assert_eq!(return_path(Some(elsewhere)), "/", "{elsewhere:?}");
        }
    }
}
