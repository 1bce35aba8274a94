//! Paths as the operating system reads them.

use std::path::{Component, Path, PathBuf};

const MOST_LINKS: usize = 40;

/// Takes out `.` and `..` without a look at the disk.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => {
                tidied.pop();
            }
            other => tidied.push(other),
        }
    }
    tidied
}

/// Unlike `canonicalize`, it also follows links to files that a write would create.
/// A loop of links gives the root folder, which is in no workspace.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    'again: for _ in 0..MOST_LINKS {
        let mut real = PathBuf::new();
        let mut parts = path.components();
        while let Some(part) = parts.next() {
            let next = tidy(&real.join(part));
            // The links in `/proc` lead elsewhere for each process that follows them.
            if !next.starts_with("/proc")
                && let Ok(target) = next.read_link()
            {
                path = real.join(target).join(parts.as_path());
                continue 'again;
            }
            if real.starts_with("/proc") && part == Component::ParentDir {
                return real;
            }
            real = next;
        }
        return real;
    }
    "/".into()
}

/// Whether `path` is `folder` or lies in it, also on a disk that ignores case.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let mut parts = path.iter();
    folder.iter().all(|wanted| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(wanted)))
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Empty if the file is missing, is too large, or could block, as a pipe does.
pub fn read_small(path: &Path) -> String {
    const MOST_BYTES: u64 = 16 << 20;
    let is_small = path.metadata().is_ok_and(|found| found.is_file() && found.len() <= MOST_BYTES);
    if !is_small {
        return String::new();
    }
    let bytes = std::fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

pub fn children(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}
