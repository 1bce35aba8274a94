//! What a `command` argument runs, by Bash's grammar. Whatever is not understood for certain is
//! not plain, and has no complete list of programs.

mod code;
mod runner;
mod syntax;
mod word;

use serde_json::Value;
use twokey_core::Shell;

pub use self::{
    code::{Origin, SCRIPT_EXTENSIONS, origins},
    syntax::sound_tree,
};
use self::{runner::Runs, word::Word};

const DEEPEST: usize = 8;
const MOST_PROGRAMS: usize = 200;
const RESERVED: &[&str] = &[
    "!", "}", "if", "then", "elif", "else", "fi", "do", "done", "while", "until", "for", "case",
    "esac", "select", "function", "coproc",
];

/// `command` is a line of shell, or a list of words to run as they are. Also returns every word
/// that was understood, without its quotes.
pub fn read(command: &Value) -> (Shell, Vec<String>) {
    let mut collector = Collector::default();
    let argv = match command {
        Value::String(script) => collector.script(script, 0),
        Value::Array(words) => {
            let words: Vec<_> = words.iter().map(|word| word.as_str().map(str::to_owned)).collect();
            let is_complete = collector.command(&words, 0).is_some();
            is_complete.then(|| words.into_iter().collect())
        }
        _ => None,
    };
    let programs = collector.programs;
    let programs_complete = argv.is_some();
    let argv = match argv {
        Some(Some(words)) if !collector.has_inner_script => words,
        _ => Vec::new(),
    };
    (Shell { plain: !argv.is_empty(), programs, programs_complete, argv }, collector.words)
}

/// Its methods return `None` where not every program can be identified.
#[derive(Default)]
struct Collector {
    programs: Vec<String>,
    words: Vec<String>,
    has_inner_script: bool,
}

impl Collector {
    /// Returns the script's words if it is one plain command.
    fn script(&mut self, script: &str, depth: usize) -> Option<Option<Vec<String>>> {
        let parsed = syntax::parse(script)?;
        let mut is_complete = true;
        for syntax::Command { words, .. } in &parsed.commands {
            self.words.extend(words.iter().flatten().cloned());
            is_complete &= self.command(words, depth).is_some();
        }
        is_complete.then_some(parsed.plain)
    }

    fn command(&mut self, words: &[Word], depth: usize) -> Option<()> {
        if depth > DEEPEST {
            return None;
        }
        let (program, arguments) = words.split_first()?;
        let is_a_name = |name: &&str| {
            matches!(*name, "[" | "[[")
                || !(name.contains(['*', '?', '[', '{']) || RESERVED.contains(name))
        };
        let program = program.as_deref().filter(is_a_name)?;
        if !self.programs.iter().any(|known| known == program) {
            if self.programs.len() >= MOST_PROGRAMS {
                return None;
            }
            self.programs.push(program.to_owned());
        }
        match runner::runs(program.rsplit('/').next()?, arguments)? {
            Runs::Commands(commands) => {
                for words in commands {
                    self.command(words, depth + 1)?;
                }
            }
            Runs::Script(script) => {
                self.has_inner_script = true;
                self.script(&script, depth + 1)?;
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests;
