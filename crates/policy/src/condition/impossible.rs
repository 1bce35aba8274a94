//! Finds comparisons that no call could meet, such as `environment == 'Production'`. A rule with
//! one would look like protection, and give none.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue, operators},
};
use twokey_core::{AgentCode, Domain, Environment, ToolName};

use super::fault::Fault;

/// A value of which more is known than that it is text.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Environment,
    Agent,
    Tool,
    Domain,
    Host,
    LowerCase,
    UpperCase,
}

struct LoopVariable<'a> {
    name: &'a str,
    subject: Option<Subject>,
}

/// The loop variables in reach, innermost last.
type Loops<'a> = Vec<LoopVariable<'a>>;

pub fn check(program: &IdedExpr) -> Result<(), Fault> {
    visit(program, &mut Loops::new())
}

fn visit<'a>(node: &'a IdedExpr, loops: &mut Loops<'a>) -> Result<(), Fault> {
    match &node.expr {
        Expr::Call(call) => {
            check_call(call, loops)?;
            for operand in operands(call) {
                visit(operand, loops)?;
            }
            Ok(())
        }
        Expr::Comprehension(repeat) => {
            visit(&repeat.iter_range, loops)?;
            let subject = is_variable(&repeat.iter_range, "hosts", loops).then_some(Subject::Host);
            loops.push(LoopVariable { name: &repeat.iter_var, subject });
            visit(&repeat.loop_step, loops)?;
            loops.pop();
            Ok(())
        }
        Expr::List(list) => {
            for element in &list.elements {
                visit(element, loops)?;
            }
            Ok(())
        }
        Expr::Select(select) => visit(&select.operand, loops),
        _ => Ok(()),
    }
}

/// A method's receiver first, then the arguments.
fn operands(call: &CallExpr) -> impl Iterator<Item = &IdedExpr> {
    call.target.as_deref().into_iter().chain(&call.args)
}

fn check_call(call: &CallExpr, loops: &Loops<'_>) -> Result<(), Fault> {
    let operands: Vec<_> = operands(call).collect();
    let [left, right] = operands.as_slice() else { return Ok(()) };
    match (call.func_name.as_str(), &right.expr) {
        (operators::EQUALS | operators::NOT_EQUALS, _) => {
            check_pair(subject_of(left, loops), "==", right)?;
            check_pair(subject_of(right, loops), "==", left)
        }
        (operators::IN, Expr::List(list)) => {
            for element in &list.elements {
                check_pair(subject_of(left, loops), "==", element)?;
            }
            Ok(())
        }
        (operators::IN, _) if is_variable(right, "hosts", loops) => {
            check_pair(Some(Subject::Host), "==", left)
        }
        (test @ ("startsWith" | "endsWith" | "contains" | "matches"), _) => {
            check_pair(subject_of(left, loops), test, right)
        }
        _ => Ok(()),
    }
}

fn check_pair(subject: Option<Subject>, test: &str, other: &IdedExpr) -> Result<(), Fault> {
    let (Some(subject), Expr::Literal(literal)) = (subject, &other.expr) else { return Ok(()) };
    match literal {
        LiteralValue::String(text) if subject.can_meet(test, text.inner()) => Ok(()),
        _ => Err(Fault::new(other.id, format!("this can never match, since {}", subject.rule()))),
    }
}

fn is_variable(node: &IdedExpr, name: &str, loops: &Loops<'_>) -> bool {
    matches!(&node.expr, Expr::Ident(found) if found == name)
        && loops.iter().all(|variable| variable.name != name)
}

fn subject_of(node: &IdedExpr, loops: &Loops<'_>) -> Option<Subject> {
    match &node.expr {
        Expr::Ident(name) => {
            if let Some(variable) = loops.iter().rfind(|variable| variable.name == name.as_str()) {
                return variable.subject;
            }
            match name.as_str() {
                "environment" => Some(Subject::Environment),
                "agent" => Some(Subject::Agent),
                "tool" => Some(Subject::Tool),
                "domain" => Some(Subject::Domain),
                _ => None,
            }
        }
        Expr::Call(call) if call.func_name == "lowerAscii" => Some(Subject::LowerCase),
        Expr::Call(call) if call.func_name == "upperAscii" => Some(Subject::UpperCase),
        _ => None,
    }
}

impl Subject {
    fn can_meet(self, test: &str, text: &str) -> bool {
        let is_whole = test == "==";
        // A part of a name is a name, once it has letters around it.
        let name = if is_whole { text.to_owned() } else { format!("AA{text}A") };
        match self {
            Self::Environment => {
                Environment::ALL.iter().map(|known| known.as_str()).any(|known| match test {
                    "startsWith" => known.starts_with(text),
                    "endsWith" => known.ends_with(text),
                    "contains" => known.contains(text),
                    "matches" => super::pattern(text).is_ok_and(|pattern| pattern.is_match(known)),
                    _ => known == text,
                })
            }
            _ if test == "matches" => true,
            Self::Agent => name.parse::<AgentCode>().is_ok_and(|code| code.as_str() == name),
            Self::Tool => name.parse::<ToolName>().is_ok(),
            Self::Domain => name.parse::<Domain>().is_ok(),
            Self::Host => {
                let has_port = is_whole && !text.starts_with('[') && text.contains(':');
                let is_pattern = text.starts_with("*.");
                let is_odd = |c: char| c.is_ascii_uppercase() || !c.is_ascii() || "/@ ".contains(c);
                !(has_port || is_pattern || text.contains(is_odd))
            }
            Self::LowerCase => !text.contains(|c: char| c.is_ascii_uppercase()),
            Self::UpperCase => !text.contains(|c: char| c.is_ascii_lowercase()),
        }
    }

    fn rule(self) -> &'static str {
        match self {
            Self::Environment => "`environment` is 'development', 'test' or 'production'",
            Self::Agent => "`agent` is an agent's code, in upper case",
            Self::Tool => {
                "`tool` is one tool's name, of letters, digits and _.:/- and without wildcards"
            }
            Self::Domain => "`domain` is a name of letters, digits, inner spaces and _.:/-",
            Self::Host => {
                "a host is in lower case and Punycode, without a scheme, port, path or wildcard"
            }
            Self::LowerCase => "`lowerAscii` gives text in lower case",
            Self::UpperCase => "`upperAscii` gives text in upper case",
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::check_condition;

    #[test]
    fn a_comparison_that_can_never_hold_is_refused() {
        for condition in [
            "environment == 'Production'",
            "args.cents > 1 && 'prod' != environment",
            "environment in ['test', 'staging']",
            "environment.startsWith('Prod')",
            "environment.matches('^Prod')",
            "environment == 1",
            "agent == 'billing_bot'",
            "agent.endsWith('-BOT')",
            "tool == 'files.*'",
            "domain == ' shop'",
            "'Example.com' in hosts",
            "hosts.exists(h, h == 'https://example.com')",
            "hosts.all(h, h != 'example.com:443' || h.endsWith('.example.com'))",
            "args.name.lowerAscii() == 'Root'",
        ] {
            let mistake = check_condition(condition).unwrap_err();
            assert!(mistake.contains("can never match"), "{condition}: {mistake}");
        }
        for condition in [
            "environment == 'production' && agent.startsWith('B') && tool.endsWith('.read')",
            "args.environment == 'Production'",
            "args.list.exists(environment, environment == 'Production')",
            "hosts.exists(h, h == '[::1]' || h.endsWith('.example.com'))",
            "environment.upperAscii() == 'PRODUCTION'",
        ] {
            assert_eq!(check_condition(condition), Ok(()), "{condition}");
        }
    }
}
