//! Parses a condition, refuses what could only fail or run away, and meters its loops.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators},
    parser::Parser,
};

use super::variables::{NAMES, SHELL_FIELDS, TURN};

const DEEPEST_SYNTAX: u16 = 32;
const DEEPEST_TREE: usize = 40;
/// None of these makes much more than it is given.
const FUNCTIONS: &[&str] = &[
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "lowerAscii",
    "upperAscii",
    "trim",
    "split",
    "substring",
    "indexOf",
    "int",
    "uint",
    "double",
    "string",
    "bool",
    "type",
    "dyn",
];
const TYPES: &[&str] = &["int", "uint", "double", "string", "bool", "list", "map", "null_type"];

/// The id of the expression at fault, and what is wrong with it.
type Fault = (u64, String);

pub fn compile(source: &str) -> Result<IdedExpr, String> {
    // The parser's frames are large in unoptimized builds, and it must not take the server down.
    let parsed = std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, || parse(source));
        thread.ok()?.join().ok()
    });
    parsed.unwrap_or_else(|| Err("cannot be parsed".into()))
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    let at = |line, column, fault: &str| {
        format!("has a mistake at line {line}, column {column}: {fault}")
    };
    let parsed = Parser::new().max_recursion_depth(DEEPEST_SYNTAX).parse_with_source_info(source);
    let (mut program, places) = parsed.map_err(|failure| match failure.errors.first() {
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

    let mut checker = Checker { loop_variables: Vec::new(), has_map: false };
    checker.visit(&mut program, 0).and_then(|()| require_boolean(&program)).map_err(
        |(id, fault)| {
            let offset = places.offset_for(id).map_or(0, |(start, _)| start as usize);
            let before = source.get(..offset).unwrap_or_default();
            let column =
                before.chars().rev().take_while(|character| *character != '\n').count() + 1;
            at(before.split('\n').count(), column, &fault)
        },
    )?;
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
    if never_is { Err((program.id, "a condition must be true or false".into())) } else { Ok(()) }
}

struct Checker {
    loop_variables: Vec<String>,
    has_map: bool,
}

impl Checker {
    fn visit(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), Fault> {
        let id = node.id;
        if depth > DEEPEST_TREE {
            return Err((id, format!("it is nested deeper than {DEEPEST_TREE} levels")));
        }
        let children: Vec<&mut IdedExpr> = match &mut node.expr {
            Expr::Literal(_) => Vec::new(),
            Expr::Ident(name) => {
                if !(NAMES.contains(&name.as_str())
                    || TYPES.contains(&name.as_str())
                    || self.loop_variables.contains(name))
                {
                    return Err((
                        id,
                        format!("`{name}` is unknown; a condition sees {}", NAMES.join(", ")),
                    ));
                }
                Vec::new()
            }
            Expr::Select(select) => {
                self.check_field(&select.operand.expr, &select.field)
                    .map_err(|fault| (id, fault))?;
                vec![&mut select.operand]
            }
            Expr::Call(call) => {
                check_call(call).map_err(|fault| (id, fault))?;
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
                return Err((id, "there are no messages to construct".into()));
            }
        };
        children.into_iter().try_for_each(|child| self.visit(child, depth + 1))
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
        self.visit(&mut repeat.iter_range, depth + 1)?;
        let outside = self.loop_variables.len();
        self.loop_variables.extend([repeat.iter_var.clone(), repeat.accu_var.clone()]);
        self.visit(&mut repeat.loop_step, depth + 1)?;
        self.loop_variables.truncate(outside);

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
            && std::mem::replace(&mut self.has_map, true)
        {
            return Err((element.id, "a condition may use `map` only once".into()));
        }
        meter(test.or(element).unwrap_or(&mut repeat.loop_cond));
        Ok(())
    }
}

/// The `element` of `list + [element]`.
fn appended(step: &mut Expr) -> Option<&mut IdedExpr> {
    let Expr::Call(call) = step else { return None };
    match &mut call.args.last_mut().filter(|_| call.func_name == operators::ADD)?.expr {
        Expr::List(list) => list.elements.first_mut(),
        _ => None,
    }
}

/// Turns `node` into `@turn ? node : @turn`, which fails once the fuel has run out.
fn meter(node: &mut IdedExpr) {
    let turn = IdedExpr { id: node.id, expr: Expr::Ident(TURN.into()) };
    let args = vec![turn.clone(), std::mem::take(node), turn];
    node.expr =
        Expr::Call(CallExpr { func_name: operators::CONDITIONAL.into(), target: None, args });
}

fn check_call(call: &CallExpr) -> Result<(), String> {
    let name = call.func_name.as_str();
    let is_operator = !name.starts_with(char::is_alphabetic);
    if !is_operator && !FUNCTIONS.contains(&name) {
        return Err(format!("there is no function `{name}`"));
    }
    match call.args.last().map(|argument| &argument.expr) {
        _ if name != "matches" => Ok(()),
        Some(Expr::Literal(LiteralValue::String(pattern))) => super::pattern(pattern.inner())
            .map(drop)
            .map_err(|cause| format!("the pattern is not valid: {cause}")),
        _ => Err("`matches` takes a pattern in quotes".into()),
    }
}
