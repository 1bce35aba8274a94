use serde_json::{Value as Json, json};
use twokey_core::Call;

use super::*;
use crate::{condition_for, derive, fixture};

fn evaluate(source: &str, arguments: Json) -> Result<bool, String> {
    let call = fixture::call(arguments);
    let policy = fixture::policy(&[], &[]);
    let scope = fixture::scope();
    let derived = derive(&call);
    Evaluator::new(&Facts { policy: &policy, scope: &scope, call: &call, derived: &derived })
        .holds(source)
}

#[test]
fn conditions_see_the_call_and_what_is_derived_from_it() {
    let arguments = json!({"n": 5, "whole": 5.0, "half": 0.5, "big": u64::MAX, "to": "A@Example.org", "command": "git status", "list": [1, 2]});
    for source in [
        "tool == 'pay' && agent == 'BOT' && domain == 'shop' && environment == 'test'",
        "mutation_verb == '' && egress_target == ''",
        "args.n > 4 && args.n < 5.5 && args.half < 1 && args.big > 9223372036854775807",
        "args.whole + 1 == 6 && type(args.whole) == int",
        "hosts == ['example.org'] && args.to.lowerAscii().endsWith('@example.org')",
        "shell.plain && shell.programs == ['git'] && shell.argv[1] == 'status'",
        "args.to.matches('^A@') && matches(args.to, '(?i)ORG$')",
        "args.n == 5.0 && args.n != 6 && args.n in [4, 5] && args.n in ['a', 5] && args.n != null && shell.plain == true",
        "args.list.all(a, [1, 2].exists(b, a == b))",
        "!has(args.missing) && 'n' in args",
        "args.list.all(n, n > 0) && args.list.exists_one(n, n == 2) && args.list.filter(n, n > 1).map(n, n * 2) == [4]",
    ] {
        assert_eq!(evaluate(source, arguments.clone()), Ok(true), "{source}");
    }
    assert_eq!(evaluate("'rm' in shell.programs || shell.plain", json!({})), Ok(false));
}

#[test]
fn what_cannot_be_judged_is_an_error_and_not_false() {
    for (source, arguments) in [
        ("args.cents > 100", json!({"cents": "9999"})),
        ("args.cents > 100", json!({"cents": null})),
        ("args.cents > 100", json!({})),
        ("args.cents == 9999", json!({"cents": "9999"})),
        ("args['cents'] in [1, 9999]", json!({"cents": "9999"})),
        ("true == args.force", json!({"force": "true"})),
        ("args.path != '/etc'", json!({"path": ["/etc"]})),
        ("'--force' in shell.argv", json!({"command": "git push --force 2>&1"})),
        ("args.cents * 2 > 100", json!({"cents": i64::MAX})),
        ("args.flag", json!({"flag": "yes"})),
        ("args.path.matches('x')", json!({"path": 7})),
        ("'rm' in shell.programs", json!({"command": "$PROGRAM -rf x"})),
    ] {
        assert!(evaluate(source, arguments.clone()).is_err(), "{source} on {arguments}");
    }
}

#[test]
fn loops_run_out_of_fuel_and_not_of_time() {
    let list = |length: usize| json!({"list": vec![1; length]});
    assert_eq!(evaluate("args.list.all(n, n > 0)", list(50_000)), Ok(true));
    for source in [
        "args.list.all(a, args.list.all(b, args.list.all(c, true)))",
        "args.list.exists_one(a, args.list.filter(b, args.list.exists(c, false)) == []) || true",
        "[args].exists(all, all.list.exists(n, n + 1 in all.list))",
        "size(args.list.map(a, args.list)) > 0",
    ] {
        assert!(evaluate(source, list(5000)).unwrap_err().contains("too costly"), "{source}");
    }
}

#[test]
fn mistakes_are_found_on_saving_with_their_place() {
    let parentheses = format!("{}true{}", "(".repeat(900), ")".repeat(900));
    let sum = format!("1{} > 0", "+1".repeat(900));
    for (source, expected) in [
        ("args.cents >", "line 1, column 13"),
        ("true &&\n  arg.cents > 1", "line 2, column 3: `arg` is unknown"),
        ("args.path.beginsWith('x')", "no function `beginsWith`"),
        ("shell.program == 'git'", "`shell` has only"),
        ("agent.code == 'BOT'", "`agent` has no fields"),
        ("args.path.matches('(')", "pattern is not valid"),
        ("args.path.matches(args.pattern)", "pattern in quotes"),
        ("args.list.all(n, true) && n > 0", "`n` is unknown"),
        ("args.cents + 1", "true or false"),
        ("[1].map(a, [a, a]).map(a, [a, a]) == []", "only once"),
        ("[tool].exists(a, [a + a].exists(b, b == tool))", "built from another loop"),
        ("args.path.startsWith()", "wrong number"),
        (&parentheses, "nested too deeply"),
        (&sum, "line 1"),
    ] {
        let refusal = check_condition(source).unwrap_err();
        assert!(refusal.contains(expected), "{source:.40}: {refusal}");
    }
}

#[test]
fn a_suggested_condition_fits_its_call_and_not_its_neighbours() {
    let arguments = json!({"command": "git  status", "in": "a\"\\\n\0", "odd key": {"n": [1.5, null]}, "body": "x".repeat(400)});
    let call: Call = fixture::call(arguments.clone());
    let condition = condition_for(&call, &derive(&call), &[]).unwrap();
    let changed = |name: &str, value: Json| {
        let mut changed = arguments.clone();
        changed[name] = value;
        evaluate(&condition, changed)
    };

    assert_eq!(changed("body", json!("other")), Ok(true));
    let too_long_to_pin = fixture::call(json!({"sql": "x".repeat(3000)}));
    assert_eq!(condition_for(&too_long_to_pin, &derive(&too_long_to_pin), &[]), None);
    for (name, value) in [
        ("command", "git status; rm x"),
        ("command", "git push"),
        ("in", "b"),
        ("env", "LD_PRELOAD=x"),
    ] {
        assert_eq!(changed(name, json!(value)), Ok(false), "{name}");
    }
}
