//! The WebAssembly, script, styles and icons that the build packed into the binary.

use std::{collections::HashMap, io::Read, sync::LazyLock};

use axum::{
    Router,
    extract::Path,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use flate2::read::GzDecoder;

include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// Shared, since anyone can ask, and a copy each would stay for as long as a client takes to read it.
static UNPACKED: LazyLock<HashMap<&'static str, Vec<u8>>> = LazyLock::new(|| {
    let mut unpacked = HashMap::new();
    for &(name, gzipped, _) in PACKED {
        let mut plain = Vec::new();
        if GzDecoder::new(gzipped).read_to_end(&mut plain).is_ok() {
            unpacked.insert(name, plain);
        }
    }
    unpacked
});

/// An installed app keeps these addresses, so they cannot change with each release.
const AT_THE_ROOT: [&str; 4] =
    ["icon-192.png", "icon-512.png", "manifest.webmanifest", "worker.js"];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    // The folder's name changes with any file in it.
    let in_folder = async |Path(name): Path<String>, request: HeaderMap| {
        serve(&name, "public, max-age=31536000, immutable", &request)
    };
    let mut router = Router::new().route(&format!("{FOLDER}/{{name}}"), get(in_folder));
    for name in AT_THE_ROOT {
        let at_the_root = async move |request: HeaderMap| serve(name, "no-cache", &request);
        router = router.route(&format!("/{name}"), get(at_the_root));
    }
    router
}

fn serve(name: &str, caching: &'static str, request: &HeaderMap) -> Result<Response, StatusCode> {
    let (_, gzipped, brotli) =
        *PACKED.iter().find(|(known, ..)| *known == name).ok_or(StatusCode::NOT_FOUND)?;
    let content_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("png") => "image/png",
        Some("webmanifest") => "application/manifest+json",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, caching),
        // It binds the worker, whose notifications have an icon.
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; img-src 'self'; frame-ancestors 'none'",
        ),
        (header::VARY, "accept-encoding"),
    ];
    let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    for (encoding, packed) in [("br", brotli), ("gzip", gzipped)] {
        if accepted.is_some_and(|encodings| encodings.contains(encoding)) {
            return Ok((headers, [(header::CONTENT_ENCODING, encoding)], packed).into_response());
        }
    }
    let plain = UNPACKED.get(name).ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok((headers, plain.as_slice()).into_response())
}
