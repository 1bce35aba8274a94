//! Checking the files of a log: each by itself, and that they are one history without a gap.

use std::{collections::BTreeMap, io::BufRead};

use tlog_tiles::Hash;

use super::{
    Breach, Extent, NO_SAVED_CHECKPOINT,
    line::{Chunk, Inspected, inspect_all, read_chunk},
};
use crate::{
    audit::log::export::{
        CheckpointLine, EVENTS_PER_CHECKPOINT, FORMAT, Header, LATER_FORMAT, Start, Trailer,
        statement,
    },
    model::{
        signing::{Signed, VerifierKeys},
        tree::{Peaks, to_bytes},
    },
};

/// What a file's header says that it holds.
pub struct Span {
    start: Peaks,
    last: Signed,
}

impl Span {
    pub fn of(header: &str, keys: &VerifierKeys) -> Result<Self, Breach> {
        Self::read(header, keys).map_err(|flaw| Breach(format!("line 1: {flaw}")))
    }

    fn read(line: &str, keys: &VerifierKeys) -> Result<Self, String> {
        let header: Header = serde_json::from_str(line)
            .map_err(|cause| format!("the header is damaged: {cause}"))?;
        let start = match (header.twokey_log, header.after) {
            (FORMAT, None) => Some(Peaks::default()),
            (LATER_FORMAT, Some(start)) => peaks_of(&start),
            (FORMAT | LATER_FORMAT, _) => None,
            (format, _) => {
                return Err(format!(
                    "the export is in format {format}, which this release of Twokey does not know"
                ));
            }
        };
        if !keys.include(&header.verifier_key) {
            return Err("the export names another verifier key than the one given".into());
        }
        let last = keys
            .open_checkpoint(&header.checkpoint)
            .map_err(|flaw| format!("the export's checkpoint {flaw}"))?;
        match start {
            Some(start) if start.size() <= last.size => Ok(Self { start, last }),
            _ => Err("the header is damaged: it does not say where the file starts".into()),
        }
    }

    pub fn after(&self) -> u64 {
        self.start.size()
    }
}

fn peaks_of(start: &Start) -> Option<Peaks> {
    let hashes: Result<Vec<_>, _> = start.peaks.iter().map(|hash| Hash::parse_hash(hash)).collect();
    Peaks::read(start.size, &to_bytes(&hashes.ok()?)).ok().filter(|peaks| peaks.size() > 0)
}

/// The files together.
pub struct Log {
    saved: Option<Signed>,
    /// The roots at which the files start and end. Each file must agree with all that it passes.
    joints: BTreeMap<u64, Hash>,
    after: u64,
    /// The last event that has been checked.
    checked: u64,
    requests_without_content: u64,
    erasures: u64,
    absent_parts: usize,
    restores: u64,
}

impl Log {
    /// `spans` are in the order of their first events.
    pub fn of<'a>(
        spans: impl IntoIterator<Item = &'a Span>,
        saved: Option<Signed>,
        extent: Extent,
    ) -> Result<Self, Breach> {
        let mut spans = spans.into_iter().peekable();
        let first = spans.peek().ok_or_else(|| Breach("there is no file to check".into()))?;
        let after = if extent == Extent::Part { first.after() } else { 0 };
        let mut joints = BTreeMap::new();
        let mut covered = after;
        for span in spans {
            if span.after() > covered {
                return Err(Breach(format!(
                    "events {0} to {1} are missing. If they have been archived, name the archive's folder too, \
                     which must have a file that starts with twokey-{0:012}",
                    covered + 1,
                    span.after()
                )));
            }
            covered = covered.max(span.last.size);
            for Signed { size, root } in
                [Signed { size: span.after(), root: span.start.root() }, span.last]
            {
                if *joints.entry(size).or_insert(root) != root {
                    return Err(Breach(format!(
                        "the files are of different histories by event {size}"
                    )));
                }
            }
        }
        if let Some(saved) = saved.filter(|saved| saved.size < after) {
            return Err(Breach(format!(
                "the saved checkpoint ends at event {}, before the first of these files. Name the archive's folder too",
                saved.size
            )));
        }
        Ok(Self {
            saved,
            joints,
            after,
            checked: after,
            requests_without_content: 0,
            erasures: 0,
            absent_parts: 0,
            restores: 0,
        })
    }

    /// `file` is past its header.
    pub fn check(
        &mut self,
        span: Span,
        mut file: impl BufRead,
        keys: &VerifierKeys,
    ) -> Result<(), Breach> {
        let at_line = |number: u64, flaw: String| Breach(format!("line {number}: {flaw}"));
        self.compare_saved(&span.start).map_err(|flaw| at_line(1, flaw))?;
        let mut verifier = Verifier {
            keys,
            after: span.after(),
            confirmed: span.after(),
            last: span.last,
            tree: span.start,
            parts: 0,
            is_sealed: false,
            log: self,
        };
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

    fn compare_saved(&self, tree: &Peaks) -> Result<(), String> {
        let size = tree.size();
        if self.saved.is_some_and(|saved| saved.size == size && saved.root != tree.root()) {
            return Err(format!(
                "the first {size} events are not those of the saved checkpoint: the history has been rewritten, \
                 or restored from an earlier backup"
            ));
        }
        Ok(())
    }

    /// Each event counts once, however many files have it.
    fn count(&mut self, event: &Inspected) {
        if event.seq <= self.checked {
            return;
        }
        self.checked = event.seq;
        self.absent_parts += event.absent_parts;
        match event.kind.as_str() {
            "request.created" => self.requests_without_content += u64::from(event.absent_parts > 0),
            "request.erased" => self.erasures += 1,
            "database.restored" => self.restores += 1,
            _ => {}
        }
    }

    pub fn report(self) -> Result<Vec<String>, Breach> {
        let size = self.checked;
        let mut report = match self.after {
            0 => vec![format!("Verified {size} events against their signed checkpoint.")],
            after => vec![
                format!("Verified events {} to {size} against their signed checkpoint.", after + 1),
                format!("Not checked: the first {after} events, which are not in these files."),
            ],
        };
        report.push(match self.saved {
            None => NO_SAVED_CHECKPOINT.to_owned(),
            Some(saved) if saved.size > size => {
                return Err(Breach(format!(
                    "the log has been cut short, or the export is older than the saved checkpoint: \
                     that covers {} events, and the export has {size}",
                    saved.size
                )));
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
            report.push(format!(
                "Restores from a backup in the log: {}. What happened between a backup and its restore is not in it.",
                self.restores
            ));
        }
        Ok(report)
    }
}

/// One file, as far as it has been read.
struct Verifier<'a> {
    keys: &'a VerifierKeys,
    log: &'a mut Log,
    after: u64,
    last: Signed,
    tree: Peaks,
    /// How many events a checkpoint in the file has confirmed.
    confirmed: u64,
    parts: usize,
    is_sealed: bool,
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
        if let Some(part) = &event.altered_part {
            return Err(format!(
                "the content of event {expected} has been altered: its {part} does not match the event's digest"
            ));
        }
        self.tree.push_leaf(event.leaf);
        self.parts += event.parts;
        self.log.count(&event);
        // Its own end is confirmed by its own checkpoint, which can say more of what is wrong.
        let joint = self.log.joints.get(&expected).filter(|_| expected != self.last.size);
        if joint.is_some_and(|root| *root != self.tree.root()) {
            return Err(format!("the files are of different histories by event {expected}"));
        }
        self.log.compare_saved(&self.tree)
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
        if signed != statement(self.after, self.last.size, self.parts).as_bytes() {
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

    fn finish(mut self) -> Result<(), String> {
        let size = self.tree.size();
        if !self.is_sealed {
            return Err(format!(
                "the export is cut short: it ends after event {size} of {}, without its closing statement",
                self.last.size
            ));
        }
        self.confirm(self.last)
    }
}
