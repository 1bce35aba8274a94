use serde_json::Value;
use twokey_core::{Call, Problem, ProvedEvent, Receipt, ReceiptQuery, RequestId};
use twokey_policy::Seq;

use super::tree::{prove, root_at};
use crate::{Caller, Engine, Error, StoreError, caller::Known, request::Grounds, store::Part};

pub const FORMAT: u32 = 1;

/// Its first line is no log's origin, so it can never pass for a checkpoint.
pub fn statement(request: RequestId, size: u64, events: impl Iterator<Item = Seq>) -> String {
    let events: Vec<_> = events.map(|seq| seq.to_string()).collect();
    format!("Twokey receipt\nRequest {request}\nLog size {size}\nEvents {}\n", events.join(" "))
}

impl Engine {
    pub async fn receipt(&self, caller: Caller, query: ReceiptQuery) -> Result<Receipt, Error> {
        let record = self.current(&caller, query.id).await?;
        let is_agent = matches!(caller.known(&*self.governance().await?)?, Known::Agent(_));
        let mut reader = self.0.store.reader().await?;
        let (first, latest) =
            (record.seq().cast_unsigned(), reader.head().await?.seq.cast_unsigned());
        let size = query.size.unwrap_or(latest);
        if !(first..=latest).contains(&size) {
            return Err(Problem::invalid(
                "size",
                format!("must be from {first} to {latest} for this request"),
            )
            .into());
        }
        let mut logged = reader.events_of_request(record.id).await?;
        logged.retain(|logged| logged.event.seq.cast_unsigned() <= size);
        let mut contents = reader.salted_of(record.id).await?;
        let call = contents.get(&record.seq()).and_then(|parts| parts.get(Call::NAME));
        let call = call.map(|call| serde_json::from_str::<Value>(&call.body)).transpose();

        let key = &self.settings().signing_key;
        let statement = statement(record.id, size, logged.iter().map(|logged| logged.event.seq));
        let mut events = Vec::new();
        for logged in logged {
            let mut content = contents.remove(&logged.event.seq).unwrap_or_default();
            // The grounds quote rules' conditions, which would tell an agent how to slip past them.
            content.retain(|name, _| !is_agent || name != Grounds::NAME);
            let proof = prove(&mut reader, size, logged.event.seq.cast_unsigned() - 1).await?;
            events.push(ProvedEvent {
                event: logged.json,
                proof: proof.iter().map(ToString::to_string).collect(),
                content,
            });
        }
        let checkpoint = key.checkpoint(size, root_at(&mut reader, size).await?)?;
        Ok(Receipt {
            twokey_receipt: FORMAT,
            request_id: record.id,
            call: call.map_err(|_| StoreError::Corrupt(Call::NAME))?,
            events,
            checkpoint: checkpoint.checkpoint,
            statement: key.note(statement.as_bytes())?,
            verifier_key: checkpoint.verifier_key,
        })
    }
}
