//! The effects of one part of a call, and what it means to read, search or write a path.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use twokey_core::{EffectKind, PartEffect, shorten};

use crate::{
    path::{exists, resolve, tidy},
    repository::Repository,
    search::Search,
    secret::{holds_key, holds_password, is_secret_name},
    setup::{INSTRUCTIONS, Setup, loader_by_name},
    workspace::Workspace,
};

const STREAMS: &[&str] = &["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];
const DEVICE_FOLDERS: &[&str] = &["/dev", "/proc", "/sys", "/inet", "/inet4", "/inet6"];
const IGNORE_FILES: &[&str] = &[".gitignore", ".ignore", ".rgignore"];
const LONGEST_WHY: usize = 300;
const LONGEST_SUBJECT: usize = 400;
/// For the whole call: each may walk a tree or start git.
const MOST_INSPECTIONS: usize = 200;
const MOST_LOOKUPS: usize = 50_000;

/// What the parts of one call share.
pub struct CallContext<'a> {
    pub workspace: Workspace<'a>,
    /// Whether an earlier part changes the repository, which git cannot show ahead of time.
    pub repository_changes: Cell<bool>,
    inspections: Cell<usize>,
    /// How many paths and entries of folders have been looked at.
    lookups: Cell<usize>,
    /// By the worktree that a written file is in.
    setups: RefCell<BTreeMap<Option<PathBuf>, Setup>>,
}

impl<'a> CallContext<'a> {
    pub fn new(workspace: Workspace<'a>) -> Self {
        Self {
            workspace,
            repository_changes: Cell::default(),
            inspections: Cell::default(),
            lookups: Cell::default(),
            setups: RefCell::default(),
        }
    }

    /// Counts one lookup, and returns whether the call is still within its limit.
    pub fn may_look(&self) -> bool {
        self.lookups.replace(self.lookups.get() + 1) < MOST_LOOKUPS
    }

    fn loader_on_disk(&self, real: &Path) -> Option<&'static str> {
        let around = Repository::around(real);
        let worktree = around.as_ref().and_then(|repository| repository.worktree.clone());
        self.setups
            .borrow_mut()
            .entry(worktree)
            .or_insert_with(|| Setup::of(&self.workspace, around))
            .loader_of(real)
    }
}

pub struct Survey<'a> {
    pub context: &'a CallContext<'a>,
    pub workspace: &'a Workspace<'a>,
    /// Resolved.
    pub cwd: PathBuf,
    pub effects: Vec<PartEffect>,
    pub paths: BTreeSet<String>,
    /// Whether its program or tool is one that can be free.
    pub seems_harmless: bool,
}

impl<'a> Survey<'a> {
    pub fn new(context: &'a CallContext<'a>, cwd: &Path) -> Self {
        Self {
            context,
            workspace: &context.workspace,
            cwd: resolve(cwd),
            effects: Vec::new(),
            paths: BTreeSet::new(),
            seems_harmless: true,
        }
    }

    pub fn free(&mut self, effect: EffectKind) {
        self.push(PartEffect { effect, why: None, remember: None });
    }

    /// `why` follows the word "It".
    pub fn ask(&mut self, effect: EffectKind, why: impl AsRef<str>) {
        self.offer(effect, why, None);
    }

    pub fn unknown(&mut self, why: impl AsRef<str>) {
        self.ask(EffectKind::Unknown, why);
    }

    pub fn offer(&mut self, effect: EffectKind, why: impl AsRef<str>, subject: Option<String>) {
        let why = Some(shorten(&format!("It {}.", why.as_ref()), LONGEST_WHY));
        let remember =
            subject.filter(|subject| effect.is_rememberable() && subject.len() <= LONGEST_SUBJECT);
        self.push(PartEffect { effect, why, remember });
    }

    pub fn push(&mut self, new: PartEffect) {
        if !self
            .effects
            .iter()
            .any(|known| (known.effect, &known.remember) == (new.effect, &new.remember))
        {
            self.effects.push(new);
        }
    }

    /// Whether nothing but a person's approval of this very call can let it run.
    pub fn always_asks(&self) -> bool {
        self.effects.iter().any(|found| !found.effect.is_free() && found.remember.is_none())
    }

    pub fn may_inspect(&mut self) -> bool {
        let done = self.context.inspections.replace(self.context.inspections.get() + 1);
        if done >= MOST_INSPECTIONS {
            self.unknown("has too many searches to check");
        }
        !self.always_asks()
    }

    /// Notes a path as written and as it resolves. `None` for a stream or a device.
    pub fn locate(&mut self, written: &Path) -> Option<Located> {
        let path = self.cwd.join(written);
        if STREAMS.iter().any(|stream| path == Path::new(stream)) {
            return None;
        }
        if !self.context.may_look() {
            self.unknown("names too many files to check");
            return None;
        }
        let real = resolve(&path);
        if real.parent().is_none() && !path.is_dir() {
            self.unknown(format!("uses {}, whose links go round in a circle", written.display()));
            return None;
        }
        let shown_as_written = self.workspace.shown(&tidy(&path));
        let shown = self.workspace.shown(&real);
        self.paths.extend([shown_as_written.clone(), shown.clone()]);
        let is_device = DEVICE_FOLDERS
            .iter()
            .any(|folder| real.starts_with(folder) || path.starts_with(folder));
        if is_device && !self.workspace.contains(&real)
            || real.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
        {
            self.unknown(format!("uses {}, which is not an ordinary file", written.display()));
            return None;
        }
        Some(Located { real, shown_as_written, shown })
    }

    /// The names under which a path is noted: as written and as it resolves.
    pub fn names_of(mut self, path: &Path) -> BTreeSet<String> {
        self.locate(path);
        self.paths
    }

    /// Only names and sizes are read.
    pub fn list(&mut self, written: impl AsRef<Path>) {
        if let Some(located) = self.locate(written.as_ref()) {
            self.note_read(&located, false);
        }
    }

    pub fn list_below(&mut self, written: impl AsRef<Path>) {
        if let Some(located) = self.locate(written.as_ref()) {
            self.note_read(&located, located.real.is_dir());
        }
    }

    pub fn read(&mut self, written: impl AsRef<Path>) {
        let Some(located) = self.locate(written.as_ref()) else { return };
        if !self.note_secret(&located, "reads") {
            self.note_read(&located, false);
        }
    }

    /// Returns the worktrees of the repositories that it passes through.
    pub fn search(&mut self, written: impl AsRef<Path>, search: &Search) -> Vec<PathBuf> {
        let mut worktrees = Vec::new();
        let mut pending = vec![written.as_ref().to_owned()];
        let mut seen = BTreeSet::new();
        while let Some(written) = pending.pop() {
            let real = resolve(&self.cwd.join(&written));
            if !real.is_dir() {
                self.read(&written);
                continue;
            }
            self.list_below(&written);
            if !seen.insert(real.clone()) || !self.may_inspect() {
                continue;
            }
            // Globs and ignore files see the path as it is written.
            let tidied = tidy(&self.cwd.join(&written));
            let as_written = if resolve(&tidied) == real { &tidied } else { &real };
            let Some(reach) = search.reach(&real, as_written, &self.cwd, self.workspace) else {
                self.unknown(format!(
                    "searches {}, whose files could not all be checked",
                    written.display()
                ));
                break;
            };
            if let Some(secret) = reach.secret {
                let why =
                    format!("searches {}, which holds secrets", self.workspace.shown(&secret));
                self.ask(EffectKind::ReadSecret, why);
                break;
            }
            pending.extend(reach.links);
            worktrees.extend(reach.worktrees);
        }
        worktrees
    }

    /// A write by one of the host's own tools, which shows the change.
    pub fn edit(&mut self, written: impl AsRef<Path>) {
        if self.check_write(written.as_ref()) {
            self.free(EffectKind::Edit);
        }
    }

    /// A write by a command.
    pub fn write(&mut self, written: impl AsRef<Path>) {
        let written = written.as_ref();
        // Later parts of the command are judged by the disk as it is now.
        let path = self.cwd.join(written);
        let changes_meanings =
            [&path, &resolve(&path)].iter().flat_map(|path| path.iter()).any(|name| {
                name.as_encoded_bytes().starts_with(b"-") && !exists(&path)
                    || IGNORE_FILES.iter().any(|file| name.eq_ignore_ascii_case(file))
            });
        if changes_meanings {
            self.unknown(format!(
                "writes {}, which can change what other commands do",
                written.display()
            ));
        }
        if self.check_write(written) {
            let subject = "writing and overwriting the project's files with shell commands";
            self.offer(
                EffectKind::Write,
                format!("writes {}", written.display()),
                Some(subject.into()),
            );
        }
    }

    /// Returns whether it is an ordinary file of the workspace. Otherwise it notes why not.
    fn check_write(&mut self, written: &Path) -> bool {
        // Writing to `/dev/stdin` reopens whatever file the input comes from.
        if self.cwd.join(written) == Path::new("/dev/stdin") {
            self.unknown("writes to the file that it reads");
        }
        let Some(located) = self.locate(written) else { return false };
        let shown = &located.shown;
        let by_name = located.names().into_iter().find_map(loader_by_name);
        if let Some(loader) = by_name.or_else(|| self.context.loader_on_disk(&located.real)) {
            self.ask(EffectKind::ChangeSetup, format!("writes {shown}, which {loader} by itself"));
            return false;
        }
        if self.note_secret(&located, "writes") {
            return false;
        }
        if !self.workspace.contains(&located.real) {
            let is_offered = self.workspace.is_scratch(&located.real)
                || self.workspace.is_in_project(&located.real);
            let area = self.workspace.area_of(&located.real, false).filter(|_| is_offered);
            self.offer(
                EffectKind::WriteOutside,
                format!("writes {shown}, outside the workspace"),
                area,
            );
            return false;
        }
        if let Some(name) = self.instructions_at(&located) {
            let why = format!("writes {shown}, which the coding agent loads as instructions");
            self.offer(EffectKind::Write, why, Some(format!("editing {name}")));
            return false;
        }
        true
    }

    fn instructions_at(&self, located: &Located) -> Option<&'static str> {
        INSTRUCTIONS.iter().copied().find(|name| {
            located.names().into_iter().any(|shown| {
                shown.rsplit('/').next().is_some_and(|last| last.eq_ignore_ascii_case(name))
            }) || self.workspace.named.join(name).is_symlink()
                && resolve(&self.workspace.named.join(name)) == located.real
        })
    }

    fn note_secret(&mut self, located: &Located, verb: &str) -> bool {
        if located.real.is_dir() {
            return false;
        }
        let shown = &located.shown;
        let why = if let Some(name) = located.names().into_iter().find(|name| is_secret_name(name))
        {
            format!("{verb} {name}, which is a place for secrets")
        } else if holds_key(&located.real) {
            format!("{verb} {shown}, which holds a key or a token")
        } else if shown.starts_with('/')
            && shown.contains("/.config/")
            && holds_password(&located.real)
        {
            format!("{verb} {shown}, which holds a password or a token")
        } else {
            return false;
        };
        self.ask(EffectKind::ReadSecret, why);
        true
    }

    fn note_read(&mut self, located: &Located, reaches_below: bool) {
        let shown = &located.shown;
        if self.workspace.contains(&located.real) {
            self.free(EffectKind::Read);
        } else if is_secret_name(&format!("{shown}/x")) {
            self.ask(
                EffectKind::ReadSecret,
                format!("looks into {shown}, which is a place for secrets"),
            );
        } else {
            let area = self.workspace.area_of(&located.real, reaches_below);
            self.offer(
                EffectKind::ReadOutside,
                format!("reads {shown}, outside the workspace"),
                area,
            );
        }
    }
}

pub struct Located {
    pub real: PathBuf,
    /// The path as written, in the form that [`Workspace::shown`] gives.
    shown_as_written: String,
    /// `real`, in the same form.
    shown: String,
}

impl Located {
    fn names(&self) -> [&str; 2] {
        [self.shown_as_written.as_str(), self.shown.as_str()]
    }
}
