//! The repository that git would find from a folder, and its configuration.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use crate::{
    Machine,
    path::{children, exists, read_small, resolve},
};

const MOST_CONFIGURATION_FILES: usize = 50;

#[derive(Clone)]
pub struct Repository {
    /// `None` for a bare one, which any folder can be made to look like.
    pub worktree: Option<PathBuf>,
    git_folder: PathBuf,
    /// What all its worktrees share.
    pub common_folder: PathBuf,
}

pub fn is_git_folder(folder: &Path) -> bool {
    let has = |name| exists(&folder.join(name));
    has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

impl Repository {
    /// `start` is a resolved path.
    pub fn around(start: &Path) -> Option<Self> {
        start.ancestors().find_map(|folder| {
            let marker = folder.join(".git");
            if let Some(target) = read_small(&marker).strip_prefix("gitdir: ") {
                return Some(Self::new(Some(folder), &folder.join(target.trim_end())));
            }
            if is_git_folder(&marker) {
                return Some(Self::new(Some(folder), &marker));
            }
            is_git_folder(folder).then(|| Self::new(None, folder))
        })
    }

    fn new(worktree: Option<&Path>, git_folder: &Path) -> Self {
        let common = read_small(&git_folder.join("commondir"));
        Self {
            worktree: worktree.map(Path::to_owned),
            git_folder: resolve(git_folder),
            common_folder: resolve(&git_folder.join(common.trim_end())),
        }
    }

    /// The main worktree. A worktree that the repository does not link back to is its own identity.
    pub fn identity(&self) -> Option<PathBuf> {
        let worktree = self.worktree.as_ref()?;
        let back_link = read_small(&self.git_folder.join("gitdir"));
        if resolve(&self.git_folder.join(back_link.trim_end())) != worktree.join(".git") {
            return Some(worktree.clone());
        }
        if self.common_folder.ends_with(".git") {
            self.common_folder.parent().map(Path::to_owned)
        } else {
            Some(self.common_folder.clone())
        }
    }

    /// False only if its index has no entry with a submodule's mode. That saves asking git.
    pub fn may_have_submodules(&self) -> bool {
        let is_index = |name: &str| name == "index" || name.starts_with("sharedindex.");
        let mut indexes = children(&self.git_folder)
            .filter(|entry| entry.file_name().to_str().is_some_and(is_index));
        indexes.any(|entry| {
            !entry.path().is_file() || has_submodule_mode(&entry.path()).unwrap_or(true)
        })
    }

    pub fn configuration(&self, machine: &Machine) -> Configuration {
        let files = [self.common_folder.join("config"), self.git_folder.join("config.worktree")];
        Configuration::read(files.into(), machine)
    }
}

/// Piece by piece, since a large index takes longer to hold than to read.
fn has_submodule_mode(index: &Path) -> std::io::Result<bool> {
    const MODE: [u8; 4] = 0o160_000_u32.to_be_bytes();
    const PIECE_BYTES: u64 = 128 << 10;
    let file = File::open(index)?;
    let mut piece = Vec::new();
    while (&file).take(PIECE_BYTES).read_to_end(&mut piece)? > 0 {
        if memchr::memmem::find(&piece, &MODE).is_some() {
            return Ok(true);
        }
        piece.drain(..piece.len().saturating_sub(MODE.len()));
    }
    Ok(false)
}

/// Every value that could apply: conditional includes are all read, and no value replaces another.
#[derive(Default)]
pub struct Configuration {
    pub files: Vec<PathBuf>,
    pub settings: Vec<Setting>,
}

pub struct Setting {
    /// `section.key` in lower case, without any subsection.
    pub name: String,
    pub value: String,
}

impl Configuration {
    pub fn of_the_user(machine: &Machine) -> Self {
        let files = [
            machine.folder("GIT_CONFIG_GLOBAL", ".gitconfig"),
            machine.folder("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("git/config")),
            Some(machine.variable("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig").into()),
        ];
        Self::read(files.into_iter().flatten().collect(), machine)
    }

    fn read(mut pending: Vec<PathBuf>, machine: &Machine) -> Self {
        let mut found = Self::default();
        while found.files.len() < MOST_CONFIGURATION_FILES
            && let Some(file) = pending.pop()
        {
            for setting in settings(&read_small(&file)) {
                if matches!(setting.name.as_str(), "include.path" | "includeif.path") {
                    let included = machine.expand_home(&setting.value);
                    pending.extend(file.parent().map(|folder| folder.join(included)));
                }
                found.settings.push(setting);
            }
            found.files.push(file);
        }
        found
    }
}

/// Starting `git config` for this would add a quarter to the time of each edit.
fn settings(text: &str) -> Vec<Setting> {
    let mut section = String::new();
    let mut found = Vec::new();
    // A backslash at a line's end joins it to the next, except in a comment. Both readings count.
    let joined = text.replace("\\\r\n", "").replace("\\\n", "");
    let other_reading = if joined == text { "" } else { text };
    for mut line in joined.lines().chain(other_reading.lines()).map(str::trim) {
        while let Some(heading) = line.strip_prefix('[') {
            section = heading.split([' ', '\t', '.', ']', '"']).next().unwrap_or_default().into();
            let (_, after_heading) = unquote(heading, &[']']);
            line = after_heading.trim_start();
        }
        if !line.starts_with(['#', ';'])
            && let Some((key, written)) = line.split_once('=')
        {
            let (value, _) = unquote(written, &['#', ';']);
            found.push(Setting {
                name: format!("{section}.{}", key.trim()).to_ascii_lowercase(),
                value: value.trim().to_owned(),
            });
        }
    }
    found
}

/// The text up to the first of `ends` outside quotes, and what follows that.
fn unquote<'a>(text: &'a str, ends: &[char]) -> (String, &'a str) {
    let mut plain = String::new();
    let mut is_quoted = false;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => plain.extend(characters.next()),
            end if !is_quoted && ends.contains(&end) => break,
            other => plain.push(other),
        }
    }
    (plain, characters.as_str())
}
