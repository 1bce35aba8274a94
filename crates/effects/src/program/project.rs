//! Running the project's own code: which tasks, scripts and arguments may be remembered.

use twokey_core::EffectKind;

use super::table::{Entry, Role};
use crate::{
    path::{exists, read_small, resolve},
    repository::Repository,
    setup::loader_by_name,
    survey::Survey,
};

/// What a task does cannot be known, but people name tasks for it.
const RISKY_WORDS: &[(EffectKind, &str)] = &[
    (
        EffectKind::Publish,
        "deploy publish release push upload ship promote prod production rollout apply merge dist-tag",
    ),
    (
        EffectKind::Delete,
        "clean distclean clobber delete destroy drop purge prune remove rm wipe nuke uninstall flush truncate teardown down",
    ),
    (EffectKind::Discard, "reset revert rollback migrate restore"),
    (EffectKind::Send, "send ssh scp sync notify"),
    (EffectKind::RaisePrivileges, "sudo"),
    (EffectKind::ReadSecret, "secret secrets decrypt login token credentials"),
    (
        EffectKind::RunInlineCode,
        "eval exec shell dbshell console repl runner script-shell node-options :::",
    ),
];
/// A task whose name starts with one of these only checks or builds, as `test:migrate` does.
const CHECKS: &[&str] = &[
    "test",
    "tests",
    "lint",
    "check",
    "typecheck",
    "format",
    "fmt",
    "build",
    "bench",
    "assemble",
    "compile",
    "spotless",
    "verify",
];

pub fn suggested_effect(word: &str) -> Option<EffectKind> {
    // As in `redeploy` and `unpublish`.
    if word.ends_with("deploy") || word.ends_with("publish") {
        return Some(EffectKind::Publish);
    }
    RISKY_WORDS
        .iter()
        .find(|(_, words)| words.split(' ').any(|known| known.eq_ignore_ascii_case(word)))
        .map(|(effect, _)| *effect)
}

/// Splits at signs and at capitals: `db:dropAll` has `db`, `drop` and `All`.
pub fn words_in(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if follows_lower_case && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
        follows_lower_case = letter.is_lowercase();
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

fn check_name(name: &str, survey: &mut Survey<'_>) {
    let words = words_in(name);
    let only_checks = words.first().is_some_and(|first| CHECKS.contains(&first.as_str()));
    let is_excused = |word: &&String| {
        only_checks && !["deploy", "publish", "push", "upload"].contains(&word.as_str())
    };
    if let Some(effect) =
        words.iter().filter(|word| !is_excused(word)).find_map(|word| suggested_effect(word))
    {
        survey.ask(effect, format!("runs {name}, whose name suggests that it cannot be undone or reaches beyond the project"));
    }
}

/// Returns what to remember it by.
pub fn task(runner: &str, name: &str, survey: &mut Survey<'_>) -> String {
    // With Maven and Gradle, `clean` only removes what they have built.
    if name == "clean" && ["mvn", "mvnw", "gradle", "gradlew"].contains(&runner) {
        return name.into();
    }
    if name.contains('/') && !name.contains('@') && exists(&survey.cwd.join(name)) {
        return script(name, survey);
    }
    if name.starts_with('-')
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-:./@+".contains(c))
    {
        survey.unknown(format!("has {name} where the name of a task belongs"));
    }
    check_name(name, survey);
    // Package managers take a task that they do not have for a program.
    let runs_anything = |entry: Entry| {
        entry.operands.iter().any(|role| {
            matches!(role, Role::Script | Role::Command | Role::Sed | Role::Awk | Role::Url)
        }) || !entry.effect().is_free() && !entry.effect().is_rememberable()
            || ["git", "gh", "find", "npm", "cargo", "docker"].contains(&name)
    };
    if !["install", "watch", "start", "open", "time"].contains(&name)
        && Entry::named(name).is_some_and(runs_anything)
    {
        survey.unknown(format!("has {name} for a task, which is also a program"));
    }
    let package: serde_json::Value =
        serde_json::from_str(&read_small(&survey.cwd.join("package.json"))).unwrap_or_default();
    let body =
        package.get("scripts").and_then(|scripts| scripts.get(name)?.as_str()).unwrap_or_default();
    // These runners take their own subcommands in the same position as a script's name.
    let only_checks = words_in(name).first().is_some_and(|first| CHECKS.contains(&first.as_str()));
    if ["pnpm", "yarn", "yarn workspace", "bun"].contains(&runner)
        && body.is_empty()
        && !only_checks
        && !["dev", "start"].contains(&name)
    {
        survey.unknown(format!(
            "gives {runner} the word {name}, which is no script of the project's"
        ));
    }
    if let Some(word) = body
        .split_whitespace()
        .find(|word| ["publish", "push", "deploy", "sudo", "ssh"].contains(word))
    {
        survey.ask(
            suggested_effect(word).unwrap_or(EffectKind::Unknown),
            format!("runs {name}, whose script has the word {word}"),
        );
    }
    name.to_owned()
}

/// Returns what to remember it by: its path in its worktree.
pub fn script(written: &str, survey: &mut Survey<'_>) -> String {
    let real = resolve(&survey.cwd.join(written));
    survey.locate(written.as_ref());
    let is_address =
        written.split_once('/').is_some_and(|(host, _)| host.trim_start_matches('.').contains('.'))
            && !exists(&real);
    if is_address
        || written == "-"
        || written.contains([':', '@'])
        || !survey.workspace.is_in_project(&real)
    {
        survey.ask(
            EffectKind::RunInlineCode,
            format!("runs {written}, which is not a file of the project"),
        );
    } else if real.is_file() && crate::secret::is_secret_name(&survey.workspace.shown(&real)) {
        survey.read(written);
    }
    check_name(&real.file_name().unwrap_or_default().to_string_lossy(), survey);
    let worktree = Repository::around(&real)
        .filter(|found| survey.workspace.owns(found))
        .and_then(|found| found.worktree);
    match worktree.as_ref().and_then(|worktree| real.strip_prefix(worktree).ok()) {
        Some(inside) => format!("./{}", inside.display()),
        None => format!("./{}", survey.workspace.shown(&real)),
    }
}

/// A word that project code gets. To a test runner, a plain one only chooses tests.
pub fn argument(word: &str, runs_tests: bool, survey: &mut Survey<'_>) {
    let (name, value) = word.split_once('=').unwrap_or((word, word));
    let bare = name.trim_start_matches('-');
    // These two choose how to build.
    let is_profile = name.starts_with('-') && ["release", "production"].contains(&bare);
    let chooses_tests = runs_tests && word.starts_with(char::is_alphabetic);
    if let Some(effect) = suggested_effect(bare)
        && !is_profile
        && !chooses_tests
        && !exists(&survey.cwd.join(word))
    {
        survey.ask(effect, format!("has the word {name}, by which it probably {}", effect.doing()));
    }
    let path = survey.cwd.join(value);
    if let Some(loader) = loader_by_name(&survey.workspace.shown(&resolve(&path)))
        && value.contains(['/', '.'])
    {
        survey.ask(
            EffectKind::ChangeSetup,
            format!("hands a program {value}, which {loader} by itself"),
        );
    } else if value.contains("://") {
        survey.ask(EffectKind::Send, format!("hands the address {value} to a program"));
    } else if path.is_file() {
        survey.read(value);
    } else if !value.is_empty()
        && (exists(&path)
            || path.parent().is_some_and(|folder| folder.parent().is_some() && folder.is_dir())
                && value.contains('/'))
    {
        survey.list_below(value);
    }
}

/// Gradle and the like take several tasks: `./gradlew build publishPlugins`.
pub fn check_later_task(word: &str, survey: &mut Survey<'_>) {
    if !word.starts_with('-') && !word.contains(['/', '.', ' ']) {
        check_name(word, survey);
    }
}
