//! The folder that the host was started in, and what lies outside it.

use std::path::{Path, PathBuf};

use crate::{Machine, path::resolve, repository::Repository};

pub struct Workspace<'a> {
    pub machine: &'a Machine,
    /// As the host names it.
    pub named: PathBuf,
    /// As it resolves. `None` if it holds the home folder: then everything is outside.
    pub root: Option<PathBuf>,
    /// The same for all worktrees of one repository. Without git, it is the root.
    pub identity: Option<PathBuf>,
    home: Option<PathBuf>,
}

impl<'a> Workspace<'a> {
    pub fn at(folder: &Path, machine: &'a Machine) -> Self {
        let home = machine.home().map(|home| resolve(&home));
        let mut workspace =
            Self { machine, named: folder.into(), root: None, identity: None, home };
        let root = resolve(folder);
        if !workspace.holds_home(&root) {
            let repository = Repository::around(&root).and_then(|found| found.identity());
            let repository = repository.filter(|folder| !workspace.holds_home(folder));
            workspace.identity = Some(repository.unwrap_or(root.clone()));
            workspace.root = Some(root);
        }
        workspace
    }

    pub fn holds_home(&self, folder: &Path) -> bool {
        folder.parent().is_none() || self.home.as_ref().is_some_and(|home| home.starts_with(folder))
    }

    pub fn contains(&self, real: &Path) -> bool {
        self.root.as_ref().is_some_and(|root| real.starts_with(root))
    }

    /// Whether `real` is in the workspace, or in another worktree of its repository.
    pub fn is_in_project(&self, real: &Path) -> bool {
        self.contains(real) || Repository::around(real).is_some_and(|found| self.owns(&found))
    }

    pub fn owns(&self, repository: &Repository) -> bool {
        self.identity.is_some() && repository.identity() == self.identity
    }

    /// Relative inside the workspace. Elsewhere it starts with `/`, also on Windows.
    pub fn shown(&self, path: &Path) -> String {
        let inside = self.root.as_ref().and_then(|root| {
            path.strip_prefix(root).or_else(|_| path.strip_prefix(&self.named)).ok()
        });
        match inside {
            Some(inside) if inside.as_os_str().is_empty() => ".".into(),
            Some(inside) => with_slashes(inside),
            None => format!("/{}", with_slashes(path).trim_start_matches('/')),
        }
    }

    /// What a person would allow along with a path outside: `FOLDER/` for all below a folder,
    /// `FOLDER/*` for what is directly in it, or only the file.
    pub fn area_of(&self, real: &Path, reaches_below: bool) -> Option<String> {
        let folder = if real.is_dir() { real } else { real.parent()? };
        let worktree = Repository::around(folder).and_then(|found| found.worktree);
        let folder = worktree.as_deref().filter(|root| !self.holds_home(root)).unwrap_or(folder);
        let shown = format!("/{}", with_slashes(folder).trim_start_matches('/'));
        // Such as `/etc` and `/tmp`, which hold all sorts of things.
        let is_general =
            folder.iter().count() == 2 && worktree.is_none() && !self.holds_home(folder);
        let is_for_all_programs =
            [".config", ".cache", ".local", ".local/share", ".local/state", "Library"]
                .iter()
                .any(|name| self.home.as_ref().is_some_and(|home| home.join(name) == folder));
        if is_general
            || is_for_all_programs
            || self.machine.temporary_folders().iter().any(|temporary| temporary == folder)
        {
            return (!reaches_below).then(|| format!("{shown}/*"));
        }
        if self.holds_home(folder) {
            return (!real.is_dir()).then(|| self.shown(real));
        }
        Some(format!("{shown}/"))
    }

    /// In a temporary folder, and in nobody's home or repository.
    pub fn is_scratch(&self, real: &Path) -> bool {
        self.machine.temporary_folders().iter().any(|folder| real.starts_with(folder))
            && !self.home.as_ref().is_some_and(|home| real.starts_with(home))
    }
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
