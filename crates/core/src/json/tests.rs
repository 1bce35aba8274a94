use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;
use crate::NewRequest;

const BOUNDS: Bounds = Bounds { nesting: 8, values: 1000 };

fn canonical_of(text: &str) -> String {
    canonical(&read(text, BOUNDS).unwrap())
}

fn field_at_fault(text: &str) -> Option<String> {
    read(text, BOUNDS).and_then(decode::<NewRequest>).unwrap_err().field
}

#[test]
fn spelling_does_not_change_the_canonical_form() {
    let plain = r#"{"a":[1,"é/"],"b":100,"c":0}"#;
    assert_eq!(canonical_of(" {\"c\":-0,\r\n\"b\":1e2, \"\\u0061\":[1.0,\"\\u00e9\\/\"]}"), plain);
}

#[test]
fn keys_sort_by_utf16_units() {
    assert_eq!(
        canonical_of("{\"\u{ff5e}\":1,\"\u{1f511}\":2}"),
        "{\"\u{1f511}\":2,\"\u{ff5e}\":1}"
    );
}

#[test]
fn integers_keep_every_digit() {
    for integer in ["9007199254740993", "18446744073709551615", "-9223372036854775808"] {
        assert_eq!(canonical_of(integer), integer);
    }
    assert_eq!(canonical_of("[25E29,1e19]"), "[2.5e+30,10000000000000000000]");
}

#[test]
fn numbers_that_would_round_are_refused_by_name() {
    for number in [
        "18446744073709551616",
        "-9223372036854775809",
        "9007199254740993.0",
        "9007199254740993e0",
        "1152921504606846976.0",
        "1e400",
        "1e-400",
    ] {
        let body = format!(r#"{{"call":{{"tool":"t","arguments":{{"n":[0,{number}]}}}}}}"#);
        assert_eq!(field_at_fault(&body).unwrap(), "call.arguments.n[1]", "{number}");
    }
}

#[test]
fn faults_name_their_field() {
    for (body, field) in [
        (r#"{}"#, "call"),
        (r#"{"call":["t",null,null,null,null,null,null,null,null]}"#, "call"),
        (r#"{"call":{}}"#, "call.tool"),
        (r#"{"call":{"tool":"t","tool":"u"}}"#, "call.tool"),
        (r#"{"call":{"tool":"t","arguments":{"a":1,"\u0061":1}}}"#, "call.arguments.a"),
        (r#"{"call":{"tool":"t","arguments":{"a":"\ud800"}}}"#, "call.arguments.a"),
        (
            r#"{"call":{"arguments":{"$serde_json::private::RawValue":"1"}}}"#,
            "call.arguments.$serde_json::private::RawValue",
        ),
        (r#"{"call":{"tool":"t","arguments":[]}}"#, "call.arguments"),
        (r#"{"call":{"tool":"t","verb":"x"}}"#, "call.verb"),
        (r#"{"call":{"tool":"t"},"risk":"none"}"#, "risk"),
        (r#"{"call":{"tool":"t"},"ttl_seconds":604801}"#, "ttl_seconds"),
    ] {
        assert_eq!(field_at_fault(body).unwrap(), field, "{body}");
    }
}

#[test]
fn bounds_are_exact() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(read(&nested(8), BOUNDS).is_ok());
    assert_eq!(read(&nested(9), BOUNDS).unwrap_err().code, ErrorCode::Invalid);
    assert!(read(&json!(vec![0; 999]).to_string(), BOUNDS).is_ok());
    assert_eq!(
        read(&json!(vec![0; 1000]).to_string(), BOUNDS).unwrap_err().code,
        ErrorCode::TooLarge
    );
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "(?s).{0,6}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("(?s).{0,3}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(8785),
        failure_persistence: None,
        cases: 1000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reads_what_serde_json_writes(value in values()) {
        prop_assert_eq!(read(&format!("{value:#}"), BOUNDS), Ok(value));
    }

    #[test]
    fn accepts_nothing_that_serde_json_refuses(
        value in values(),
        place in any::<prop::sample::Index>(),
        stray in "[\\[\\]{}\",:\\\\0-9eE+. -]?",
    ) {
        let mut characters: Vec<char> = value.to_string().chars().collect();
        let at = place.index(characters.len());
        characters.splice(at..=at, stray.chars());
        let damaged: String = characters.into_iter().collect();
        if let Ok(value) = read(&damaged, BOUNDS) {
            prop_assert_eq!(serde_json::from_str::<Value>(&damaged).ok(), Some(value));
        }
    }

    #[test]
    fn neighbouring_integers_never_share_a_form(integer in (1u64 << 53)..u64::MAX, suffix in "|\\.0|e0") {
        let other = canonical_of(&(integer + 1).to_string());
        if let Ok(value) = read(&format!("{integer}{suffix}"), BOUNDS) {
            prop_assert_ne!(canonical(&value), other);
        }
    }
}
