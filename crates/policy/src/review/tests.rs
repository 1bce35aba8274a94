use serde_json::{Value, json};
use twokey_core::{ReviewCase, Ruling};

use super::rule_on;

/// `answer` is a fault, or a decision with its risk and confidence.
fn case(answer: &str, completeness: &str, inspection: Option<&str>) -> ReviewCase {
    let answer = match answer.split(' ').collect::<Vec<_>>()[..] {
        [decision, risk, confidence] => json!({"verdict": {
            "decision": decision, "risk": risk, "categories": [], "reason": "why",
            "confidence": confidence.parse::<f64>().unwrap(),
        }}),
        _ => json!({"fault": {"kind": answer, "detail": ""}}),
    };
    let inspection = inspection.map_or(
        Value::Null,
        |result| json!({"script": "", "files": [], "result": result, "output_digest": ""}),
    );
    serde_json::from_value(json!({
        "model": "m", "rating": {"completeness": completeness, "notes": []}, "inspection": inspection,
        "answer": answer, "tokens": {"input": 0, "output": 0}, "milliseconds": 0,
    }))
    .unwrap()
}

#[test]
fn outcomes_apply_in_order() {
    let none = None;
    let fine = Some("succeeded");
    // The answer, the evidence, the inspection, whether a person would get it, and the code.
    #[rustfmt::skip]
    let table = [
        ("no_model",          "complete",   none,                  false, "review_unavailable"),
        ("unreachable",       "complete",   none,                  false, "review_error"),
        ("refused",           "complete",   none,                  false, "review_error"),
        ("timed_out",         "incomplete", none,                  false, "review_error"),
        ("malformed",         "reviewable", Some("failed"),        false, "review_error"),
        ("interrupted",       "complete",   none,                  false, "review_error"),
        ("allow low 1",       "reviewable", none,                  false, "missing_evidence_uninspected"),
        ("defer low 1",       "incomplete", none,                  false, "missing_evidence_uninspected"),
        ("block high 1",      "incomplete", none,                  false, "missing_evidence_uninspected"),
        ("second_inspection", "complete",   fine,                  false, "inspection_repeated"),
        ("second_inspection", "incomplete", Some("failed"),        false, "inspection_repeated"),
        ("allow low 1",       "complete",   Some("failed"),        false, "inspection_incomplete"),
        ("allow low 0.1",     "incomplete", Some("timed_out"),     false, "inspection_incomplete"),
        ("allow low 1",       "reviewable", Some("cut_short"),     false, "inspection_incomplete"),
        ("defer low 1",       "complete",   Some("files_missing"), false, "inspection_incomplete"),
        ("allow low 1",       "complete",   Some("no_sandbox"),    false, "inspection_incomplete"),
        ("block high 1",      "incomplete", Some("failed"),        false, "review_blocked"),
        ("block high 0.5",    "incomplete", Some("failed"),        true,  "low_confidence"),
        ("allow low 1",       "incomplete", fine,                  true,  "incomplete_evidence"),
        ("allow low 0.1",     "incomplete", fine,                  true,  "incomplete_evidence"),
        ("defer low 1",       "complete",   none,                  true,  "approval_unavailable"),
        ("defer low 0.1",     "incomplete", fine,                  true,  "approval_unavailable"),
        ("allow low 0.749",   "complete",   none,                  true,  "low_confidence"),
        ("allow high 0.5",    "complete",   none,                  true,  "low_confidence"),
        ("block high 0",      "complete",   none,                  true,  "low_confidence"),
        ("block low 0.75",    "complete",   none,                  false, "review_blocked"),
        ("allow high 1",      "complete",   none,                  true,  "approval_unavailable"),
        ("allow critical 1",  "reviewable", fine,                  true,  "approval_unavailable"),
        ("allow low 0.75",    "complete",   none,                  false, "allow"),
        ("allow medium 1",    "reviewable", fine,                  false, "allow"),
    ];
    for (answer, completeness, inspection, goes_to_a_person, code) in table {
        let case = case(answer, completeness, inspection);
        let alone =
            if code == "allow" { Ruling::Allow } else { Ruling::Deny(code.parse().unwrap()) };
        let attended =
            if goes_to_a_person { Ruling::ToAPerson(code.parse().unwrap()) } else { alone };
        assert_eq!(
            (rule_on(&case, true), rule_on(&case, false)),
            (attended, alone),
            "{answer}, {completeness}, {inspection:?}"
        );
    }
}
