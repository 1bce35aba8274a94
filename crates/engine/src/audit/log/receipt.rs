use serde_json::Value;
use tlog_tiles::Hash;
use twokey_core::{Call, Growth, Problem, ProvedEvent, Receipt, ReceiptQuery, RequestId};

use super::Download;
use super::tree::{prove_growth, prove_inclusion, root_at};
use crate::{
    Caller, Engine, Error, StoreError,
    model::{content::Part, parts::DecisionRecord},
    store::Reader,
};

pub const FORMAT: u32 = 1;

/// Its first line is no log's origin, so it can never pass for a checkpoint.
pub fn statement(request: RequestId, size: u64, events: &[ProvedEvent]) -> String {
    let line = |proved: &ProvedEvent| {
        let parts: String = proved.content.keys().map(|part| format!(" {part}")).collect();
        format!("Event {}{parts}\n", proved.event.get("seq").unwrap_or(&Value::Null))
    };
    format!(
        "Twokey receipt\nRequest {request}\nLog size {size}\n{}",
        events.iter().map(line).collect::<String>()
    )
}

fn in_base64(hashes: Vec<Hash>) -> Vec<String> {
    hashes.iter().map(Hash::to_string).collect()
}

async fn growth(reader: &mut Reader, size: u64, since: u64) -> Result<Growth, StoreError> {
    Ok(Growth {
        size: since,
        root: root_at(reader, since).await?.to_string(),
        proof: in_base64(prove_growth(reader, size, since).await?),
    })
}

impl Engine {
    pub async fn receipt(&self, caller: Caller, query: ReceiptQuery) -> Result<Receipt, Error> {
        let record = self.current(&caller, query.id).await?;
        let is_agent = caller.is_agent();
        if !is_agent {
            self.log_download(&caller, Download::Receipt(record.id)).await?;
        }
        let mut reader = self.0.store.reader().await?;
        // In this order, so that whatever is missing from the content has its erasure among the events.
        let mut contents = reader.salted_of(record.id).await?;
        let logged = reader.events_of_request(record.id).await?;
        let size = reader.head().await?.seq.cast_unsigned();
        let taken =
            reader.taken_checkpoint().await?.map(|taken| taken.size).filter(|taken| *taken <= size);
        let grown_from = match query.since.or(taken) {
            Some(since) if !(1..=size).contains(&since) => {
                return Err(Problem::invalid(
                    "since",
                    format!("must be from 1 to {size}, the size of the log"),
                )
                .into());
            }
            Some(since) => Some(growth(&mut reader, size, since).await?),
            None => None,
        };
        let mut also_grown_from = Vec::new();
        if query.since.is_none()
            && let Ok(person) = caller.person(&self.last_governance())
        {
            let sizes = reader.sizes_taken(&person.user.id.to_string()).await?;
            for since in std::collections::BTreeSet::from_iter(sizes) {
                if (1..size).contains(&since) && Some(since) != taken {
                    also_grown_from.push(growth(&mut reader, size, since).await?);
                }
            }
        }
        let call = contents.get(&record.call_seq()).and_then(|parts| parts.get(Call::NAME));
        let call = match call {
            Some(call) => Some(
                serde_json::from_str::<Value>(&call.body)
                    .map_err(|_| StoreError::Corrupt(Call::NAME))?,
            ),
            None => None,
        };

        let key = &self.settings().signing_key;
        let mut events = Vec::new();
        for logged in logged {
            let mut content = contents.remove(&logged.event.seq).unwrap_or_default();
            // The decision record quotes rules' conditions, which would tell an agent how to slip past them.
            content.retain(|name, _| !is_agent || name != DecisionRecord::NAME);
            let proof =
                prove_inclusion(&mut reader, size, logged.event.seq.cast_unsigned() - 1).await?;
            events.push(ProvedEvent { event: logged.json, proof: in_base64(proof), content });
        }
        let checkpoint = key.checkpoint(size, root_at(&mut reader, size).await?)?;
        Ok(Receipt {
            twokey_receipt: FORMAT,
            request_id: record.id,
            call,
            grown_from,
            also_grown_from,
            checkpoint: checkpoint.checkpoint,
            statement: key.note(statement(record.id, size, &events).as_bytes())?,
            events,
            verifier_key: checkpoint.verifier_key,
        })
    }
}
