//! What a server needs of the system, beyond its defaults.

pub fn prepare() {
    #[cfg(unix)]
    raise_file_limit();
}

/// Each waiting agent holds a connection, and systems often allow only 1,024 unless asked.
#[cfg(unix)]
fn raise_file_limit() {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};

    let most = getrlimit(Nofile).maximum;
    if let Err(cause) = setrlimit(Nofile, Rlimit { current: most, maximum: most }) {
        tracing::debug!(%cause, "the limit on open files stays as it is");
    }
}
