use leptos_router::location::Url;

/// From a query as it is written, since the router's own map decodes it twice.
pub fn query_value(query: &str, wanted: &str) -> Option<String> {
    let mut pairs =
        query.trim_start_matches('?').split('&').filter_map(|pair| pair.split_once('='));
    pairs
        .find(|(name, _)| *name == wanted)
        .map(|(_, value)| Url::unescape(&value.replace('+', " ")))
}
