//! What a server needs of the system, beyond its defaults.

pub fn prepare() {
    #[cfg(unix)]
    raise_file_limit();
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    return_large_blocks();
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

/// Left to adapt, glibc keeps the 19 MiB of one password's hash after another, for good.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "glibc has no other way to be told this by a running program")]
fn return_large_blocks() {
    // SAFETY: it takes two numbers, and locks the allocator while it sets them.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}
