use std::io::BufRead;

use super::{
    Breach, NO_SAVED_CHECKPOINT,
    line::{Inspected, inspect_all, read_chunk},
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

struct Walk<'a> {
    keys: &'a VerifierKeys,
    last: Signed,
    saved: Option<Signed>,
    tree: Peaks,
    /// How many events a checkpoint in the file has borne out.
    sound: u64,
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
    let mut walk = Walk {
        keys,
        last,
        saved,
        tree: Peaks::default(),
        sound: 0,
        requests_without_content: 0,
        erasures: 0,
        absent_parts: 0,
        restores: 0,
        parts: 0,
        is_sealed: false,
    };
    let mut numbers = 2u64..;
    let mut at_next_line = |found: Result<(), String>| {
        let number = numbers.next().unwrap_or_default();
        found.map_err(|flaw| Breach(format!("line {number}: {flaw}")))
    };
    loop {
        let (lines, failure) = read_chunk(&mut file);
        for (line, event) in lines.iter().zip(inspect_all(&lines)) {
            at_next_line(walk.line(line, event))?;
        }
        match failure {
            Some(cause) => at_next_line(Err(format!("it cannot be read: {cause}")))?,
            None if lines.is_empty() => return walk.finish().map_err(Breach),
            None => {}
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

impl Walk<'_> {
    fn is_checkpoint_due(&self) -> bool {
        self.tree.size().is_multiple_of(EVENTS_PER_CHECKPOINT) && self.sound < self.tree.size()
    }

    fn line(&mut self, line: &str, event: serde_json::Result<Inspected>) -> Result<(), String> {
        match line.trim_start() {
            "" => Ok(()),
            _ if self.is_sealed => Err("the export goes on after its closing statement".into()),
            _ if self.is_checkpoint_due() => self.checkpoint(line),
            _ if self.tree.size() == self.last.size => self.trailer(line),
            _ => self.event(event),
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
        let place = format!("the checkpoint after event {}", self.tree.size());
        let line: CheckpointLine =
            serde_json::from_str(line).map_err(|_| format!("{place} is missing or damaged"))?;
        self.bear_out(
            self.keys
                .open_checkpoint(&line.checkpoint)
                .map_err(|flaw| format!("{place} {flaw}"))?,
        )
    }

    fn trailer(&mut self, line: &str) -> Result<(), String> {
        let trailer: Trailer = serde_json::from_str(line)
            .map_err(|_| "the closing statement is missing or damaged")?;
        let signed = self
            .keys
            .open(&trailer.statement)
            .map_err(|flaw| format!("the closing statement {flaw}"))?;
        self.is_sealed = signed == statement(self.last.size, self.parts).as_bytes();
        self.is_sealed.then_some(()).ok_or(
            "events or content have been left out: the closing statement counts otherwise".into(),
        )
    }

    fn bear_out(&mut self, signed: Signed) -> Result<(), String> {
        let size = self.tree.size();
        if signed != (Signed { size, root: self.tree.root() }) {
            let first = (self.sound + 1).min(size);
            return Err(format!(
                "events {first} to {size} do not match their signed checkpoint: at least one has been altered"
            ));
        }
        self.sound = size;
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
        self.bear_out(self.last)?;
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
