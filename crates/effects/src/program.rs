//! The effects of one command, from the table's entry for its program.

mod git;
mod language;
pub mod project;
pub mod table;
mod usage;

use std::path::Path;

use twokey_core::EffectKind;

use self::{
    table::{Check, Entry, Role},
    usage::Usage,
};
use crate::{
    path::{exists, read_small, resolve},
    search::{Rules, Search},
    survey::Survey,
    web,
};

const SYSTEM_FOLDERS: &[&str] = &["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];
const PACKAGE_FOLDERS: &[&str] = &["node_modules/.bin", ".venv/bin", "venv/bin", "vendor/bin"];
/// Scripts in a project that only start the program of that name.
const LAUNCHERS: &[&str] = &["gradlew", "mvnw", "rails"];
/// These fetch a package that has the name of the command.
const INSTALLERS: &[&str] = &["npx", "bunx", "uvx"];
const HARMLESS_VARIABLES: &[&str] = &[
    "CI",
    "NO_COLOR",
    "FORCE_COLOR",
    "CLICOLOR",
    "TERM",
    "LANG",
    "LC_ALL",
    "TZ",
    "DEBUG",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "CARGO_TERM_COLOR",
    "CARGO_INCREMENTAL",
    "CGO_ENABLED",
    "GOOS",
    "GOARCH",
    "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE",
    "GIT_OPTIONAL_LOCKS",
    "GIT_TERMINAL_PROMPT",
];
/// A variable with one of these in its name chooses code to load, or is a secret.
const LOADING_WORDS: &[&str] = &[
    "LD_", "GIT_", "BASH", "ZDOT", "OPT", "FLAGS", "COMMAND", "CMD", "SHELL", "EDITOR", "PAGER",
    "WRAPPER", "RUNNER", "CONFIG", "PROXY", "HOME", "TOKEN", "SECRET", "KEY", "PASS", "URL",
];
const DEEPEST: usize = 5;

/// A word of a command, after the shell has expanded it.
#[derive(Clone)]
pub enum Argument {
    Known(String),
    /// A file that a pattern may match.
    Matched(String),
    Computed {
        may_split: bool,
    },
}

impl Argument {
    pub fn known(&self) -> Option<&str> {
        match self {
            Self::Known(word) => Some(word),
            _ => None,
        }
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Known(word) | Self::Matched(word) => Some(word),
            Self::Computed { .. } => None,
        }
    }
}

pub fn is_harmless_variable(name: &str, value: &str) -> bool {
    HARMLESS_VARIABLES.contains(&name)
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.,=:*".contains(c))
        || ["PAGER", "GIT_PAGER", "GH_PAGER"].contains(&name) && ["", "cat"].contains(&value)
        || ["GIT_EDITOR", "EDITOR"].contains(&name) && value == "true"
        // Zsh evaluates it as arithmetic.
|| name == "COLUMNS" && value.bytes().all(|b| b.is_ascii_digit())
|| name == "NODE_ENV" && ["test", "development"].contains(&value)
}

pub fn survey(
    arguments: &[Argument],
    environment: Vec<(String, Option<String>)>,
    is_piped: bool,
    survey: &mut Survey<'_>,
) {
    let mut run =
        Run { survey, is_piped, subject: Vec::new(), runs_project_code: false, variable: None };
    for (name, value) in environment {
        run.set_variable(&name, value.as_deref());
    }
    run.command(arguments, 0);
    if survey.always_asks() {
        name_files(arguments, survey);
    }
}

/// Where the roles are not known, any word may name a file.
fn name_files(arguments: &[Argument], survey: &mut Survey<'_>) {
    for word in arguments.iter().skip(1).filter_map(Argument::path) {
        for reading in
            [Some(word), word.split_once('=').map(|(_, value)| value)].into_iter().flatten()
        {
            if !reading.is_empty() && exists(&survey.cwd.join(reading)) {
                survey.locate(reading.as_ref());
            }
        }
    }
}

struct Run<'s, 'a> {
    survey: &'s mut Survey<'a>,
    is_piped: bool,
    /// The words to remember it by.
    subject: Vec<String>,
    /// Set by a wrapper such as `npx`, or by where the program lies.
    runs_project_code: bool,
    /// One that only project code can be trusted to take for a setting.
    variable: Option<String>,
}

impl Run<'_, '_> {
    fn set_variable(&mut self, name: &str, value: Option<&str>) {
        let signs =
            if name.ends_with("CACHE") || name.ends_with("CACHE_DIR") || name == "CARGO_TARGET_DIR"
            {
                "_-./"
            } else {
                "_-.,"
            };
        let is_simple =
            |value: &&str| value.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c));
        let loads = name == "PATH"
            || LOADING_WORDS.iter().any(|word| name.to_ascii_uppercase().contains(word));
        match value {
            Some(value) if is_harmless_variable(name, value) => {}
            Some(value) if !loads && is_simple(&value) && project::gravity(value).is_none() => {
                self.subject.push(format!("{name}={value}"));
                self.variable = Some(name.into());
            }
            _ => self.survey.unknown(format!("sets {name}, which can change what it does")),
        }
    }

    fn command(&mut self, arguments: &[Argument], depth: usize) {
        let Some((Argument::Known(written), arguments)) =
            arguments.split_first().filter(|_| depth <= DEEPEST)
        else {
            return self.survey.unknown("runs a program that is known only when it runs");
        };
        let (folder, name) = written.rsplit_once('/').unwrap_or(("", written));
        let is_from_packages = LAUNCHERS.contains(&name)
            || PACKAGE_FOLDERS.iter().any(|known| Path::new(folder).ends_with(known));
        if written.contains('/') && !SYSTEM_FOLDERS.contains(&folder) {
            self.survey.seems_harmless = false;
            if !is_from_packages
                || !self.survey.workspace.is_in_project(&resolve(&self.survey.cwd.join(folder)))
            {
                return self.own_script(written, arguments);
            }
            self.runs_project_code = true;
        }
        self.runs_project_code |= folder.is_empty() && self.is_in_workspace(name);
        let entry = Entry::named(name).filter(|_| !name.contains([' ', '<']));
        let describes_itself = match Vec::from_iter(arguments.iter().map(Argument::known))[..] {
            [Some("--version" | "--help")] => true,
            // Only where `--help` is sure to stop any subcommand.
            [ref words @ .., Some("--help")] => {
                name == "gh"
                    && words.iter().all(|word| {
                        word.is_some_and(|word| word.chars().all(|c| c.is_ascii_lowercase()))
                    })
                    && words.len() <= 2
            }
            _ => false,
        };
        let entry = match entry {
            Some(entry)
                if !describes_itself
                    || name == "git"
                    || !entry.effect().is_free() && !entry.effect().is_rememberable() =>
            {
                entry
            }
            _ if describes_itself
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) =>
            {
                self.subject.extend([name.to_owned(), "--version or --help".into()]);
                return self.finish(EffectKind::RunProjectCode);
            }
            _ => {
                self.survey.seems_harmless = false;
                return self
                    .survey
                    .unknown(format!("runs {written}, which is not a known program"));
            }
        };
        let configured = self.configured_arguments(&entry);
        let arguments = &[&configured, arguments].concat();
        let mut usage = Usage::new(name, entry);
        let sorted = usage.sort(arguments);
        let effect = usage.entry.effect();
        self.survey.seems_harmless &= effect.is_free();
        if effect.is_free()
            && self.subject.last().is_some_and(|wrapper| INSTALLERS.contains(&wrapper.as_str()))
        {
            self.survey.unknown(format!("may fetch and run a package named {name}"));
        }
        match sorted {
            Err(objection) => self.survey.ask(objection.effect, objection.why),
            Ok(()) if effect == EffectKind::Unknown => {
                self.survey.unknown(format!("runs {}, whose effects cannot be told", usage.name))
            }
            Ok(()) if !effect.is_free() && !effect.is_rememberable() => {
                self.survey.ask(effect, effect.doing())
            }
            Ok(()) => self.apply(&usage, arguments, depth),
        }
    }

    /// Whether `PATH` leads to a file that the agent could have written.
    fn is_in_workspace(&self, name: &str) -> bool {
        let workspace = self.survey.workspace;
        let mut folders = workspace
            .machine
            .program_folders()
            .into_iter()
            .map(|folder| self.survey.cwd.join(folder));
        folders.any(|folder| {
            (workspace.contains(&folder) || folder.starts_with(&workspace.named))
                && workspace.root.is_some()
                && exists(&folder.join(name))
        })
    }

    fn configured_arguments(&self, entry: &Entry) -> Vec<Argument> {
        let file = self
            .survey
            .workspace
            .machine
            .variable("RIPGREP_CONFIG_PATH")
            .filter(|_| entry.search == Rules::Rg);
        let text = file.map(|file| read_small(file.as_ref())).unwrap_or_default();
        let lines =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.map(|line| Argument::Known(line.into())).collect()
    }

    fn own_script(&mut self, written: &str, arguments: &[Argument]) {
        self.subject.push(project::script(written, self.survey));
        let words: Option<Vec<_>> = arguments.iter().map(Argument::path).collect();
        match words {
            Some(words) => self.pass_on(&words),
            None => self.survey.unknown("has a word that is known only when it runs"),
        }
        self.finish(EffectKind::RunProjectCode);
    }

    /// To a script. Its first plain word is its task, as in `./manage.py test`.
    fn pass_on(&mut self, words: &[&str]) {
        let is_task = |word: &&&str| {
            word.starts_with(|c: char| c.is_ascii_alphabetic() || c == ':')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-:".contains(c))
        };
        if let Some(task) = words.iter().find(|word| !word.starts_with('-')).filter(is_task) {
            self.subject.push(project::task("", task, self.survey));
        }
        for word in words {
            project::argument(word, false, self.survey);
            project::check_later_task(word, self.survey);
        }
    }

    fn apply(&mut self, usage: &Usage<'_>, arguments: &[Argument], depth: usize) {
        let mut effect = usage.entry.effect();
        let wraps = usage.entry.operands.contains(&Role::Command);
        if !(wraps && effect.is_free()) {
            self.subject.push(usage.name.clone());
        }
        for folder in usage.values(Role::Folder) {
            self.survey.cwd = resolve(&self.survey.cwd.join(folder));
        }
        let mut variants = Vec::from_iter(
            usage
                .words
                .iter()
                .filter(|word| word.role == Role::Variant)
                .filter_map(|word| word.option.clone()),
        );
        variants.sort();
        variants.dedup();
        self.subject.extend(variants);
        if usage.has(Role::Task) && effect.is_free() {
            effect = EffectKind::ChangeRepository;
            self.subject.push("NAME".into());
            self.survey.scene.repository_changes.set(true);
        }
        self.use_words(usage);
        self.use_files(usage);
        self.check(usage, arguments);
        if usage.is_git {
            git::survey(usage, arguments, self.survey);
        }
        if usage.entry.operands.first() == Some(&Role::Script)
            && !usage.has(Role::Script)
            && usage.entry.asks.contains_key(&EffectKind::RunInlineCode)
        {
            self.survey.ask(EffectKind::RunInlineCode, "runs the code that it is sent");
        }
        if wraps {
            self.runs_project_code |= !effect.is_free();
            return self.wrapped(usage, depth);
        }
        self.finish(effect);
    }

    fn wrapped(&mut self, usage: &Usage<'_>, depth: usize) {
        let mut words = usage.wrapped;
        while let Some((Argument::Known(first), rest)) = words.split_first()
            && let Some((name, value)) = first.split_once('=').filter(|_| usage.name == "env")
        {
            self.set_variable(name, Some(value));
            words = rest;
        }
        // Some of these join the words and hand them to a shell.
        let has_syntax = |word: &Argument| {
            word.path().is_none_or(|word| word.contains([';', '&', '|', '$', '`', '<', '>', '\n']))
        };
        if words.is_empty() {
            let effect =
                if usage.name == "env" { EffectKind::ReadSecret } else { EffectKind::Unknown };
            self.survey.ask(effect, format!("runs {} with no command", usage.name));
        } else if !usage.entry.effect().is_free() && words.iter().any(has_syntax) {
            self.survey.unknown(format!("gives {} words that a shell may read again", usage.name));
        } else {
            self.command(words, depth + 1);
        }
    }

    fn use_words(&mut self, usage: &Usage<'_>) {
        let survey = &mut *self.survey;
        let runs_tests =
            ["test", "jest", "spec", "mocha"].iter().any(|name| usage.name.contains(name))
                || usage.values(Role::Task).any(|task| task.starts_with("test"));
        for word in &usage.words {
            let value = word.value;
            let objection = match word.role {
                Role::Sed if !language::is_plain_sed(value) => Some(EffectKind::RunInlineCode),
                Role::Awk if !language::is_plain_awk(value) => Some(EffectKind::RunInlineCode),
                Role::Jq if !language::is_plain_jq(value) => Some(EffectKind::ReadSecret),
                Role::Method if !["GET", "HEAD"].contains(&value) => Some(EffectKind::Send),
                Role::Header if !web::is_plain_header(value) => Some(EffectKind::Send),
                Role::Github if !web::stays_on_github(value, word.option.is_some()) => {
                    Some(EffectKind::Send)
                }
                Role::Remote if value.starts_with("https://") => None,
                // Git keeps only its own copies of a remote's branches there.
                Role::Branch
                    if value.split_once(":refs/remotes/").is_some()
                        && usage.entry.effect() == EffectKind::Fetch =>
                {
                    None
                }
                Role::Remote
                    if value.contains([':', '/', '.']) || exists(&survey.cwd.join(value)) =>
                {
                    Some(EffectKind::Send)
                }
                Role::Branch
                    if value.starts_with('+')
                        || value.contains([':', '*', '?', '[', '\\'])
                        || exists(&survey.cwd.join(value)) =>
                {
                    Some(EffectKind::Discard)
                }
                _ => None,
            };
            if let Some(effect) = objection {
                survey
                    .ask(effect, format!("has {value}, with which it perhaps {}", effect.doing()));
            }
            match word.role {
                Role::Url => web::fetch(value, survey),
                Role::Remote if value.starts_with("https://") => web::fetch(value, survey),
                Role::Task if usage.entry.effect() == EffectKind::RunProjectCode => {
                    self.subject.push(project::task(&usage.name, value, survey))
                }
                Role::Script => self.subject.push(project::script(value, survey)),
                Role::Argument => project::argument(value, runs_tests, survey),
                _ => {}
            }
        }
        let rest = Vec::from_iter(usage.values(Role::Rest));
        match usage.has(Role::Script) {
            true => self.pass_on(&rest),
            false => rest.iter().for_each(|word| project::argument(word, runs_tests, self.survey)),
        }
    }

    fn use_files(&mut self, usage: &Usage<'_>) {
        let survey = &mut *self.survey;
        let search = search_of(usage);
        let is_recursive =
            search.rules != Rules::Grep || usage.has(Role::Recursive) || search.follow;
        let mut files: Vec<_> = usage.words.iter().map(|word| (word.role, word.value)).collect();
        let role =
            usage.entry.operands.iter().copied().find(|role| {
                matches!(role, Role::Read | Role::List | Role::Search | Role::Argument)
            });
        let has_path =
            usage.words.iter().any(|word| word.option.is_none() && Some(word.role) == role);
        let assumed = match search.rules {
            Rules::Grep => is_recursive.then_some("."),
            // With its patterns on standard input, it searches the folder after all.
            Rules::Rg => {
                (!self.is_piped || usage.has(Role::NamesOnly) || usage.has(Role::PatternFile))
                    .then_some(".")
            }
            _ => usage.entry.otherwise.as_deref(),
        };
        files.extend(role.zip(assumed).filter(|_| !has_path));
        // Without GNU's reordering, all that follows an operand is a file.
        let late = usage.words.iter().filter(|word| {
            word.follows_operand && role == Some(Role::Read) && !word.value.is_empty()
        });
        files.extend(
            late.filter(|word| exists(&survey.cwd.join(word.value)))
                .map(|word| (Role::Read, word.value)),
        );
        for (role, path) in files {
            if path == "-" && !exists(&survey.cwd.join(path)) {
                continue;
            }
            match role {
                Role::Search if usage.has(Role::NamesOnly) && !search.follow => {
                    survey.list_below(path)
                }
                Role::Search if is_recursive => drop(survey.search(path, &search)),
                Role::Read | Role::PatternFile | Role::Search => survey.read(path),

                Role::List => survey.list_below(path),
                Role::Write => survey.write(path),
                _ => {}
            }
            if role == Role::Read && usage.has(Role::InPlace) {
                survey.write(path);
            }
        }
        if let Some((target, sources)) = Vec::from_iter(usage.values(Role::Copy)).split_last() {
            for source in sources {
                survey.read(source);
                if survey.cwd.join(source).is_dir() {
                    survey.unknown(format!("moves or copies the folder {source}, whose files may then mean something else"));
                }
                // A target that is not there yet may be a folder by then.
                let is_folder = target.ends_with('/') || survey.cwd.join(target).is_dir();
                if !is_folder {
                    survey.write(target);
                }
                if !survey.cwd.join(target).is_file() {
                    survey.write(
                        Path::new(target).join(Path::new(source).file_name().unwrap_or_default()),
                    );
                }
            }
        }
    }

    fn check(&mut self, usage: &Usage<'_>, arguments: &[Argument]) {
        let survey = &mut *self.survey;
        match usage.entry.check {
            Some(Check::Printf) if !language::is_plain_printf(arguments) => {
                survey.unknown("has a format that the shell may evaluate")
            }
            Some(Check::Test) => match language::files_tested(arguments) {
                Some(files) => files.into_iter().for_each(|file| survey.list(file)),
                None => survey.unknown("has a test that is not understood"),
            },
            Some(Check::GhApi) => {
                let is_query = usage.values(Role::Github).eq(["graphql"])
                    && !usage.values(Role::Field).any(|field| field.contains("mutation"));
                let has_file = usage.values(Role::Field).any(|field| field.contains("=@"));
                if has_file || usage.has(Role::Field) && !is_query && !usage.has(Role::Method) {
                    survey.ask(EffectKind::Send, "sends its fields to GitHub");
                }
                self.subject.push("(reading)".into());
            }
            _ => {}
        }
    }

    fn finish(&mut self, effect: EffectKind) {
        let effect = if self.runs_project_code { EffectKind::RunProjectCode } else { effect };
        let survey = &mut *self.survey;
        if let Some(name) = self.variable.as_ref().filter(|_| effect != EffectKind::RunProjectCode)
        {
            survey.unknown(format!("sets {name}, which can change what it does"));
        }
        if effect.is_free() {
            return survey.free(effect);
        }
        let mut subject = Some(self.subject.join(" "));
        if effect != EffectKind::Fetch && !survey.workspace.is_in_project(&survey.cwd) {
            let area =
                survey.workspace.area_of(&survey.cwd, true).filter(|area| area.ends_with('/'));
            subject = subject
                .zip(area)
                .map(|(subject, area)| format!("{subject} in {}", area.trim_end_matches('/')));
        }
        let is_git = self.subject.iter().any(|name| name.starts_with("git "));
        let why = if is_git && effect == EffectKind::RunProjectCode {
            "runs the repository's git hooks, which are project code"
        } else {
            effect.doing()
        };
        survey.offer(effect, why, subject);
    }
}

fn search_of(usage: &Usage<'_>) -> Search {
    let unrestricted = usage.values(Role::Unrestricted).count();
    // The ignore files that still apply can name hidden files to search.
    let keeps_some_rules = usage
        .words
        .iter()
        .any(|word| word.role == Role::NoIgnore && word.option.as_deref() != Some("--no-ignore"));
    let owned = |role| usage.values(role).map(str::to_owned).collect();
    let names =
        usage.words.iter().filter(|word| matches!(word.role, Role::Include | Role::Exclude));
    Search {
        rules: usage.entry.search,
        hidden: usage.has(Role::Hidden) || keeps_some_rules || unrestricted > 1,
        no_ignore: usage.has(Role::NoIgnore) || unrestricted > 0,
        follow: usage.has(Role::Follow) || usage.entry.search == Rules::Everything,
        any_case: false,
        names: names.map(|word| (word.role == Role::Include, word.value.to_owned())).collect(),
        excluded_folders: owned(Role::ExcludeFolder),
        globs: owned(Role::Glob),
        types: owned(Role::Type),
    }
}
