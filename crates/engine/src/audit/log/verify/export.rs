use std::io::BufRead;

use super::{
    Breach, NO_SAVED_CHECKPOINT,
    line::{Chunk, Inspected, inspect_all, read_chunk},
};
use crate::{
    audit::log::export::{
        CheckpointLine, EVENTS_PER_CHECKPOINT, FORMAT, Header, Trailer, statement,
    },
    model::{
        signing::{Signed, VerifierKeys},
        tree::Peaks,
    },
};

struct Verifier<'a> {
    keys: &'a VerifierKeys,
    last: Signed,
    saved: Option<Signed>,
    tree: Peaks,
    /// How many events a checkpoint in the file has confirmed.
    confirmed: u64,
    requests_without_content: u64,
    erasures: u64,
    absent_parts: usize,
    restores: u64,
    parts: usize,
    is_sealed: bool,
}

pub fn verify(
    header: &str,
    mut file: impl BufRead,
    keys: &VerifierKeys,
    saved: Option<Signed>,
) -> Result<Vec<String>, Breach> {
    let last = open_header(header, keys).map_err(|flaw| Breach(format!("line 1: {flaw}")))?;
    let mut verifier = Verifier {
        keys,
        last,
        saved,
        tree: Peaks::default(),
        confirmed: 0,
        requests_without_content: 0,
        erasures: 0,
        absent_parts: 0,
        restores: 0,
        parts: 0,
        is_sealed: false,
    };
    let at_line = |number: u64, flaw: String| Breach(format!("line {number}: {flaw}"));
    // The header was line 1.
    let mut number = 1;
    loop {
        let Chunk { lines, failure } = read_chunk(&mut file);
        for (line, event) in lines.iter().zip(inspect_all(&lines)) {
            number += 1;
            verifier.line(line, event).map_err(|flaw| at_line(number, flaw))?;
        }
        if let Some(cause) = failure {
            return Err(at_line(number + 1, format!("it cannot be read: {cause}")));
        }
        if lines.is_empty() {
            return verifier.finish().map_err(Breach);
        }
    }
}

fn open_header(line: &str, keys: &VerifierKeys) -> Result<Signed, String> {
    let header: Header =
        serde_json::from_str(line).map_err(|cause| format!("the header is damaged: {cause}"))?;
    if header.twokey_log != FORMAT {
        return Err(format!(
            "the export is in format {}, which this release of Twokey does not know",
            header.twokey_log
        ));
    }
    if !keys.include(&header.verifier_key) {
        return Err("the export names another verifier key than the one given".into());
    }
    keys.open_checkpoint(&header.checkpoint)
        .map_err(|flaw| format!("the export's checkpoint {flaw}"))
}

impl Verifier<'_> {
    fn is_checkpoint_due(&self) -> bool {
        self.tree.size().is_multiple_of(EVENTS_PER_CHECKPOINT) && self.confirmed < self.tree.size()
    }

    fn line(&mut self, line: &str, event: serde_json::Result<Inspected>) -> Result<(), String> {
        if line.trim_start().is_empty() {
            Ok(())
        } else if self.is_sealed {
            Err("the export goes on after its closing statement".into())
        } else if self.is_checkpoint_due() {
            self.checkpoint(line)
        } else if self.tree.size() == self.last.size {
            self.trailer(line)
        } else {
            self.event(event)
        }
    }

    fn event(&mut self, event: serde_json::Result<Inspected>) -> Result<(), String> {
        let expected = self.tree.size() + 1;
        let event =
            event.map_err(|cause| format!("event {expected} is missing or damaged: {cause}"))?;
        if event.seq != expected {
            return Err(format!(
                "event {expected} is missing or out of place: this is event {}",
                event.seq
            ));
        }
        if !event.matches_its_leaf {
            return Err(format!("event {expected} has been altered: it does not match its hash"));
        }
        if let Some(part) = event.altered_part {
            return Err(format!(
                "the content of event {expected} has been altered: its {part} does not match the event's digest"
            ));
        }
        self.tree.push_leaf(event.leaf);
        self.absent_parts += event.absent_parts;
        self.parts += event.parts;
        match event.kind.as_str() {
            "request.created" => self.requests_without_content += u64::from(event.absent_parts > 0),
            "request.erased" => self.erasures += 1,
            "database.restored" => self.restores += 1,
            _ => {}
        }
        if self.saved.is_some_and(|saved| saved.size == expected && saved.root != self.tree.root())
        {
            return Err(format!(
                "the first {expected} events are not those of the saved checkpoint: the history has been rewritten, \
                 or restored from an earlier backup"
            ));
        }
        Ok(())
    }

    fn checkpoint(&mut self, line: &str) -> Result<(), String> {
        let subject = format!("the checkpoint after event {}", self.tree.size());
        let line: CheckpointLine =
            serde_json::from_str(line).map_err(|_| format!("{subject} is missing or damaged"))?;
        let signed = self
            .keys
            .open_checkpoint(&line.checkpoint)
            .map_err(|flaw| format!("{subject} {flaw}"))?;
        self.confirm(signed)
    }

    fn trailer(&mut self, line: &str) -> Result<(), String> {
        let trailer: Trailer = serde_json::from_str(line)
            .map_err(|_| "the closing statement is missing or damaged")?;
        let signed = self
            .keys
            .open(&trailer.statement)
            .map_err(|flaw| format!("the closing statement {flaw}"))?;
        if signed != statement(self.last.size, self.parts).as_bytes() {
            return Err(
                "events or content have been left out: the closing statement counts otherwise"
                    .into(),
            );
        }
        self.is_sealed = true;
        Ok(())
    }

    fn confirm(&mut self, signed: Signed) -> Result<(), String> {
        let size = self.tree.size();
        if signed != (Signed { size, root: self.tree.root() }) {
            let first = (self.confirmed + 1).min(size);
            return Err(format!(
                "events {first} to {size} do not match their signed checkpoint: at least one has been altered"
            ));
        }
        self.confirmed = size;
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<String>, String> {
        let size = self.tree.size();
        if !self.is_sealed {
            return Err(format!(
                "the export is cut short: it ends after event {size} of {}, without its closing statement",
                self.last.size
            ));
        }
        self.confirm(self.last)?;
        let mut report = vec![format!("Verified {size} events against their signed checkpoint.")];
        report.push(match self.saved {
            None => NO_SAVED_CHECKPOINT.to_owned(),
            Some(saved) if saved.size > size => {
                return Err(format!(
                    "the log has been cut short, or the export is older than the saved checkpoint: \
                     that covers {} events, and the export has {size}",
                    saved.size
                ));
            }
            Some(saved) => {
                format!("The first {} events are those of the saved checkpoint.", saved.size)
            }
        });
        if self.absent_parts > 0 {
            report.push(format!(
                "Not checked: {} parts of content that are not in the export. Requests without their content: {}. Erasures in the log: {}.",
                self.absent_parts, self.requests_without_content, self.erasures
            ));
        }
        if self.restores > 0 {
            report.push(format!("Restores from a backup in the log: {}. What happened between a backup and its restore is not in it.", self.restores));
        }
        Ok(report)
    }
}
