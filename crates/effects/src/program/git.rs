//! What git does beyond its words: the programs that a repository names, and what history holds.

mod preview;

use twokey_core::EffectKind;

use self::preview::{preview, run};
use super::{
    Argument,
    table::{Check, Role},
    usage::Usage,
};
use crate::{
    path::{exists, resolve},
    repository::{Repository, Setting},
    search::{Rules, Search},
    secret::is_secret_name,
    setup::GIT_COMMANDS,
    survey::Survey,
};

/// Settings that name a program which even a read-only git command can start.
const STARTED_BY_READING: &[&str] = &[
    "core.fsmonitor",
    "diff.external",
    "diff.command",
    "diff.textconv",
    "filter.clean",
    "filter.smudge",
    "filter.process",
    "hook.command",
];

pub fn survey(usage: &Usage<'_>, arguments: &[Argument], survey: &mut Survey<'_>) {
    survey.list(".");
    let words = || arguments.iter().filter_map(Argument::path);
    if words().any(|word| word.contains("%G") || word.contains("signature") && word.contains("%("))
        && usage.entry.effect().is_free()
        && !usage.name.ends_with("grep")
    {
        survey.unknown("may start a program that checks signatures");
    }
    if ["GIT_DIR", "GIT_WORK_TREE"]
        .iter()
        .any(|name| survey.workspace.machine.variable(name).is_some())
    {
        survey.unknown("works in a repository that the environment names");
    }
    let repository = Repository::around(&survey.cwd);
    let is_partial = match &repository {
        Some(repository) => check_repository(repository, survey),
        None => false,
    };
    let stays_out_of_submodules = ["git log", "git rev-parse", "git branch"]
        .contains(&usage.name.as_str())
        && !usage.has(Role::Patch);
    if !stays_out_of_submodules && let Some(repository) = repository {
        check_submodules(&repository, survey);
    }
    // Counting or comparing lines makes a partial clone fetch the files.
    let needs_files = |word: &str| {
        word.starts_with('-')
            && (word.contains("stat")
                || word.contains("follow")
                || word.contains("name")
                || word.contains(['S', 'G', 'M', 'C']))
    };
    let may_fetch =
        is_partial && usage.entry.check == Some(Check::GitPatch) && words().any(needs_files);
    let shows_content = match usage.entry.check {
        Some(Check::GitContent) => true,
        Some(Check::GitPatch) => usage.has(Role::Patch),
        _ => false,
    };
    for word in usage.values(Role::Revision) {
        let path = survey.cwd.join(word);
        let in_history = word.rsplit(':').next().unwrap_or(word);
        if shows_content && is_secret_name(in_history) && !path.is_dir() {
            survey.ask(
                EffectKind::ReadSecret,
                format!("shows {in_history}, which is a place for secrets"),
            );
        }
        if !exists(&path) {
            continue;
        }
        // Given a path outside its repository, `git diff` compares any two files.
        if shows_content && !path.is_dir() {
            survey.read(word);
        } else {
            survey.list_below(word);
        }
    }
    if usage.entry.check == Some(Check::GitAdd) {
        check_staged(usage, survey);
    }
    let needs_preview = shows_content && (is_partial || !is_summary(usage)) || may_fetch;
    if needs_preview && survey.may_inspect() {
        let subcommand = arguments.iter().skip(usage.subcommand_at.saturating_sub(1));
        preview(usage, &Vec::from_iter(subcommand.filter_map(Argument::path)), is_partial, survey);
    }
    if usage.entry.effect() != EffectKind::Read {
        survey.context.repository_changes.set(true);
    }
}

/// Whether it is a `git diff` that prints only names and counts.
fn is_summary(usage: &Usage<'_>) -> bool {
    const SUMMARIES: &[&str] =
        &["--stat", "--numstat", "--shortstat", "--name-only", "--name-status", "--quiet"];
    const NEUTRAL: &[&str] = &["--cached", "--staged", "--no-pager", "--no-color", "--diff-filter"];
    let options = usage
        .words
        .iter()
        .filter(|word| word.role != Role::Folder)
        .filter_map(|word| word.option.as_deref());
    let options = Vec::from_iter(options.filter(|option| !NEUTRAL.contains(option)));
    usage.name == "git diff"
        && !options.is_empty()
        && options.iter().all(|option| SUMMARIES.contains(option))
}

fn check_staged(usage: &Usage<'_>, survey: &mut Survey<'_>) {
    let unignored = Search {
        rules: Rules::Git,
        hidden: true,
        globs: vec!["!.git".into()],
        ..Search::default()
    };
    let paths = Vec::from_iter(usage.values(Role::List));
    let mut nested = Vec::new();
    for path in &paths {
        nested.extend(survey.search(path, &unignored));
    }
    // Git has patterns of its own.
    let is_pattern =
        |path: &&str| path.contains(['*', '?', '[', ':']) && !exists(&survey.cwd.join(path));
    if paths.is_empty() || paths.iter().any(is_pattern) {
        let worktree = Repository::around(&survey.cwd).and_then(|repository| repository.worktree);
        nested.extend(survey.search(worktree.unwrap_or(".".into()), &unignored));
    }
    // Once it is staged, git looks into a repository within this one.
    for repository in nested.iter().filter_map(|worktree| Repository::around(worktree)) {
        check_repository(&repository, survey);
    }
}

fn check_submodules(repository: &Repository, survey: &mut Survey<'_>) {
    let Some(worktree) = &repository.worktree else { return };
    if !repository.may_have_submodules() || !survey.may_inspect() {
        return;
    }
    let Some((entries, _)) =
        run(&["-C", &worktree.to_string_lossy(), "ls-files", "--stage", "-z"], survey)
    else {
        return survey.unknown("works in a repository whose submodules could not be listed");
    };
    for entry in
        String::from_utf8_lossy(&entries).split('\0').filter(|entry| entry.starts_with("160000 "))
    {
        let (_, name) = entry.split_once('\t').unwrap_or_default();
        let path = resolve(&worktree.join(name));
        if let Some(inner) =
            Repository::around(&path).filter(|inner| inner.worktree.as_ref() == Some(&path))
        {
            check_repository(&inner, survey);
            check_submodules(&inner, survey);
        }
    }
}

/// Returns whether it is a partial clone, which fetches what it lacks.
fn check_repository(repository: &Repository, survey: &mut Survey<'_>) -> bool {
    let Some(worktree) = &repository.worktree else {
        let folder = survey.workspace.shown(&repository.common_folder);
        survey.ask(
            EffectKind::RunInlineCode,
            format!("takes {folder} for a repository, and runs what the config file there names"),
        );
        return false;
    };
    let is_own =
        survey.workspace.owns(repository) || survey.workspace.root.as_ref() == Some(worktree);
    if !is_own {
        survey.list_below(worktree);
    }
    let settings = repository.configuration(survey.workspace.machine).settings;
    let moved_hooks = settings.iter().filter(|setting| setting.name == "core.hookspath");
    let mut hooks = moved_hooks
        .map(|setting| worktree.join(&setting.value))
        .chain([repository.common_folder.join("hooks")]);
    let mut started = Vec::from_iter(
        settings
            .iter()
            .filter(|setting| starts_a_program(setting, is_own))
            .map(|setting| setting.name.as_str()),
    );
    if hooks.any(|folder| exists(&folder.join("post-index-change"))) {
        started.push("post-index-change");
    }
    for name in started {
        let why = format!("starts the program that the repository names in {name}");
        if is_own {
            survey.offer(EffectKind::RunProjectCode, why, Some(format!("git's {name} program")));
        } else {
            survey.ask(EffectKind::RunInlineCode, why);
        }
    }
    settings.iter().any(|setting| setting.name == "remote.promisor")
}

fn starts_a_program(Setting { name, value }: &Setting, is_own: bool) -> bool {
    const STANDARD: &[&str] = &[
        "",
        "true",
        "false",
        "git-lfs clean -- %f",
        "git-lfs smudge -- %f",
        "git-lfs filter-process",
    ];
    let (section, key) = name.split_once('.').unwrap_or_default();
    let is_command = if is_own {
        STARTED_BY_READING.contains(&name.as_str())
    } else {
        GIT_COMMANDS.contains(&key) || section == "pager" || name == "protocol.allow"
    };
    is_command && !STANDARD.contains(&value.as_str())
}
