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
    let earlier = receipt
        .grown_from
        .as_ref()
        .map(|growth| check_growth(growth, signed))
        .transpose()
        .map_err(Breach)?;
    let mut report = vec![format!(
        "Verified the receipt of request {}, in a log of {} events.",
        receipt.request_id, signed.size
    )];
    report.push(match &receipt.call {
        Some(call) => format!("Call: {}", canonical(call)),
        None => "Call: not in the receipt, since its content has been erased.".into(),
    });
    report.extend(receipt.events.iter().map(tell));
    let absent: Vec<_> = receipt
        .events
        .iter()
        .flat_map(|proved| {
            let logged =
                proved.event.get("content").and_then(Value::as_object).into_iter().flatten();
            logged.map(|(part, _)| part.as_str()).filter(|part| !proved.content.contains_key(*part))
        })
        .collect();
    report.extend(
        (!absent.is_empty())
            .then(|| format!("Content that the server left out: {}.", absent.join(", "))),
    );
    report.push(match saved {
        None => NO_SAVED_CHECKPOINT.into(),
Some(saved) => match [Some(signed), earlier].into_iter().flatten().find(|known| known.size == saved.size) {
Some(known) if known == saved => "Its log holds all that the saved checkpoint covers.".into(),
Some(_) => return Err(Breach("the receipt is from another history than the saved checkpoint".into())),
None => return Err(Breach(format!(
"the receipt is sound, but cannot be compared with the saved checkpoint. Ask for it again with `since` set to {}", saved.size))),
},
    });
    Ok(report)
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
    receipt.events.iter().try_for_each(|proved| check_event(proved, signed))?;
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
    let check = || {
        let root = Hash::parse_hash(&growth.root)?;
        let proof =
            growth.proof.iter().map(|hash| Hash::parse_hash(hash)).collect::<Result<_, _>>()?;
        check_tree(&proof, signed.size, signed.root, growth.size, root)
            .map(|()| Signed { size: growth.size, root })
    };
    check().map_err(|_: tlog_tiles::Error| {
        "the receipt's proof that its log has only grown does not hold".into()
    })
}

fn check_event(proved: &ProvedEvent, signed: Signed) -> Result<(), String> {
    let text = canonical(&proved.event);
    let event: Outline =
        serde_json::from_str(&text).map_err(|cause| format!("an event is damaged: {cause}"))?;
    let proof: Result<Vec<_>, _> = proved.proof.iter().map(|hash| Hash::parse_hash(hash)).collect();
    let leaf = event.seq.cast_unsigned().wrapping_sub(1);
    proof
        .and_then(|proof| {
            check_record(&proof, signed.size, signed.root, leaf, record_hash(text.as_bytes()))
        })
        .map_err(|_| {
            format!(
                "event {} or its proof has been altered: it is not in the signed log",
                event.seq
            )
        })?;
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

fn tell(proved: &ProvedEvent) -> String {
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
