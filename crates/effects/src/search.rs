//! The files that a recursive search would really read.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use ignore::{IncrementalIgnore, WalkBuilder, overrides::OverrideBuilder, types::TypesBuilder};
use serde::Deserialize;

use crate::{scan::Scan, wildcard, workspace::Workspace};

const MOST_FILES: usize = 1_000_000;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rules {
    #[default]
    Everything,
    Grep,
    Rg,
    /// As `rg`, with git's ignore files alone.
    Git,
}

#[derive(Clone, Default)]
pub struct Search {
    pub rules: Rules,
    pub hidden: bool,
    pub no_ignore: bool,
    pub follow: bool,
    pub any_case: bool,
    /// Grep's `--include` and `--exclude` in order, each with whether it includes.
    pub names: Vec<(bool, String)>,
    pub excluded_folders: Vec<String>,
    pub globs: Vec<String>,
    pub types: Vec<String>,
}

#[derive(Default)]
pub struct Reach {
    pub secret: Option<PathBuf>,
    /// Those that the search follows. They are not entered here.
    pub links: Vec<PathBuf>,
    pub worktrees: Vec<PathBuf>,
}

impl Search {
    /// `root` is a resolved folder. `None` if it cannot be told.
    pub fn reach(
        &self,
        root: &Path,
        written: &Path,
        cwd: &Path,
        workspace: &Workspace<'_>,
    ) -> Option<Reach> {
        let mut filter = Filter { search: self, ignore: None };
        if matches!(self.rules, Rules::Rg | Rules::Git) {
            filter.ignore = Some(self.ignore_rules(written, cwd)?);
        }
        let mut scan = Scan::open(root, workspace);
        let reach = self.walk(root, &mut filter, &mut scan);
        scan.save();
        reach
    }

    fn walk(&self, root: &Path, filter: &mut Filter<'_>, scan: &mut Scan<'_>) -> Option<Reach> {
        let mut reach = Reach::default();
        let mut files = 0;
        let mut pending = VecDeque::from([(PathBuf::new(), 0)]);
        while let Some((inside, depth)) = pending.pop_front() {
            let path = if depth == 0 { root.to_owned() } else { root.join(&inside) };

            // Ignore files are slow to look for, so deep down they are read only when it matters.
            let trusted = scan.trusted(&path);
            if (depth == 1 || trusted.is_none()) && !filter.reaches(&inside, true) {
                continue;
            }
            let folder = trusted.or_else(|| scan.check(&path))?;
            files += folder.files + 1;
            if files > MOST_FILES {
                return None;
            }
            if let Some(name) =
                folder.secrets.iter().find(|name| filter.reaches(&inside.join(name), false))
            {
                reach.secret = Some(path.join(name));
                break;
            }
            for name in folder.links.iter().filter(|_| self.follow) {
                if filter.reaches(&inside.join(name), path.join(name).is_dir()) {
                    reach.links.push(path.join(name));
                }
            }
            if folder.is_worktree && filter.reaches(&inside, true) {
                reach.worktrees.push(path.clone());
            }
            pending.extend(folder.folders.iter().map(|name| (inside.join(name), depth + 1)));
        }
        Some(reach)
    }

    /// Ripgrep's own library, set up as ripgrep does.
    fn ignore_rules(&self, root: &Path, cwd: &Path) -> Option<IncrementalIgnore> {
        let obeys = !self.no_ignore;
        let mut builder = WalkBuilder::new(root);
        builder.standard_filters(obeys).hidden(!self.hidden).current_dir(cwd);
        builder.ignore(obeys && self.rules == Rules::Rg);
        if obeys && self.rules == Rules::Rg {
            builder.add_custom_ignore_filename(".rgignore");
        }
        let mut overrides = OverrideBuilder::new(cwd);
        overrides.case_insensitive(self.any_case).ok()?;
        for glob in &self.globs {
            overrides.add(glob).ok()?;
        }
        builder.overrides(overrides.build().ok()?);
        if !self.types.is_empty() {
            let mut types = TypesBuilder::new();
            types.add_defaults();
            for name in &self.types {
                types.select(name);
            }
            // For a type that it does not know, ripgrep only prints an error.
            if let Ok(types) = types.build() {
                builder.types(types);
            }
        }
        builder.build_matchers().pop()
    }
}

struct Filter<'a> {
    search: &'a Search,
    ignore: Option<IncrementalIgnore>,
}

impl Filter<'_> {
    /// `path` is relative to the search's root.
    fn reaches(&mut self, path: &Path, is_folder: bool) -> bool {
        let mut steps = path.ancestors().filter(|step| !step.as_os_str().is_empty());
        steps.all(|step| self.admits(step, is_folder || step != path))
    }

    fn admits(&mut self, path: &Path, is_folder: bool) -> bool {
        if let Some(ignore) = &mut self.ignore {
            return !ignore.matched(path, is_folder).is_ignore();
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if is_folder {
            return !self
                .search
                .excluded_folders
                .iter()
                .any(|pattern| wildcard::must_match(pattern, &name));
        }
        // The last option that matches decides. If none does, the first one's opposite holds.
        for (includes, pattern) in self.search.names.iter().rev() {
            match includes {
                true if pattern.contains('/') || wildcard::may_match(pattern, &name) => {
                    return true;
                }
                false if wildcard::must_match(pattern, &name) => return false,
                _ => {}
            }
        }
        self.search.names.first().is_none_or(|(includes, _)| !includes)
    }
}
