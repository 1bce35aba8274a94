//! What a server needs of the system, beyond its defaults.

pub fn prepare() {
    #[cfg(unix)]
    raise_file_limit();
    return_freed_memory();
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

/// The allocator would wait for later activity on the same thread, and so keep the 19 MiB of one
/// password's hash after another.
#[expect(unsafe_code, reason = "mimalloc has no other way to be told this by a running program")]
fn return_freed_memory() {
    // `mi_option_purge_delay` in mimalloc.h, which the bindings leave out.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: it stores a number, and nothing else sets options.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, 0) };
}
