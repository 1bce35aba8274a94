//! What a `command` argument runs, by Bash's grammar. Whatever is not understood for certain is
//! not plain, and has no list of programs.

mod word;

use std::ops::ControlFlow;

use serde_json::Value;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};
use twokey_core::Shell;

const LONGEST_COMMAND: usize = 256 << 10;
/// The parser reports progress about every 100 steps.
const MOST_PROGRESS_REPORTS: usize = 5000;
const DEEPEST_SCRIPT: usize = 4;

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh"];
/// These run the command that follows them.
const WRAPPERS: &[&str] = &[
    "sudo", "doas", "env", "nohup", "time", "timeout", "nice", "exec", "command", "builtin",
    "xargs", "setsid", "coproc",
];

/// `command` is a line of shell, or a list of words to run as they are.
pub fn read(command: &Value) -> Shell {
    let mut reading = Reading::default();
    let argv = match command {
        Value::String(script) => reading.script(script, 0),
        Value::Array(words) => {
            let words: Vec<_> = words.iter().map(|word| word.as_str().map(str::to_owned)).collect();
            reading.command(&words, 0).map(|()| words.into_iter().collect())
        }
        _ => None,
    };
    let programs = argv.is_some().then_some(reading.programs);
    let argv = argv.flatten().filter(|_| !reading.has_inner_script).unwrap_or_default();
    Shell { plain: !argv.is_empty(), programs, argv }
}

/// Its methods return `None` once the programs can no longer be told.
#[derive(Default)]
struct Reading {
    programs: Vec<String>,
    has_inner_script: bool,
}

impl Reading {
    /// Returns the script's words if it is one plain command.
    fn script(&mut self, script: &str, depth: usize) -> Option<Option<Vec<String>>> {
        if depth > DEEPEST_SCRIPT || script.len() > LONGEST_COMMAND || parsers_may_differ(script) {
            return None;
        }
        let tree = parse(script).filter(|tree| !tree.root_node().has_error())?;
        let mut pending = vec![tree.root_node()];
        while let Some(node) = pending.pop() {
            let text = script.get(node.byte_range())?;
            match node.kind() {
                "command" => self.command(&words(node, script)?, depth)?,
                "declaration_command" | "unset_command" | "test_command" => {
                    self.add(node.child(0)?.kind())
                }
                "heredoc_body" if is_quoted_heredoc(node, script) => continue,
                // The grammar misses some substitutions inside these.
                "heredoc_body" | "word" | "regex" | "extglob_pattern" | "string_content"
                    if word::may_substitute(text) =>
                {
                    return None;
                }
                _ => {}
            }
            let children: Vec<_> = node.named_children(&mut node.walk()).collect();
            pending.extend(children.into_iter().rev());
        }
        Some(plain_words(tree.root_node(), script))
    }

    /// A word is `None` where it is known only when the command runs.
    fn command(&mut self, mut words: &[Option<String>], depth: usize) -> Option<()> {
        loop {
            let (program, arguments) = words.split_first()?;
            let program = program
                .as_deref()
                .filter(|name| *name == "[" || !name.contains(['*', '?', '[', '{']))?;
            self.add(program);
            let name = program.rsplit('/').next()?;

            let is_command_flag = |word: &Option<String>| {
                word.as_deref().is_some_and(|word| {
                    word.starts_with('-') && !word.starts_with("--") && word.contains('c')
                })
            };
            let inner = match arguments.iter().position(is_command_flag) {
                Some(flag) if SHELLS.contains(&name) => Some(
                    arguments
                        .get(flag + 1)?
                        .clone()
                        .filter(|script| !script.starts_with(['-', '+']))?,
                ),
                _ if name == "eval" => {
                    Some(arguments.iter().cloned().collect::<Option<Vec<_>>>()?.join(" "))
                }
                _ => None,
            };
            if let Some(inner) = inner {
                self.has_inner_script = true;
                return self.script(&inner, depth + 1).map(drop);
            }
            if !WRAPPERS.contains(&name) {
                return Some(());
            }

            let is_setting = |word: &&Option<String>| {
                word.as_deref().is_some_and(|word| {
                    !word.starts_with('-')
                        && (word.contains('=')
                            || name == "timeout" && word.starts_with(|c: char| c.is_ascii_digit()))
                })
            };
            words = arguments.get(arguments.iter().take_while(is_setting).count()..)?;
            match words.first() {
                None => return Some(()),
                // Which word an option takes differs from one program to the next.
                Some(Some(option)) if option.starts_with('-') => return None,
                Some(_) => {}
            }
        }
    }

    fn add(&mut self, program: &str) {
        if !self.programs.iter().any(|known| known == program) {
            self.programs.push(program.to_owned());
        }
    }
}

/// The grammar takes these for white space, where Bash makes them part of a word.
fn parsers_may_differ(script: &str) -> bool {
    let is_odd_space =
        |c: char| (c.is_whitespace() || c.is_control() || c == '\u{feff}') && !" \t\n".contains(c);
    let follows = |before: &str, ends: &[char]| before.is_empty() || before.ends_with(ends);
    let before_each =
        |wanted: &'static str| script.match_indices(wanted).filter_map(|(at, _)| script.get(..at));
    let is_unquoted_script = !script.contains(['"', '\'']);
    script.chars().any(|c| is_odd_space(c) && (c.is_ascii() || is_unquoted_script))
        || before_each("\\\n").any(|before| !before.ends_with([' ', '\t']))
        || script.contains("\\\t")
        || before_each("\\ ").any(|before| follows(before, &[' ', '\t', '\n', '"', '\'']))
}

fn parse(script: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut reports = 0;
    let mut limit = |_: &ParseState| {
        reports += 1;
        if reports > MOST_PROGRESS_REPORTS {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut limit);
    parser.parse_with_options(
        &mut |at, _| script.as_bytes().get(at..).unwrap_or_default(),
        None,
        Some(options),
    )
}

fn is_quoted_heredoc(body: Node<'_>, script: &str) -> bool {
    let start = std::iter::successors(body.prev_sibling(), Node::prev_sibling)
        .find(|node| node.kind() == "heredoc_start");
    start
        .and_then(|start| script.get(start.byte_range()))
        .is_some_and(|start| start.contains(['\'', '"', '\\']))
}

/// A command's name and arguments.
fn words(command: Node<'_>, script: &str) -> Option<Vec<Option<String>>> {
    let name = command.child_by_field_name("name")?;
    let arguments: Vec<_> =
        command.children_by_field_name("argument", &mut command.walk()).collect();
    // Words that touch are one to Bash. Across a line break they are two commands.
    let mut end = name.end_byte();
    for argument in &arguments {
        let gap = script.get(end..argument.start_byte())?;
        if gap.is_empty()
            || gap.replace("\\\n", "").contains('\n')
            || script.get(argument.byte_range())?.starts_with('\n')
        {
            return None;
        }
        end = argument.end_byte();
    }
    Some(
        [name]
            .iter()
            .chain(&arguments)
            .map(|word| word::literal(script.get(word.byte_range())?))
            .collect(),
    )
}

/// Decided from the text between and around the words, so that nothing the grammar skips can hide.
fn plain_words(root: Node<'_>, script: &str) -> Option<Vec<String>> {
    let command =
        root.child(0).filter(|command| command.kind() == "command" && root.child_count() == 1)?;
    let is_blank = |text: &str| text.replace("\\\n", "").trim_matches([' ', '\t', '\n']).is_empty();
    let mut end = 0;
    for part in command.children(&mut command.walk()) {
        if !is_blank(script.get(end..part.start_byte())?) {
            return None;
        }
        end = part.end_byte();
    }
    let words: Vec<_> = words(command, script)?.into_iter().collect::<Option<_>>()?;
    (words.len() == command.child_count() as usize && is_blank(script.get(end..)?)).then_some(words)
}

#[cfg(test)]
mod tests;
