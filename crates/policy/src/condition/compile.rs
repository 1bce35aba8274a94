//! Parses a condition, refuses what could only fail or run away, and meters its loops.

use std::ops::RangeInclusive;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators},
    parser::Parser,
};

use super::{
    fault::Fault,
    impossible,
    rewrite::{insist_on_one_type, meter},
    variables::{NAMES, OUTER, SHELL_FIELDS, TURN},
};

const DEEPEST_SYNTAX: u16 = 32;
const DEEPEST_TREE: usize = 40;
const MOST_LOOP_READS: usize = 32;
/// With how many operands each takes. None makes much more than it is given.
const FUNCTIONS: &[(&str, RangeInclusive<usize>)] = &[
    ("size", 1..=1),
    ("contains", 2..=2),
    ("startsWith", 2..=2),
    ("endsWith", 2..=2),
    ("matches", 2..=2),
    ("lowerAscii", 1..=1),
    ("upperAscii", 1..=1),
    ("trim", 1..=1),
    ("split", 2..=3),
    ("substring", 2..=3),
    ("indexOf", 2..=3),
    ("int", 1..=1),
    ("uint", 1..=1),
    ("double", 1..=1),
    ("string", 1..=1),
    ("bool", 1..=1),
    ("type", 1..=1),
    ("dyn", 1..=1),
];
const TYPES: &[&str] = &["int", "uint", "double", "string", "bool", "list", "map", "null_type"];

type Check = fn(&mut IdedExpr) -> Result<(), Fault>;

pub fn compile(source: &str) -> Result<IdedExpr, String> {
    parse_on_large_stack(source, |program| {
        Checker::default().visit(program, 0)?;
        require_boolean(program)
    })
}

/// For a value of any type.
pub fn compile_expression(source: &str) -> Result<IdedExpr, String> {
    parse_on_large_stack(source, |program| Checker::default().visit(program, 0))
}

pub fn refuse_impossible(source: &str) -> Result<(), String> {
    parse_on_large_stack(source, |program| impossible::check(program))?;
    Ok(())
}

/// The parser's frames are large in unoptimized builds, and it must not take the server down.
fn parse_on_large_stack(source: &str, check: Check) -> Result<IdedExpr, String> {
    let parsed = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(64 << 20);
        thread.spawn_scoped(scope, || parse(source, check)).ok()?.join().ok()
    });
    parsed.unwrap_or_else(|| Err("cannot be parsed".into()))
}

fn parse(source: &str, check: Check) -> Result<IdedExpr, String> {
    let at = |line, column, fault: &str| {
        format!("has a mistake at line {line}, column {column}: {fault}")
    };
    let parsed = Parser::new().max_recursion_depth(DEEPEST_SYNTAX).parse_with_source_info(source);
    let (mut program, places) = parsed.map_err(|failure| match failure.errors.first() {
        Some(error) if error.msg.to_lowercase().contains("recursion") => {
            at(1, 1, "it is nested too deeply")
        }
        Some(error) => {
            let fault = error
                .msg
                .split(" expecting {")
                .next()
                .unwrap_or_default()
                .trim_start_matches("Syntax error: ");
            at(
                error.pos.0.max(1).unsigned_abs(),
                error.pos.1.max(1).unsigned_abs(),
                &fault.replace("'<EOF>'", "at the end"),
            )
        }
        None => "cannot be parsed".to_owned(),
    })?;

    check(&mut program).map_err(|Fault { id, message }| {
        let offset = places.offset_for(id).map_or(0, |(start, _)| start as usize);
        let before = source.get(..offset).unwrap_or_default();
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        at(before.split('\n').count(), column, &message)
    })?;
    Ok(program)
}

fn require_boolean(program: &IdedExpr) -> Result<(), Fault> {
    use operators::{ADD, DIVIDE, MODULO, MULTIPLY, SUBSTRACT};
    let never_is = match &program.expr {
        Expr::Literal(literal) => !matches!(literal, LiteralValue::Boolean(_)),
        Expr::Call(call) => {
            [ADD, SUBSTRACT, MULTIPLY, DIVIDE, MODULO, "size"].contains(&call.func_name.as_str())
        }
        Expr::Ident(_) | Expr::List(_) | Expr::Map(_) => true,
        _ => false,
    };
    if never_is { Err(Fault::new(program.id, "a condition must be true or false")) } else { Ok(()) }
}

#[derive(Default)]
struct Checker {
    loop_variables: Vec<String>,
    has_map: bool,
    loop_reads: usize,
    /// Inside the expression that a loop goes over.
    is_in_range: bool,
    /// Inside a sum, list or map within that expression.
    is_building_range: bool,
}

impl Checker {
    fn visit(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), Fault> {
        let id = node.id;
        if depth > DEEPEST_TREE {
            return Err(Fault::new(id, format!("it is nested deeper than {DEEPEST_TREE} levels")));
        }
        let builds = match &node.expr {
            Expr::Call(call) => call.func_name == operators::ADD,
            other => matches!(other, Expr::List(_) | Expr::Map(_)),
        };
        let was_building = self.is_building_range;
        let children: Vec<&mut IdedExpr> = match &mut node.expr {
            Expr::Literal(_) => Vec::new(),
            Expr::Ident(name) if self.loop_variables.contains(name) => {
                // The last two are the innermost loop's own variable and its result so far.
                let is_outer = !self.loop_variables.iter().rev().take(2).any(|own| own == name);
                if !name.starts_with('@') {
                    self.check_loop_read().map_err(|message| Fault::new(id, message))?;
                }
                if is_outer {
                    meter(node, OUTER);
                }
                return Ok(());
            }
            Expr::Ident(name) => {
                if !(NAMES.contains(&name.as_str()) || TYPES.contains(&name.as_str())) {
                    return Err(Fault::new(
                        id,
                        format!("`{name}` is unknown; a condition sees {}", NAMES.join(", ")),
                    ));
                }
                Vec::new()
            }
            Expr::Select(select) => {
                self.check_field(&select.operand.expr, &select.field)
                    .map_err(|message| Fault::new(id, message))?;
                vec![&mut select.operand]
            }
            Expr::Call(call) => {
                check_call(call).map_err(|message| Fault::new(id, message))?;
                call.target.as_deref_mut().into_iter().chain(&mut call.args).collect()
            }
            Expr::List(list) => list.elements.iter_mut().collect(),
            Expr::Map(map) => {
                let entries = map.entries.iter_mut().filter_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => Some([&mut entry.key, &mut entry.value]),
                    EntryExpr::StructField(_) => None,
                });
                entries.flatten().collect()
            }
            Expr::Comprehension(repeat) => return self.visit_loop(repeat, depth),
            Expr::Struct(_) | Expr::Unspecified => {
                return Err(Fault::new(id, "there are no messages to construct"));
            }
        };
        self.is_building_range |= builds && self.is_in_range;
        for child in children {
            self.visit(child, depth + 1)?;
        }
        self.is_building_range = was_building;
        insist_on_one_type(node);
        Ok(())
    }

    /// A loop's variable costs no fuel, so it must not be copied without end.
    fn check_loop_read(&mut self) -> Result<(), String> {
        self.loop_reads += 1;
        if self.is_building_range {
            return Err("a loop cannot go over something built from another loop's variable".into());
        }
        if self.loop_reads > MOST_LOOP_READS {
            return Err(format!(
                "a condition may use loop variables at most {MOST_LOOP_READS} times"
            ));
        }
        Ok(())
    }

    fn check_field(&self, operand: &Expr, field: &str) -> Result<(), String> {
        match operand {
            Expr::Ident(name) if name == "args" || self.loop_variables.contains(name) => Ok(()),
            Expr::Ident(name) if name == "shell" && SHELL_FIELDS.contains(&field) => Ok(()),
            Expr::Ident(name) if name == "shell" => {
                Err(format!("`shell` has only {}", SHELL_FIELDS.join(", ")))
            }
            Expr::Ident(name) if NAMES.contains(&name.as_str()) => {
                Err(format!("`{name}` has no fields"))
            }
            _ => Ok(()),
        }
    }

    fn visit_loop(&mut self, repeat: &mut ComprehensionExpr, depth: usize) -> Result<(), Fault> {
        let was_in_range = std::mem::replace(&mut self.is_in_range, true);
        self.visit(&mut repeat.iter_range, depth + 1)?;
        self.is_in_range = false;
        let outside = self.loop_variables.len();
        self.loop_variables.extend([repeat.iter_var.clone(), repeat.accu_var.clone()]);
        self.visit(&mut repeat.loop_step, depth + 1)?;
        self.loop_variables.truncate(outside);
        self.is_in_range = was_in_range;

        // `map` and `filter` are linear only while their step keeps its shape, so the meter goes
        // inside it: on the test if there is one, and else on the new element.
        let (test, element) = match &mut repeat.loop_step.expr {
            Expr::Call(call) if call.func_name == operators::CONDITIONAL => {
                match call.args.as_mut_slice() {
                    [test, append, _] => (Some(test), appended(&mut append.expr)),
                    _ => (None, None),
                }
            }
            step => (None, appended(step)),
        };
        // Each `map` can multiply the size of what it is given.
        if let Some(element) = &element
            && element.expr != Expr::Ident(repeat.iter_var.clone())
        {
            if self.has_map {
                return Err(Fault::new(element.id, "a condition may use `map` only once"));
            }
            self.has_map = true;
        }
        meter(test.or(element).unwrap_or(&mut repeat.loop_cond), TURN);
        Ok(())
    }
}

/// The `element` of `list + [element]`.
fn appended(step: &mut Expr) -> Option<&mut IdedExpr> {
    let Expr::Call(call) = step else { return None };
    if call.func_name != operators::ADD {
        return None;
    }
    match &mut call.args.last_mut()?.expr {
        Expr::List(list) => list.elements.first_mut(),
        _ => None,
    }
}

fn check_call(call: &CallExpr) -> Result<(), String> {
    let name = call.func_name.as_str();
    let operands = call.args.len() + usize::from(call.target.is_some());
    match FUNCTIONS.iter().find(|(known, _)| *known == name) {
        Some((_, takes)) if !takes.contains(&operands) => {
            return Err(format!("`{name}` has the wrong number of arguments"));
        }
        None if name.starts_with(char::is_alphabetic) => {
            return Err(format!("there is no function `{name}`"));
        }
        _ => {}
    }
    if name != "matches" {
        return Ok(());
    }
    let Some(Expr::Literal(LiteralValue::String(pattern))) =
        call.args.last().map(|argument| &argument.expr)
    else {
        return Err("`matches` takes a pattern in quotes".into());
    };
    super::pattern(pattern.inner())
        .map_err(|cause| format!("the pattern is not valid: {cause}"))?;
    Ok(())
}
