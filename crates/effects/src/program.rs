//! The effects of one command, from the table's entry for its program.

mod argument;
mod environment;
mod files;
mod git;
mod language;
pub mod project;
pub mod table;
mod usage;

use std::path::Path;

use twokey_core::EffectKind;

pub use self::{argument::Argument, environment::is_harmless_variable};
use self::{
    environment::is_plain_setting,
    table::{Check, Entry, Role},
    usage::Usage,
};
use crate::{
    path::{exists, read_small, resolve},
    search::Rules,
    survey::Survey,
    web,
};

const SYSTEM_FOLDERS: &[&str] = &["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];
const PACKAGE_FOLDERS: &[&str] = &["node_modules/.bin", ".venv/bin", "venv/bin", "vendor/bin"];
/// Scripts in a project that only start the program of that name.
const LAUNCHERS: &[&str] = &["gradlew", "mvnw", "rails"];
/// These fetch a package that has the name of the command.
const INSTALLERS: &[&str] = &["npx", "bunx", "uvx"];
const DEEPEST: usize = 5;

pub fn survey(
    arguments: &[Argument],
    environment: Vec<(String, Option<String>)>,
    is_piped: bool,
    survey: &mut Survey<'_>,
) {
    let mut invocation = Invocation {
        survey,
        is_piped,
        subject: Vec::new(),
        runs_project_code: false,
        variable: None,
    };
    for (name, value) in environment {
        invocation.set_variable(&name, value.as_deref());
    }
    invocation.command(arguments, 0);
    if survey.always_asks() {
        name_files(arguments, survey);
    }
}

/// Where the roles are not known, any word may name a file.
fn name_files(arguments: &[Argument], survey: &mut Survey<'_>) {
    for word in arguments.iter().skip(1).filter_map(Argument::path) {
        locate_if_present(word, survey);
        if let Some((_, value)) = word.split_once('=') {
            locate_if_present(value, survey);
        }
    }
}

fn locate_if_present(path: &str, survey: &mut Survey<'_>) {
    if !path.is_empty() && exists(&survey.cwd.join(path)) {
        survey.locate(path.as_ref());
    }
}

/// One command, with the wrappers that it is started through.
struct Invocation<'s, 'a> {
    survey: &'s mut Survey<'a>,
    is_piped: bool,
    /// The words to remember it by.
    subject: Vec<String>,
    /// Set by a wrapper such as `npx`, or by where the program lies.
    runs_project_code: bool,
    /// A variable that is set for the command, and is accepted only if that runs project code.
    variable: Option<String>,
}

impl Invocation<'_, '_> {
    fn set_variable(&mut self, name: &str, value: Option<&str>) {
        match value {
            Some(value) if is_harmless_variable(name, value) => {}
            Some(value) if is_plain_setting(name, value) => {
                self.subject.push(format!("{name}={value}"));
                self.variable = Some(name.into());
            }
            _ => self.survey.unknown(format!("sets {name}, which can change what it does")),
        }
    }

    fn command(&mut self, arguments: &[Argument], depth: usize) {
        let (written, arguments) = match arguments.split_first() {
            Some((Argument::Known(written), rest)) if depth <= DEEPEST => (written, rest),
            _ => return self.survey.unknown("runs a program that is known only when it runs"),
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
        let entry = if name.contains([' ', '<']) { None } else { Entry::named(name) };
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
        let classified = usage.classify(arguments);
        let effect = usage.entry.effect();
        self.survey.seems_harmless &= effect.is_free();
        if effect.is_free()
            && self.subject.last().is_some_and(|wrapper| INSTALLERS.contains(&wrapper.as_str()))
        {
            self.survey.unknown(format!("may fetch and run a package named {name}"));
        }
        match classified {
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
        if entry.search != Rules::Rg {
            return Vec::new();
        }
        let file = self.survey.workspace.machine.variable("RIPGREP_CONFIG_PATH");
        let text = file.map(|file| read_small(file.as_ref())).unwrap_or_default();
        let lines =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.map(|line| Argument::Known(line.into())).collect()
    }

    fn own_script(&mut self, written: &str, arguments: &[Argument]) {
        self.subject.push(project::script(written, self.survey));
        let words: Option<Vec<_>> = arguments.iter().map(Argument::path).collect();
        match words {
            Some(words) => self.script_arguments(&words),
            None => self.survey.unknown("has a word that is known only when it runs"),
        }
        self.finish(EffectKind::RunProjectCode);
    }

    /// Checks a script's arguments. The first plain word is its task, as in `./manage.py test`.
    fn script_arguments(&mut self, words: &[&str]) {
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
            self.survey.context.repository_changes.set(true);
        }
        self.use_words(usage);
        files::survey(usage, self.is_piped, self.survey);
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
        while usage.name == "env"
            && let Some((Argument::Known(first), rest)) = words.split_first()
            && let Some((name, value)) = first.split_once('=')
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
        if usage.has(Role::Script) {
            self.script_arguments(&rest);
        } else {
            for word in rest {
                project::argument(word, runs_tests, self.survey);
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
                Some(files) => {
                    for file in files {
                        survey.list(file);
                    }
                }
                None => survey.unknown("has a test that is not understood"),
            },
            Some(Check::GhApi) => {
                let is_query = usage.values(Role::Github).eq(["graphql"])
                    && !usage.values(Role::Field).any(|field| field.contains("mutation"));
                let has_file = usage.values(Role::Field).any(|field| field.contains("=@"));
                if has_file || usage.has(Role::Field) && !is_query && !usage.has(Role::Method) {
                    survey.ask(EffectKind::Send, "sends its fields to GitHub");
                }
            }
            _ => {}
        }
    }

    fn finish(&mut self, effect: EffectKind) {
        let effect = if self.runs_project_code { EffectKind::RunProjectCode } else { effect };
        let survey = &mut *self.survey;
        if effect != EffectKind::RunProjectCode
            && let Some(name) = &self.variable
        {
            survey.unknown(format!("sets {name}, which can change what it does"));
        }
        if effect.is_free() {
            return survey.free(effect);
        }
        let mut command = self.subject.join(" ");
        // They all fetch from one host, so one approval is for them all.
        if effect == EffectKind::Fetch
            && self.subject.first().is_some_and(|name| name.starts_with("gh "))
        {
            command = "gh commands that only read from GitHub".into();
        }
        let subject = if effect == EffectKind::Fetch || survey.workspace.is_in_project(&survey.cwd)
        {
            Some(command)
        } else {
            let area =
                survey.workspace.area_of(&survey.cwd, true).filter(|area| area.ends_with('/'));
            area.map(|area| format!("{command} in {}", area.trim_end_matches('/')))
        };
        let is_git = self.subject.iter().any(|name| name.starts_with("git "));
        let why = if is_git && effect == EffectKind::RunProjectCode {
            "runs the repository's git hooks, which are project code"
        } else {
            effect.doing()
        };
        survey.offer(effect, why, subject);
    }
}
