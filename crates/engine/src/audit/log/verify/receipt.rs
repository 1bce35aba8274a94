use serde_json::Value;
use tlog_tiles::{Hash, check_record, check_tree, record_hash};
use twokey_core::{
    Call, Growth, ProvedEvent, Receipt,
    json::{self, Bounds, canonical},
};

use super::{Breach, NO_SAVED_CHECKPOINT, Outline};
use crate::{
    audit::{
        describe,
        log::receipt::{FORMAT, statement},
    },
    model::{
        content::Part,
        event::{Event, EventKind},
        governance::Governance,
        parts::Remark,
        signing::{Signed, VerifierKeys},
    },
};

const BOUNDS: Bounds = Bounds { nesting: 110, values: usize::MAX };

pub fn verify(
    text: &str,
    keys: &VerifierKeys,
    saved: Option<Signed>,
) -> Result<Vec<String>, Breach> {
    let receipt: Receipt = json::read(text, BOUNDS)
        .and_then(json::decode)
        .map_err(|problem| Breach(format!("the receipt is damaged: {}", problem.message)))?;
    let signed = check(&receipt, keys).map_err(Breach)?;
    let mut earlier = Vec::new();
    for growth in receipt.grown_from.iter().chain(&receipt.also_grown_from) {
        earlier.push(check_growth(growth, signed).map_err(Breach)?);
    }
    let mut report = vec![format!(
        "Verified the receipt of request {}, in a log of {} events.",
        receipt.request_id, signed.size
    )];
    report.push(match &receipt.call {
        Some(call) => format!("Call: {}", canonical(call)),
        None => "Call: not in the receipt, since its content has been erased.".into(),
    });
    report.extend(receipt.events.iter().map(event_line));
    let absent = absent_parts(&receipt);
    if !absent.is_empty() {
        report.push(format!("Content that the server left out: {}.", absent.join(", ")));
    }
    match saved {
        Some(saved) => {
            check_saved(saved, signed, &earlier).map_err(Breach)?;
            report.push("Its log holds all that the saved checkpoint covers.".into());
        }
        None => report.push(NO_SAVED_CHECKPOINT.into()),
    }
    Ok(report)
}

/// The names of the parts that the events list and the receipt lacks.
fn absent_parts(receipt: &Receipt) -> Vec<&str> {
    let mut absent = Vec::new();
    for proved in &receipt.events {
        let Some(Value::Object(logged)) = proved.event.get("content") else { continue };
        for name in logged.keys() {
            if !proved.content.contains_key(name.as_str()) {
                absent.push(name.as_str());
            }
        }
    }
    absent
}

/// The saved checkpoint must be the receipt's own, or an earlier one that its log grew from.
fn check_saved(saved: Signed, signed: Signed, earlier: &[Signed]) -> Result<(), String> {
    let Some(&known) =
        std::iter::once(&signed).chain(earlier).find(|known| known.size == saved.size)
    else {
        return Err(format!(
            "the receipt is sound, but cannot be compared with the saved checkpoint. Ask for it again with `since` set to {}. \
             If its request has been archived, check the archive against that checkpoint instead",
            saved.size
        ));
    };
    if known != saved {
        return Err("the receipt is from another history than the saved checkpoint".into());
    }
    Ok(())
}

fn check(receipt: &Receipt, keys: &VerifierKeys) -> Result<Signed, String> {
    if receipt.twokey_receipt != FORMAT {
        return Err(format!(
            "the receipt is in format {}, which this release of Twokey does not know",
            receipt.twokey_receipt
        ));
    }
    if !keys.include(&receipt.verifier_key) {
        return Err("the receipt names another verifier key than the one given".into());
    }
    let signed = keys
        .open_checkpoint(&receipt.checkpoint)
        .map_err(|flaw| format!("the receipt's checkpoint {flaw}"))?;
    for proved in &receipt.events {
        check_event(proved, signed)?;
    }
    let listed =
        keys.open(&receipt.statement).map_err(|flaw| format!("the receipt's statement {flaw}"))?;
    if listed != statement(receipt.request_id, signed.size, &receipt.events).as_bytes() {
        return Err(
            "the receipt's request, events or content are not those that its statement lists"
                .into(),
        );
    }
    let logged = receipt.events.iter().rev().find_map(|proved| part::<Value>(proved, Call::NAME));
    let was_erased = receipt
        .events
        .iter()
        .any(|proved| proved.event.get("kind").is_some_and(|kind| kind == "request.erased"));
    match (&logged, &receipt.call) {
        (Some(logged), Some(shown)) if canonical(logged) == canonical(shown) => Ok(signed),
        (None, None) if was_erased => Ok(signed),
        (None, None) => Err("the receipt lacks its call, and shows no erasure".into()),
        _ => Err("the receipt's call is not the one that was logged".into()),
    }
}

fn check_growth(growth: &Growth, signed: Signed) -> Result<Signed, String> {
    let broken = |_: tlog_tiles::Error| {
        "the receipt's proof that its log has only grown does not hold".to_owned()
    };
    let root = Hash::parse_hash(&growth.root).map_err(broken)?;
    let proof = parse_proof(&growth.proof).map_err(broken)?;
    check_tree(&proof, signed.size, signed.root, growth.size, root).map_err(broken)?;
    Ok(Signed { size: growth.size, root })
}

fn parse_proof(hashes: &[String]) -> Result<Vec<Hash>, tlog_tiles::Error> {
    hashes.iter().map(|hash| Hash::parse_hash(hash)).collect()
}

fn check_event(proved: &ProvedEvent, signed: Signed) -> Result<(), String> {
    let text = canonical(&proved.event);
    let event: Outline =
        serde_json::from_str(&text).map_err(|cause| format!("an event is damaged: {cause}"))?;
    let altered = |_: tlog_tiles::Error| {
        format!("event {} or its proof has been altered: it is not in the signed log", event.seq)
    };
    let proof = parse_proof(&proved.proof).map_err(altered)?;
    let leaf = event.seq.cast_unsigned().wrapping_sub(1);
    check_record(&proof, signed.size, signed.root, leaf, record_hash(text.as_bytes()))
        .map_err(altered)?;
    match event.altered(&proved.content) {
        Some(part) => Err(format!(
            "the content of event {} has been altered: its {part} does not match the event's digest",
            event.seq
        )),
        None => Ok(()),
    }
}

fn part<T: serde::de::DeserializeOwned>(proved: &ProvedEvent, name: &str) -> Option<T> {
    serde_json::from_str(&proved.content.get(name)?.body).ok()
}

fn event_line(proved: &ProvedEvent) -> String {
    let Ok(event) = serde_json::from_value::<Event>(proved.event.clone()) else {
        return canonical(&proved.event);
    };
    let nobody = Governance::default();
    let who = match &event.event_kind {
        EventKind::RequestCreated { agent, .. } => agent.to_string(),
        _ => event.actor.name(&nobody),
    };
    let comment = part::<Remark>(proved, Remark::NAME).and_then(|remark| remark.comment);
    let comment = comment.map(|comment| format!(" “{comment}”")).unwrap_or_default();
    format!("{:?}  {who}: {}{comment}", event.at, describe(&event, &nobody))
}
