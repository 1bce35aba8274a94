//! Checking an export, the archive's files or a receipt, with no server and no database.

mod export;
mod line;
mod receipt;

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, BufRead, Read},
};

use serde::Deserialize;
use twokey_core::SaltedPart;
use twokey_policy::Seq;

use self::export::{Log, Span};
use crate::model::{
    digest::sha256,
    signing::{Signed, VerifierKeys},
};

/// For a line of an export, and for a whole receipt.
const MOST_BYTES: u64 = 256 << 20;

/// Why a file does not verify. It may quote the file.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Breach(String);

/// How much of the log the files must hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// All of it, from its first event.
    Whole,
    /// They may start later.
    Part,
}

/// What is read of any event, also of a kind that this release does not know.
#[derive(Deserialize)]
struct Outline<'a> {
    seq: Seq,
    kind: &'a str,
    #[serde(borrow)]
    content: BTreeMap<&'a str, &'a str>,
}

/// Returns what it found, a line each. The lines may quote the file.
pub fn verify(
    mut file: impl BufRead,
    keys: &VerifierKeys,
    saved: Option<&str>,
    extent: Extent,
) -> Result<Vec<String>, Breach> {
    let saved = saved.map(|text| open_saved(text, keys)).transpose()?;
    let start = first_line(&mut file)?;
    if is_header(&start) {
        let span = Span::of(&start, keys)?;
        let mut log = Log::of([&span], saved, extent)?;
        log.check(span, file, keys)?;
        return log.report();
    }

    let mut whole = start.clone();
    // A receipt is one value. A file with a value on each line is no receipt, and is not read whole.
    if !start.trim_end().ends_with('}') {
        (&mut file)
            .take(MOST_BYTES)
            .read_to_string(&mut whole)
            .map_err(|cause| Breach(format!("it cannot be read: {cause}")))?;
    } else if file.lines().any(|line| !line.is_ok_and(|line| line.trim().is_empty())) {
        whole.clear();
    }
    if !whole.contains("\"twokey_receipt\"") {
        let message = "it is no receipt, and its first line is not the header that `twokey audit export` writes. \
                       A filtered download cannot be verified";
        return Err(Breach(message.into()));
    }
    receipt::verify(&whole, keys, saved)
}

/// Checks exports and the archive's files as one log. They can come in any order, and overlap.
pub fn verify_together<Name: Display, File: BufRead>(
    names: &[Name],
    open: impl Fn(&Name) -> io::Result<File>,
    keys: &VerifierKeys,
    saved: Option<&str>,
    extent: Extent,
) -> Result<Vec<String>, Breach> {
    let saved = saved.map(|text| open_saved(text, keys)).transpose()?;
    let named = |name: &Name, Breach(flaw)| Breach(format!("{name}: {flaw}"));
    let begin = |name| {
        let mut file = open(name).map_err(|cause| Breach(format!("it cannot be read: {cause}")))?;
        let header = first_line(&mut file)?;
        if !is_header(&header) {
            return Err(Breach("it is neither an export nor a file of the archive".into()));
        }
        Ok((Span::of(&header, keys)?, file))
    };

    // Each is opened twice, since an archive can have more files than may be open at once.
    let mut spans = Vec::new();
    for name in names {
        let (span, _) = begin(name).map_err(|breach| named(name, breach))?;
        spans.push((span, name));
    }
    spans.sort_by_key(|(span, _)| span.after());
    let mut log = Log::of(spans.iter().map(|(span, _)| span), saved, extent)?;
    for (span, name) in spans {
        let checked = begin(name).and_then(|(_, file)| log.check(span, file, keys));
        checked.map_err(|breach| named(name, breach))?;
    }
    log.report()
}

fn first_line(file: &mut impl BufRead) -> Result<String, Breach> {
    let mut line = String::new();
    file.take(MOST_BYTES)
        .read_line(&mut line)
        .map_err(|cause| Breach(format!("line 1 cannot be read: {cause}")))?;
    Ok(line.trim_start_matches('\u{feff}').to_owned())
}

fn is_header(line: &str) -> bool {
    line.starts_with("{\"twokey_log\"")
}

/// A note as an editor or a shell saves it, or the whole answer of `audit/checkpoint`.
fn open_saved(text: &str, keys: &VerifierKeys) -> Result<Signed, Breach> {
    let text = text.trim_start_matches('\u{feff}');
    let answer = serde_json::from_str::<serde_json::Value>(text).ok();
    let note =
        answer.as_ref().and_then(|answer| answer.get("checkpoint")?.as_str()).unwrap_or(text);
    let note = format!("{}\n", note.replace("\r\n", "\n").trim());
    keys.open_checkpoint(&note).map_err(|flaw| Breach(format!("the saved checkpoint {flaw}")))
}

impl Outline<'_> {
    /// The first part that is not what the event says of it.
    fn altered<'a>(&self, parts: &'a BTreeMap<String, SaltedPart>) -> Option<&'a str> {
        for (name, part) in parts {
            let Some(logged) = self.content.get(name.as_str()) else { return Some(name.as_str()) };
            if digest_of(part).as_deref() != Some(*logged) {
                return Some(name.as_str());
            }
        }
        None
    }
}

/// A salt has one length, or the start of a body could be passed off as the end of its salt.
pub(crate) fn digest_of(part: &SaltedPart) -> Option<String> {
    let salt: [u8; 16] = hex::decode(&part.salt).ok()?.try_into().ok()?;
    Some(sha256(&[&salt, part.body.as_bytes()]))
}

const NO_SAVED_CHECKPOINT: &str = "Not checked: whether the log was cut short, or rewritten and signed again, by someone who \
                                   holds the signing key. That needs a checkpoint saved earlier (--checkpoint).";
