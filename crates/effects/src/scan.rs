//! Which files of a folder hold secrets. To read them all for each search would take too long, so
//! what was found is kept, and a file is read again only once it has changed.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use crate::{path::children, secret::is_secret_on_the_way, workspace::Workspace};

/// A search of up to so many files checks each for changes. In a larger one, a folder is checked
/// when it gains, loses or renames a file, and otherwise once a minute.
const FILES_ALWAYS_CHECKED: usize = 3000;
const TRUSTED_SECONDS: i64 = 60;
/// Some disks keep times to the nearest two seconds.
const CLOCK_SLACK_SECONDS: i64 = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Folder {
    #[serde(rename = "t")]
    checked_at: i64,
    #[serde(rename = "i")]
    inode: u64,
    #[serde(rename = "n")]
    pub files: usize,
    #[serde(rename = "d", default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<String>,
    #[serde(rename = "l", default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<String>,
    #[serde(rename = "s", default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    #[serde(rename = "g", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_worktree: bool,
}

pub struct Scan<'a> {
    workspace: &'a Workspace<'a>,
    file: Option<PathBuf>,
    known: BTreeMap<String, Folder>,
    now: i64,
    is_large: bool,
    has_news: bool,
}

impl<'a> Scan<'a> {
    /// Searches of one workspace share what they find, as do those of one folder outside it.
    pub fn open(root: &Path, workspace: &'a Workspace<'a>) -> Self {
        let mut hasher = DefaultHasher::new();
        let outside = (!workspace.contains(root)).then_some(root);
        (env!("CARGO_PKG_VERSION"), &workspace.root, outside).hash(&mut hasher);
        let cache = workspace.machine.cache.as_ref();
        let file = cache.map(|cache| cache.join(format!("{:016x}.json", hasher.finish())));
        let saved = file.as_ref().and_then(|file| fs::read_to_string(file).ok());
        let known: BTreeMap<String, Folder> =
            saved.and_then(|saved| serde_json::from_str(&saved).ok()).unwrap_or_default();
        let start = root.to_string_lossy();
        let is_below = |path: &str| {
            path.strip_prefix(&*start)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(std::path::MAIN_SEPARATOR))
        };
        let files: usize =
            known.iter().filter(|(path, _)| is_below(path)).map(|(_, folder)| folder.files).sum();
        Self {
            workspace,
            file,
            known,
            now: seconds(SystemTime::now()),
            is_large: files > FILES_ALWAYS_CHECKED,
            has_news: false,
        }
    }

    /// What is known of a folder, if that needs no second look.
    pub fn trusted(&self, folder: &Path) -> Option<Folder> {
        let known = self.known.get(folder.to_str()?).filter(|_| self.is_large)?;
        let found = folder.symlink_metadata().ok()?;
        let is_trusted = (0..TRUSTED_SECONDS).contains(&(self.now - known.checked_at))
            && inode(&found) == known.inode
            && !known.predates(&found);
        is_trusted.then(|| known.clone())
    }

    /// `None` if a name in it is not text, so that it cannot be noted.
    pub fn check(&mut self, folder: &Path) -> Option<Folder> {
        let key = folder.to_str()?;
        let Ok(found) = folder.symlink_metadata() else { return Some(Folder::default()) };
        let before = self
            .known
            .get(key)
            .filter(|known| known.inode == inode(&found) && known.checked_at <= self.now);
        let mut has_news = before.is_none_or(|before| {
            before.predates(&found) || self.now - before.checked_at >= TRUSTED_SECONDS
        });
        let mut now = Folder { checked_at: self.now, inode: inode(&found), ..Folder::default() };
        for entry in children(folder) {
            let Ok(found) = entry.metadata() else { continue };
            let name = entry.file_name();
            now.is_worktree |= name == ".git";
            if found.is_dir() {
                now.folders.push(name.into_string().ok()?);
            } else if found.is_symlink() {
                now.links.push(name.into_string().ok()?);
            } else if found.is_file() {
                now.files += 1;
                let is_secret = match before.filter(|before| !before.predates(&found)) {
                    Some(before) => before.secrets.iter().any(|secret| name == secret.as_str()),
                    None => {
                        has_news = true;
                        is_secret_on_the_way(&self.workspace.shown(&entry.path()), &entry.path())
                    }
                };
                if is_secret {
                    now.secrets.push(name.into_string().ok()?);
                }
            }
        }
        for names in [&mut now.folders, &mut now.links, &mut now.secrets] {
            names.sort();
        }

        self.has_news |= has_news;
        self.known.insert(key.to_owned(), now.clone());
        Some(now)
    }

    /// If that fails, the next search only takes longer.
    pub fn save(mut self) -> Option<()> {
        const KEPT_SECONDS: i64 = 7 * 24 * 3600;
        let file = self.file.filter(|_| self.has_news)?;
        let folder = file.parent()?;
        let is_old = |time: i64| self.now - time > KEPT_SECONDS;
        self.known.retain(|_, known| !is_old(known.checked_at));
        for other in children(folder)
            .filter(|other| other.metadata().is_ok_and(|found| is_old(changed_at(&found))))
        {
            let _ = fs::remove_file(other.path());
        }
        fs::create_dir_all(folder).ok()?;
        let draft = file.with_extension(std::process::id().to_string());
        fs::write(&draft, serde_json::to_vec(&self.known).ok()?).ok()?;
        fs::rename(draft, &file).ok()
    }
}

impl Folder {
    fn predates(&self, file: &Metadata) -> bool {
        changed_at(file) + CLOCK_SLACK_SECONDS > self.checked_at
    }
}

fn seconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs().cast_signed())
}

/// Unlike the time of modification, no program can set it back.
#[cfg(unix)]
fn changed_at(file: &Metadata) -> i64 {
    std::os::unix::fs::MetadataExt::ctime(file)
}

#[cfg(not(unix))]
fn changed_at(file: &Metadata) -> i64 {
    let times = [file.modified(), file.created()];
    times.into_iter().map(|time| time.map_or(i64::MAX / 2, seconds)).max().unwrap_or_default()
}

#[cfg(unix)]
fn inode(file: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(file)
}

#[cfg(not(unix))]
fn inode(file: &Metadata) -> u64 {
    file.created().map_or(0, seconds).cast_unsigned()
}
