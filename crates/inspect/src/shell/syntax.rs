//! From a script's text to its commands. The grammar is made for editors, and guesses where Bash
//! would not, so each place where the two are known to differ gives `None`.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::word::{self, Word};

const LONGEST_SCRIPT: usize = 256 << 10;
/// The parser reports progress about every 100 steps.
const MOST_PROGRESS_REPORTS: usize = 5000;
/// Some input makes its scanner read a line again and again, so reading is rationed too.
const CHUNK_BYTES: usize = 128;
const MOST_CHUNKS: usize = 40_000;
const WORD_BREAKS: &str = " \t\n;&|()<>`";

pub struct Parsed {
    /// Every command, in substitutions too, in the order written.
    pub commands: Vec<Command>,
    pub has_substitution: bool,
    /// The words, if the script is one plain command.
    pub plain: Option<Vec<String>>,
}

pub struct Command {
    pub words: Vec<Word>,
    pub input: Input,
}

/// What a command's standard input is.
pub enum Input {
    /// A pipe, or whatever the shell itself reads.
    Inherited,
    Text(String),
    File(String),
    Computed,
}

pub fn parse(script: &str) -> Option<Parsed> {
    read(&tree(script)?, script)
}

/// A script's tree, unless the grammar is known to misread it.
pub fn sound_tree(script: &str) -> Option<Tree> {
    tree(script).filter(|tree| read(tree, script).is_some())
}

fn read(tree: &Tree, script: &str) -> Option<Parsed> {
    if tree.root_node().has_error() {
        return None;
    }
    let mut commands = Vec::new();
    // The script without its single-quoted strings and quoted here-documents.
    let mut unquoted = String::new();
    let mut unquoted_from = 0;
    let mut pending = vec![(tree.root_node(), None)];
    let mut has_substitution = false;
    while let Some((node, outer_redirect)) = pending.pop() {
        let redirect = outer_redirect.or_else(|| input_redirect(node, script));
        let text = script.get(node.byte_range())?;
        has_substitution |=
            node.kind().ends_with("expansion") || node.kind().ends_with("substitution");
        match node.kind() {
            "command" => commands.push(Command {
                words: words(node, script)?,
                input: redirect.map_or(Input::Inherited, |redirect| input(redirect, script)),
            }),
            "declaration_command" | "unset_command" | "test_command" => commands.push(Command {
                words: vec![Some(node.child(0)?.kind().to_owned())],
                input: Input::Inherited,
            }),
            kind if kind == "raw_string"
                || kind == "heredoc_body" && is_quoted_heredoc(node, script) =>
            {
                unquoted.extend([script.get(unquoted_from..node.start_byte())?, "''"]);
                unquoted_from = node.end_byte();
                continue;
            }
            _ if is_misread(node, text, script) => return None,
            _ => {}
        }
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        // The grammar hangs the last command's redirects on the whole list or pipeline.
        let redirected_child = match node.kind() {
            "redirected_statement" => children.first().copied(),
            "list" | "pipeline" => children.last().copied(),
            _ => None,
        };
        for child in children.into_iter().rev() {
            let inherited = if Some(child) == redirected_child { redirect } else { None };
            pending.push((child, inherited));
        }
    }
    unquoted.push_str(script.get(unquoted_from..)?);
    if has_doubtful_space(&unquoted) {
        return None;
    }
    Some(Parsed { commands, has_substitution, plain: plain_words(tree.root_node(), script) })
}

fn tree(script: &str) -> Option<Tree> {
    if script.len() > LONGEST_SCRIPT {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut reports = 0;
    let mut chunks = 0;
    let mut limit = |_: &ParseState| {
        reports += 1;
        if reports > MOST_PROGRESS_REPORTS {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let mut chunk_at = |at: usize, _| {
        chunks += 1;
        let end = script.len().min(at + CHUNK_BYTES);
        script.as_bytes().get(at..end).filter(|_| chunks <= MOST_CHUNKS).unwrap_or_default()
    };
    let tree = parser.parse_with_options(
        &mut chunk_at,
        None,
        Some(ParseOptions::new().progress_callback(&mut limit)),
    );
    if chunks > MOST_CHUNKS { None } else { tree }
}

fn is_misread(node: Node<'_>, text: &str, script: &str) -> bool {
    let count = |field| node.children_by_field_name(field, &mut node.walk()).count();
    let is_in_expansion = || node.parent().is_some_and(|parent| parent.kind() == "expansion");
    match node.kind() {
        "variable_assignment" => !word::is_assignment(text),
        "simple_expansion" => text.contains([' ', '\t', '\n']),
        "concatenation" => {
            node.children(&mut node.walk()).map(|part| part.byte_range().len()).sum::<usize>()
                != text.len()
        }
        // Words after a redirect belong to the command.
        "file_redirect" => count("destination") > 1,
        "heredoc_redirect" => count("argument") > 0,
        "heredoc_end" => {
            let before = script.get(..node.start_byte()).unwrap_or_default();
            !(before.ends_with('\n')
                && script
                    .get(node.end_byte()..)
                    .is_some_and(|after| after.is_empty() || after.starts_with('\n')))
        }
        "command_substitution" => text.starts_with('`') && text.contains("\\`"),
        "word" if text.replace("\\ ", "").contains([' ', '\t', '\n']) && !is_in_expansion() => true,
        "word" | "regex" | "extglob_pattern" => {
            word::may_substitute(text) || text.contains("<(") || text.contains(">(")
        }
        "heredoc_body" | "string_content" => word::may_substitute(text),
        _ => false,
    }
}

/// The grammar takes these for white space, where Bash makes them part of a word.
fn has_doubtful_space(script: &str) -> bool {
    let is_odd = |c: char| c.is_ascii_control() && !"\t\n".contains(c) || c == '\u{feff}';
    let before_each = |wanted: &'static str| {
        script.match_indices(wanted).filter_map(|(at, _)| script.get(..at)?.chars().next_back())
    };
    script.chars().any(is_odd)
        || script.starts_with("\\ ")
        || script.contains("\\\t")
        || before_each("\\\n").any(|before| !" \t".contains(before))
        || before_each("\\ ").any(|before| WORD_BREAKS.contains(before) || "\"'".contains(before))
}

fn is_quoted_heredoc(body: Node<'_>, script: &str) -> bool {
    let start = std::iter::successors(body.prev_sibling(), Node::prev_sibling)
        .find(|node| node.kind() == "heredoc_start");
    start
        .and_then(|start| script.get(start.byte_range()))
        .is_some_and(|start| start.contains(['\'', '"', '\\']))
}

/// The node's own last redirect of standard input.
fn input_redirect<'a>(node: Node<'a>, script: &str) -> Option<Node<'a>> {
    let is_input = |child: &Node<'_>| {
        child.kind().ends_with("_redirect")
            && script.get(child.byte_range()).is_some_and(|text| text.starts_with('<'))
    };
    node.named_children(&mut node.walk()).filter(is_input).last()
}

fn input(redirect: Node<'_>, script: &str) -> Input {
    let text = |node: Node<'_>| script.get(node.byte_range()).unwrap_or_default();
    let parts: Vec<_> = redirect.named_children(&mut redirect.walk()).collect();
    let operand = || parts.last().and_then(|last| word::literal(text(*last)));
    let input = match redirect.kind() {
        "file_redirect" => operand().map(Input::File),
        "herestring_redirect" => operand().map(Input::Text),
        _ => {
            let part = |kind| parts.iter().find(|part| part.kind() == kind).map(|part| text(*part));
            let is_quoted =
                part("heredoc_start").is_some_and(|start| start.contains(['\'', '"', '\\']));
            part("heredoc_body")
                .filter(|body| is_quoted || !body.contains(['$', '`']))
                .map(|body| Input::Text(body.to_owned()))
        }
    };
    input.unwrap_or(Input::Computed)
}

/// A command's name and arguments.
fn words(command: Node<'_>, script: &str) -> Option<Vec<Word>> {
    let name = command.child_by_field_name("name")?;
    let is_break = |c: Option<char>| c.is_none_or(|c| WORD_BREAKS.contains(c));
    let before = script.get(..name.start_byte())?;
    let after = script.get(name.end_byte()..)?;
    if !is_break(before.chars().next_back()) || !is_break(after.chars().next()) {
        return None;
    }
    // Words that touch are one to Bash. Across a line break they are two commands.
    let arguments: Vec<_> =
        command.children_by_field_name("argument", &mut command.walk()).collect();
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
