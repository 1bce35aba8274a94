//! Changes to a parsed condition that make it fail where plain CEL would go on.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue, operators},
};

fn call(id: u64, name: &str, args: Vec<IdedExpr>) -> IdedExpr {
    IdedExpr { id, expr: Expr::Call(CallExpr { func_name: name.into(), target: None, args }) }
}

/// Turns `node` into `gauge ? node : gauge`. Reading the gauge costs fuel, and fails without any.
pub fn meter(node: &mut IdedExpr, gauge: &str) {
    let gauge = IdedExpr { id: node.id, expr: Expr::Ident(gauge.into()) };
    *node =
        call(gauge.id, operators::CONDITIONAL, vec![gauge.clone(), std::mem::take(node), gauge]);
}

/// In CEL `"9999" == 9999` is false, which would let a quoted number past a rule. Ordering the two
/// is an error, so `value == literal` becomes `value <= literal ? same : same`.
pub fn insist_on_one_type(node: &mut IdedExpr) {
    let Expr::Call(comparison) = &node.expr else { return };
    let (value, literal) = match (comparison.func_name.as_str(), comparison.args.as_slice()) {
        (operators::EQUALS | operators::NOT_EQUALS, [a, b]) if is_scalar(a) => (b, a),
        (operators::EQUALS | operators::NOT_EQUALS, [a, b]) => (a, b),
        (operators::IN, [a, IdedExpr { expr: Expr::List(list), .. }]) => {
            match list.elements.first() {
                Some(first) if list.elements.iter().all(|element| kind(element) == kind(first)) => {
                    (a, first)
                }
                _ => return,
            }
        }
        _ => return,
    };
    if is_scalar(literal) && is_path(value) {
        let ordered = call(node.id, operators::LESS_EQUALS, vec![value.clone(), literal.clone()]);
        *node = call(node.id, operators::CONDITIONAL, vec![ordered, node.clone(), node.clone()]);
    }
}

fn kind(node: &IdedExpr) -> Option<&'static str> {
    match &node.expr {
        Expr::Literal(LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_)) => {
            Some("number")
        }
        Expr::Literal(LiteralValue::String(_)) => Some("text"),
        Expr::Literal(LiteralValue::Boolean(_)) => Some("truth"),
        _ => None,
    }
}

fn is_scalar(node: &IdedExpr) -> bool {
    kind(node).is_some()
}

/// A value taken as the call has it. What a function returns has a type of its own.
fn is_path(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Ident(_) => true,
        Expr::Select(select) => is_path(&select.operand),
        Expr::Call(index) if index.func_name == operators::INDEX => {
            index.args.iter().all(|part| is_scalar(part) || is_path(part))
        }
        _ => false,
    }
}
