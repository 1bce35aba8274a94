//! Follows a script through every way that it could run, and surveys each command on the way.

mod builtin;
mod expand;
mod script;
mod syntax;
mod word;

use std::{collections::BTreeSet, path::Path};

use self::{
    builtin::State,
    expand::Letter,
    script::{Command, Piece, Redirect, Script, Word},
};
use crate::{
    parts::Parts,
    program::{self, Argument},
    repository::Repository,
    survey::{CallContext, Survey},
};

const MOST_STEPS: usize = 2000;
const MOST_STATES: usize = 64;
const MOST_ROUNDS: usize = 4;
const LONGEST_VALUE: usize = 4096;

type States = BTreeSet<State>;

/// The states that the shell can be in after a script.
#[derive(Default)]
struct ExitStates {
    success: States,
    failure: States,
}

impl ExitStates {
    fn either(states: States) -> Self {
        Self { success: states.clone(), failure: states }
    }

    fn all(mut self) -> States {
        self.success.append(&mut self.failure);
        self.success
    }
}

pub fn survey(source: &str, cwd: &Path, context: &CallContext<'_>, parts: &mut Parts) {
    // On Windows, the shell may be PowerShell, and Git's Bash spells paths in its own way.
    let script = if cfg!(windows) { None } else { syntax::parse(source) };
    let why = if let Some(script) = script {
        let start = States::from([State { cwd: cwd.into(), variables: Default::default() }]);
        let mut walk = Walk { context, parts, steps: 0 };
        if walk.script(&script, start).is_some() {
            return;
        }
        "can run in too many ways to follow"
    } else {
        "uses shell syntax that is not understood"
    };
    let mut survey = Survey::new(context, cwd);
    survey.unknown(why);
    parts.add(source, survey);
}

struct Walk<'a> {
    context: &'a CallContext<'a>,
    parts: &'a mut Parts,
    steps: usize,
}

impl Walk<'_> {
    /// `None` past the limits.
    fn script(&mut self, script: &Script, states: States) -> Option<ExitStates> {
        self.steps += 1;
        if self.steps > MOST_STEPS || states.len() > MOST_STATES {
            return None;
        }
        Some(match script {
            Script::Command(command) => self.command_in(command, states, false)?,
            Script::Sequence(scripts) => {
                let mut after = ExitStates { success: states, failure: States::new() };
                for script in scripts {
                    after = self.script(script, after.all())?;
                }
                after
            }
            Script::And(left, right) => {
                let left = self.script(left, states.clone())?;
                let mut after = self.branch(right, left.success, &states)?;
                after.failure.extend(left.failure);
                after
            }
            Script::Or(left, right) => {
                let left = self.script(left, states.clone())?;
                let mut after = self.branch(right, left.failure, &states)?;
                after.success.extend(left.success);
                after
            }
            // The grammar may take `!` for less of a pipeline than the shell does.
            Script::Not(inner) => {
                let mut all = self.script(inner, states.clone())?.all();
                all.extend(states);
                ExitStates::either(all)
            }
            Script::Pipeline(stages) => {
                let mut all = states.clone();
                for (index, stage) in stages.iter().enumerate() {
                    // Zsh runs the last stage in the shell itself, and Bash none.
                    let after = match stage {
                        Script::Command(command) => {
                            self.command_in(command, all.clone(), index > 0)?
                        }
                        group => self.script(group, all.clone())?,
                    };
                    all.extend(after.all());
                }
                ExitStates::either(all)
            }
            Script::Subshell(inner) => {
                self.script(inner, states.clone())?;
                ExitStates::either(states)
            }
            Script::If { condition, then, otherwise } => {
                let tested = self.script(condition, states.clone())?;
                let mut all = self.branch(then, tested.success, &states)?.all();
                all.extend(self.branch(otherwise, tested.failure, &states)?.all());
                ExitStates::either(all)
            }
            Script::Repeat(body) => ExitStates::either(self.repeat(body, states)?),
            Script::For { name, words, body } => {
                let mut all = States::new();
                for state in states {
                    all.extend(self.for_loop(name, words, body, state)?);
                }
                ExitStates::either(all)
            }
        })
    }

    /// A branch that seems unreachable is surveyed too, in case the disk changes meanwhile.
    fn branch(&mut self, script: &Script, states: States, before: &States) -> Option<ExitStates> {
        if !states.is_empty() {
            return self.script(script, states);
        }
        self.script(script, before.clone())?;
        Some(ExitStates::default())
    }

    /// Follows `body` until a round leads to no new state.
    fn repeat(&mut self, body: &Script, mut states: States) -> Option<States> {
        let steps = match body {
            Script::Sequence(steps) => steps,
            single => std::slice::from_ref(single),
        };
        for _ in 0..MOST_ROUNDS {
            let known = states.len();
            let mut current = states.clone();
            // A loop ends after its condition, which is in the middle of a round.
            for step in steps {
                current = self.script(step, current)?.all();
                states.extend(current.clone());
            }
            if states.len() == known {
                return Some(states);
            }
        }
        None
    }

    fn for_loop(
        &mut self,
        name: &str,
        words: &[Word],
        body: &Script,
        state: State,
    ) -> Option<States> {
        let mut survey = Survey::new(self.context, &state.cwd);
        let values = self.arguments(words, &state, &mut survey)?;
        // A pattern without a match is a word to Bash, and may be none to zsh.
        let is_exact = values
            .iter()
            .all(|value| value.known().is_some_and(|word| !word.contains(['*', '?', '['])));
        let mut all = States::from([state.clone()]);
        let mut states = all.clone();
        for value in &values {
            let mut before = States::new();
            for mut assigned in states {
                assigned.assign(name, value.path().map(str::to_owned), &mut survey);
                before.insert(assigned);
            }
            states = self.script(body, before.clone())?.all();
            // How often it runs, and in which order, is not known. So no round may affect the next.
            if !is_exact && states.iter().any(|after| !before.contains(after)) {
                let changed = states.iter().flat_map(|after| after.variables.keys().cloned());
                let mut vague = state.clone();
                vague.variables.extend(changed.map(|name| (name, None)));
                let mut starts = states.clone();
                starts.insert(vague);
                all = self.repeat(body, starts)?;
            }
        }
        if !is_exact {
            for mut state in all {
                state.variables.insert(name.into(), None);
                states.insert(state);
            }
        }
        if survey.effects.iter().any(|found| !found.effect.is_free()) {
            self.parts.add(&format!("for {name} in …"), survey);
        }
        Some(states)
    }

    fn command_in(
        &mut self,
        command: &Command,
        states: States,
        is_piped: bool,
    ) -> Option<ExitStates> {
        let mut after = ExitStates::default();
        for before in states {
            let mut state = before.clone();
            if !self.command(command, &mut state, is_piped)? {
                // A `cd` that fails stays where it was. A `read` that fails has still assigned.
                after.failure.insert(State { cwd: before.cwd.clone(), ..state.clone() });
                // With a file that cannot be opened, nothing happens at all.
                if !command.redirects.is_empty() {
                    after.failure.insert(before);
                }
            }
            after.success.insert(state);
        }
        (self.steps <= MOST_STEPS).then_some(after)
    }

    /// Returns whether it is sure to succeed.
    fn command(&mut self, command: &Command, state: &mut State, is_piped: bool) -> Option<bool> {
        self.steps += 1;
        let mut survey = Survey::new(self.context, &state.cwd);
        let arguments = self.arguments(&command.words, state, &mut survey)?;
        let is_piped = is_piped
            && command.redirects.iter().all(|redirect| matches!(redirect, Redirect::To(_)));
        for redirect in &command.redirects {
            self.redirect(redirect, state, &mut survey)?;
        }
        let mut environment = Vec::new();
        for (name, word) in &command.assignments {
            let has_later_tilde =
                word.iter().skip(1).any(|piece| matches!(piece, Piece::Bare('~' | '=')));
            let starts_oddly = matches!(word.first(), Some(Piece::Bare('=')));
            let value = match self.letters(word, state, &mut survey, false)? {
                Some(letters) if !has_later_tilde && !starts_oddly => {
                    expand::tilde(letters, &survey).map(|letters| expand::text(&letters))
                }
                _ => None,
            };
            if command.words.is_empty() {
                state.assign(name, value, &mut survey);
            } else {
                environment.push((name.clone(), value));
            }
        }
        let is_substituted =
            |piece: &Piece| matches!(piece, Piece::Variable { .. } | Piece::Output { .. });
        if command.words.first().is_some_and(|word| word.iter().any(is_substituted)) {
            survey.unknown("takes the name of its program from a variable or another command");
        }
        let mut is_sure = false;
        if let Some((program, rest)) = arguments.split_first() {
            // `IFS= read` is the usual way to read whole lines.
            if program.known() == Some("read") {
                environment.retain(|(name, _)| name != "IFS");
            }
            let builtin = match program.known() {
                Some(name) if environment.is_empty() => state.run(name, rest, &mut survey),
                _ => None,
            };
            match builtin {
                Some(sure) => is_sure = sure && command.redirects.is_empty(),
                None => program::survey(&arguments, environment, is_piped, &mut survey),
            }
        }
        self.parts.add(&command.text, survey);
        Some(is_sure)
    }

    fn redirect(
        &mut self,
        redirect: &Redirect,
        state: &State,
        survey: &mut Survey<'_>,
    ) -> Option<()> {
        let (Redirect::From(word) | Redirect::To(word) | Redirect::Text(word)) = redirect;
        if matches!(redirect, Redirect::Text(_)) {
            self.letters(word, state, survey, false)?;
            return Some(());
        }
        for target in self.arguments(std::slice::from_ref(word), state, survey)? {
            match (target.path(), redirect) {
                (None, _) => survey.unknown("uses a file whose name is known only when it runs"),
                (Some(path), Redirect::From(_)) => survey.read(path),
                (Some(path), _) => survey.write(path),
            }
        }
        Some(())
    }

    fn arguments(
        &mut self,
        words: &[Word],
        state: &State,
        survey: &mut Survey<'_>,
    ) -> Option<Vec<Argument>> {
        let mut arguments = Vec::new();
        for word in words {
            let Some(letters) = self.letters(word, state, survey, true)? else {
                let may_split = word.iter().any(|piece| {
                    matches!(
                        piece,
                        Piece::Variable { is_quoted: false, .. }
                            | Piece::Output { is_quoted: false, .. }
                            | Piece::Bare('*' | '?' | '[' | '{')
                    )
                });
                arguments.push(Argument::Computed { may_split });
                continue;
            };
            match expand::expand(letters, survey) {
                Some(expanded) => arguments.extend(expanded),
                None => {
                    survey.unknown("has a pattern whose matches cannot be told");
                    arguments.push(Argument::Computed { may_split: true });
                }
            }
        }
        Some(arguments)
    }

    /// Surveys a word's substitutions. `Some(None)` if its value is known only when it runs.
    fn letters(
        &mut self,
        word: &Word,
        state: &State,
        survey: &mut Survey<'_>,
        splits: bool,
    ) -> Option<Option<Vec<Letter>>> {
        let mut letters = Vec::new();
        let mut is_known = true;
        for piece in word {
            let (value, is_quoted) = match piece {
                Piece::Bare(letter) => {
                    letters.push(Letter::Bare(*letter));
                    continue;
                }
                Piece::Quoted(text) => (Some(text.clone()), true),
                Piece::Variable { name, is_quoted } => (
                    state
                        .value(name, survey)
                        .filter(|value| value.len() + letters.len() <= LONGEST_VALUE),
                    *is_quoted,
                ),
                Piece::Output { script, is_quoted } => {
                    self.script(script, States::from([state.clone()]))?;
                    (output_of(script, state, &survey.cwd), *is_quoted)
                }
                Piece::Pipe(script) => {
                    self.script(script, States::from([state.clone()]))?;
                    (Some("/dev/stdin".into()), true)
                }
            };
            // Without quotes, Bash splits a value and expands its wildcards, and zsh does not.
            let stays_whole = |value: &String| {
                is_quoted
                    || !splits
                    || !(value.is_empty() || value.contains([' ', '\t', '\n', '*', '?', '[', '\\']))
            };
            match value.filter(stays_whole) {
                Some(value) => letters.extend(expand::quoted(&value)),
                None => is_known = false,
            }
        }
        Some(is_known.then_some(letters))
    }
}

/// For the few substitutions that are known without running them.
fn output_of(script: &Script, state: &State, cwd: &Path) -> Option<String> {
    let Script::Sequence(scripts) = script else { return None };
    let [Script::Command(command)] = &scripts[..] else { return None };
    let folder = match command.text.as_str() {
        // Any number serves, since it only says how many jobs to start.
        "nproc" => return Some("1".into()),
        "pwd" => state.cwd.clone(),
        "git rev-parse --show-toplevel" => Repository::around(cwd)?.worktree?,
        _ => return None,
    };
    folder.into_os_string().into_string().ok()
}
