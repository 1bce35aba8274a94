//! The part of the shell's language that is understood. Anything else gives `None`.

use tree_sitter::{Node, Tree};

use super::{
    script::{Command, Piece, Redirect, Script, Word},
    word::{Substitution, pieces},
};

const DEEPEST: usize = 200;

pub fn parse(source: &str) -> Option<Script> {
    read(source, &twokey_inspect::shell_tree(source)?).or_else(|| with_quoted_dash(source))
}

/// The grammar loses a lone `-` before a here-document, as in `git commit -F - <<EOF`.
fn with_quoted_dash(source: &str) -> Option<Script> {
    let start = source.find(" - <<")? + 1;
    let quoted = source.replacen(" - <<", " '-' <<", 1);
    let tree = twokey_inspect::shell_tree(&quoted)?;
    let word = tree.root_node().descendant_for_byte_range(start, start + 3)?;
    let is_own_word = word.kind() == "raw_string" && word.byte_range() == (start..start + 3);
    if !is_own_word {
        return None;
    }
    read(&quoted, &tree)
}

fn read(source: &str, tree: &Tree) -> Option<Script> {
    let root = tree.root_node();
    let is_whole =
        is_blank(source.get(..root.start_byte())?) && is_blank(source.get(root.end_byte()..)?);
    if !is_whole {
        return None;
    }
    Reader { source, depth: 0 }.script(root)
}

fn is_blank(text: &str) -> bool {
    text.replace("\\\n", "").trim_matches([' ', '\t', '\n']).is_empty()
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    source: &'a str,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn text(self, node: Node<'_>) -> Option<&'a str> {
        self.source.get(node.byte_range())
    }

    /// A node's children, without comments. `None` unless they account for all its text, so that
    /// nothing can hide between them.
    fn children<'tree>(self, node: Node<'tree>) -> Option<Vec<Node<'tree>>> {
        let mut children: Vec<_> = node.children(&mut node.walk()).collect();
        let mut end = node.start_byte();
        for child in &children {
            let before = self.source.get(..child.start_byte())?;
            let is_in_a_word = child.kind() == "comment"
                && !(before.is_empty() || before.ends_with([' ', '\t', '\n']));
            if is_in_a_word || !is_blank(before.get(end..)?) {
                return None;
            }
            end = child.end_byte();
        }
        children.retain(|child| child.kind() != "comment");
        is_blank(self.source.get(end..node.end_byte())?).then_some(children)
    }

    fn script(self, node: Node<'_>) -> Option<Script> {
        if self.depth >= DEEPEST {
            return None;
        }
        let inner = Self { depth: self.depth + 1, ..self };
        let children = self.children(node)?;
        let boxed = |node: &Node<'_>| inner.script(*node).map(Box::new);
        Some(match (node.kind(), &children[..]) {
            ("program", all) => inner.sequence(all)?,
            ("subshell", [_, inside @ .., _]) => Script::Subshell(inner.sequence(inside)?.into()),
            ("compound_statement" | "do_group", [open, inside @ .., _]) if open.kind() != "((" => {
                inner.sequence(inside)?
            }
            ("list", [left, sign, right]) if sign.kind() == "&&" => {
                Script::And(boxed(left)?, boxed(right)?)
            }
            ("list", [left, sign, right]) if sign.kind() == "||" => {
                Script::Or(boxed(left)?, boxed(right)?)
            }
            ("negated_command", [_, negated]) => Script::Not(boxed(negated)?),
            ("pipeline", all) => Script::Pipeline(inner.stages(all)?),
            ("if_statement", [_, inside @ .., _]) => inner.branches(inside)?,
            ("while_statement", [_, inside @ ..]) => Script::Repeat(inner.sequence(inside)?.into()),
            ("for_statement", [keyword, name, among, words @ .., body])
                if keyword.kind() == "for" && among.kind() == "in" =>
            {
                Script::For {
                    name: self.text(*name)?.into(),
                    words: inner.words(&Vec::from_iter(
                        words.iter().copied().filter(|word| word.kind() != ";"),
                    ))?,
                    body: boxed(body)?,
                }
            }
            ("redirected_statement", [body, redirects @ ..])
                if !body.kind().ends_with("_redirect") =>
            {
                let mut script = inner.script(*body)?;
                for redirect in redirects {
                    script = inner.redirected(script, *redirect)?;
                }
                script
            }
            ("command" | "variable_assignments" | "declaration_command", all) => {
                inner.command(node, all)?
            }
            ("variable_assignment", _) => inner.command(node, &[node])?,
            ("test_command", [_, inside @ .., _]) => inner.test(node, inside)?,
            _ => return None,
        })
    }

    fn sequence(self, nodes: &[Node<'_>]) -> Option<Script> {
        let mut scripts = Vec::new();
        for node in nodes {
            let script = match node.kind() {
                ";" | "\n" => continue,
                "&" => Script::Subshell(Box::new(scripts.pop()?)),
                _ => self.script(*node)?,
            };
            scripts.push(script);
        }
        Some(Script::Sequence(scripts))
    }

    fn stages(self, nodes: &[Node<'_>]) -> Option<Vec<Script>> {
        let mut stages = Vec::new();
        for node in nodes {
            match node.kind() {
                "|" | "|&" => {}
                "list" => return None,
                _ => stages.push(self.script(*node)?),
            }
        }
        Some(stages)
    }

    /// What stands between `if` or `elif` and `fi`.
    fn branches(self, nodes: &[Node<'_>]) -> Option<Script> {
        let (condition, rest) =
            nodes.split_at(nodes.iter().position(|node| node.kind() == "then")?);
        let end =
            rest.iter().position(|node| node.kind().ends_with("_clause")).unwrap_or(rest.len());
        let (then, clauses) = rest.split_at(end);
        let otherwise = match clauses.split_first() {
            None => Script::Sequence(Vec::new()),
            Some((clause, later)) => {
                let inside = [self.children(*clause)?.get(1..)?, later].concat();
                match clause.kind() {
                    "elif_clause" if self.depth < DEEPEST => {
                        Self { depth: self.depth + 1, ..self }.branches(&inside)?
                    }
                    _ => self.sequence(&inside)?,
                }
            }
        };
        Some(Script::If {
            condition: self.sequence(condition)?.into(),
            then: self.sequence(then.get(1..)?)?.into(),
            otherwise: otherwise.into(),
        })
    }

    fn command(self, whole: Node<'_>, nodes: &[Node<'_>]) -> Option<Script> {
        let mut command = Command { text: self.text(whole)?.into(), ..Command::default() };
        let mut words = Vec::new();
        for node in nodes {
            match node.kind() {
                "variable_assignment" if words.is_empty() => {
                    let (name, _) = self.text(*node)?.split_once('=')?;
                    let value = self.word_from(*node, node.start_byte() + name.len() + 1)?;
                    command.assignments.push((name.into(), value));
                }
                "file_redirect" | "herestring_redirect" => {
                    command.redirects.extend(self.redirect(*node)?)
                }
                _ => words.push(*node),
            }
        }
        let spans_lines = |pair: &[Node<'_>]| match pair {
            [a, b] => self
                .source
                .get(a.end_byte()..b.start_byte())
                .is_none_or(|gap| gap.replace("\\\n", "").contains('\n')),
            _ => false,
        };
        if nodes.windows(2).any(spans_lines) {
            return None;
        }
        command.words = self.words(&words)?;
        Some(Script::Command(command))
    }

    /// The grammar reads `[ ... ]` as an expression. To the shell it is a command with words.
    fn test(self, whole: Node<'_>, inside: &[Node<'_>]) -> Option<Script> {
        let mut pending = Vec::from_iter(inside.iter().copied().rev());
        let mut words = Vec::new();
        while let Some(node) = pending.pop() {
            match node.kind() {
                "unary_expression" | "binary_expression" => {
                    pending.extend(self.children(node)?.into_iter().rev())
                }
                _ => words.push(node),
            }
        }
        let text = self.text(whole).filter(|text| !text.contains('\n'))?;
        let is_spaced = text.trim_start_matches('[').starts_with(' ')
            && text.trim_end_matches(']').ends_with(' ');
        if !is_spaced {
            return None;
        }
        let mut command = Command { text: text.into(), ..Command::default() };
        command.words.push(vec![Piece::Quoted("test".into())]);
        command.words.extend(self.words(&words)?);
        Some(Script::Command(command))
    }

    fn redirected(self, script: Script, node: Node<'_>) -> Option<Script> {
        if node.kind() != "heredoc_redirect" {
            return Some(attach(script, self.text(node)?, self.redirect(node)?));
        }
        // The grammar puts the rest of the first line inside the here-document's node.
        let children = self.children(node)?;
        let (_, from_start) =
            children.split_at(children.iter().position(|child| child.kind() == "heredoc_start")?);
        let [start, rest @ .., body, end] = from_start else { return None };
        if body.kind() != "heredoc_body" {
            return None;
        }
        let marker = self.text(*start)?;
        let plain_marker = marker.trim_matches(['\'', '"']);
        let lines = self.text(*body)?;
        let is_literal = marker != plain_marker || !lines.contains(['$', '`', '\\']);
        let is_sound = plain_marker.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && self.text(*end)? == plain_marker
            && !lines.lines().any(|line| {
                line.trim_start_matches('\t')
                    .strip_prefix(plain_marker)
                    .is_some_and(|after| after.is_empty() || after.starts_with(')'))
            });
        if !is_literal || !is_sound {
            return None;
        }
        let heading = self.source.get(node.start_byte()..start.end_byte())?;
        let mut script = attach(script, heading, Some(Redirect::Text(Vec::new())));
        let mut rest = rest.iter();
        while let Some(node) = rest.next() {
            script = match node.kind() {
                "\n" => script,
                "file_redirect" => self.redirected(script, *node)?,
                // Which command the sign binds to is lost, so all that follows may or may not run.
                "&&" | "||" => {
                    let next = self
                        .script(*rest.next()?)
                        .filter(|next| matches!(next, Script::Command(_)))?;
                    Script::Sequence(vec![script, Script::Repeat(next.into())])
                }
                "pipeline" => Script::Sequence(vec![
                    script,
                    Script::Repeat(Script::Pipeline(self.stages(&self.children(*node)?)?).into()),
                ]),
                _ => return None,
            };
        }
        Some(script)
    }

    /// `Some(None)` for one that only joins or closes the standard streams.
    fn redirect(self, node: Node<'_>) -> Option<Option<Redirect>> {
        let mut children = self.children(node)?;
        children.retain(|child| {
            child.kind() != "file_descriptor" || !matches!(self.text(*child), Some("0" | "1" | "2"))
        });
        Some(match children[..] {
            [sign] if sign.kind() == ">&-" && !self.text(node)?.starts_with('0') => None,
            [sign, target]
                if sign.kind() == ">&"
                    && matches!(self.text(target)?, "1" | "2")
                    && !self.text(node)?.starts_with('0') =>
            {
                None
            }
            // To zsh, `>!` is one sign.
            [_, target] if self.text(target)?.starts_with('!') => return None,
            // After `1< file`, a write to `/dev/stdout` would go to that file.
            [sign, _] if sign.kind().contains('<') && self.text(node)?.starts_with(['1', '2']) => {
                return None;
            }
            [sign, _] if sign.kind().contains('>') && self.text(node)?.starts_with('0') => {
                return None;
            }
            [sign, target] => Some(match sign.kind() {
                "<" => Redirect::From(self.word(target)?),
                ">" | ">>" | "&>" | "&>>" | ">|" => Redirect::To(self.word(target)?),
                "<<<" => Redirect::Text(self.word(target)?),
                _ => return None,
            }),
            _ => return None,
        })
    }

    fn words(self, nodes: &[Node<'_>]) -> Option<Vec<Word>> {
        nodes.iter().map(|node| self.word(*node)).collect()
    }

    fn word(self, node: Node<'_>) -> Option<Word> {
        // Text that touches it would be part of the same word, or make it a file descriptor.
        let before = self.source.get(..node.start_byte())?.chars().next_back();
        let after = self.source.get(node.end_byte()..)?.chars().next();
        let text = self.text(node)?;
        let is_descriptor = after.is_some_and(|c| "<>".contains(c))
            && (text.ends_with('}') || text.bytes().all(|b| b.is_ascii_digit()));
        let stands_alone = before.is_none_or(|c| " \t\n;&|(<>`".contains(c))
            && after.is_none_or(|c| " \t\n;&|)<>`".contains(c));
        if !stands_alone || is_descriptor {
            return None;
        }
        self.word_from(node, node.start_byte())
    }

    fn word_from(self, node: Node<'_>, start: usize) -> Option<Word> {
        let substitution = |offset: usize| {
            let at = start + offset;
            let mut around =
                std::iter::successors(node.descendant_for_byte_range(at, at + 1), Node::parent);
            let found = around.find(|found| found.kind().ends_with("_substitution"))?;
            // The grammar can take the space before it for a part of its opening sign.
            let lead = self.source.get(found.start_byte()..at)?;
            if !is_blank(lead) {
                return None;
            }
            let children = self.children(found)?;
            let [_, inside @ .., _] = &children[..] else { return None };
            Some(Substitution {
                script: self.sequence(inside)?,
                length: found.end_byte().checked_sub(at)?,
            })
        };
        pieces(self.source.get(start..node.end_byte())?, &substitution)
    }
}

/// The grammar hangs the last command's redirects on the whole list or pipeline.
fn attach(script: Script, text: &str, redirect: Option<Redirect>) -> Script {
    let again = |inner: Box<Script>, redirect| Box::new(attach(*inner, text, redirect));
    match script {
        Script::Command(mut command) => {
            command.text = format!("{} {text}", command.text);
            command.redirects.extend(redirect);
            Script::Command(command)
        }
        Script::And(left, right) => Script::And(left, again(right, redirect)),
        Script::Or(left, right) => Script::Or(left, again(right, redirect)),
        Script::Not(inner) => Script::Not(again(inner, redirect)),
        Script::Pipeline(mut stages) => {
            if let Some(last) = stages.pop() {
                stages.push(attach(last, text, redirect));
            }
            Script::Pipeline(stages)
        }
        // A group's files are opened first, and it runs only if they can be.
        group => {
            let opening = Command {
                text: text.into(),
                redirects: Vec::from_iter(redirect),
                ..Command::default()
            };
            Script::And(Script::Command(opening).into(), group.into())
        }
    }
}
