//! C2SP signed notes, with Ed25519.

use ed25519_dalek::Signer as _;
use sha2::{Digest, Sha256};
use signed_note::{Note, Signer, StandardVerifier, Verifier, VerifierList};
use tlog_tiles::Hash;
use twokey_core::Checkpoint;

use super::{digest, error::StoreError};

const ED25519: u8 = 1;

#[derive(Clone)]
pub struct SigningKey {
    /// Also the log's origin.
    name: String,
    key: ed25519_dalek::SigningKey,
}

impl SigningKey {
    /// From any secret of at least 32 bytes, so that one is as easy to make and keep as a password.
    pub fn new(secret: &str) -> Option<Self> {
        (secret.len() >= 32).then(|| Self::derive(secret))
    }

    pub(crate) fn random() -> Self {
        Self::derive(&digest::random_secret("").0)
    }

    fn derive(secret: &str) -> Self {
        let seed =
            Sha256::new().chain_update("twokey signing key\n").chain_update(secret).finalize();
        let key = ed25519_dalek::SigningKey::from_bytes(&seed.into());
        let fingerprint: String =
            digest::sha256(&[key.verifying_key().as_bytes()]).chars().take(16).collect();
        Self { name: format!("twokey/{fingerprint}"), key }
    }

    pub fn verifier_key(&self) -> String {
        signed_note::new_ed25519_verifier_key(&self.name, &self.key.verifying_key())
    }

    pub(crate) fn checkpoint(&self, size: u64, root: Hash) -> Result<Checkpoint, StoreError> {
        let text = tlog_tiles::Checkpoint::new(&self.name, size, root, "")
            .map_err(|_| StoreError::Corrupt("checkpoint"))?;
        Ok(Checkpoint {
            checkpoint: self.note(&text.to_bytes())?,
            verifier_key: self.verifier_key(),
            size,
        })
    }

    pub(crate) fn note(&self, text: &[u8]) -> Result<String, StoreError> {
        let corrupt = || StoreError::Corrupt("checkpoint");
        let mut note = Note::new(text, &[]).map_err(|_| corrupt())?;
        note.add_sigs(&[self]).map_err(|_| corrupt())?;
        String::from_utf8(note.to_bytes()).map_err(|_| corrupt())
    }
}

impl Signer for SigningKey {
    fn name(&self) -> &str {
        &self.name
    }

    fn key_id(&self) -> u32 {
        signed_note::key_id(
            &self.name,
            &[&[ED25519], &self.key.verifying_key().as_bytes()[..]].concat(),
        )
    }

    fn sign(&self, text: &[u8]) -> Result<Vec<u8>, signature::Error> {
        Ok(self.key.try_sign(text)?.to_vec())
    }
}

/// The keys that an auditor trusts: more than one, if the signing key has been changed.
pub struct VerifierKeys {
    texts: Vec<String>,
    list: VerifierList,
}

/// What a checkpoint with a good signature says.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Signed {
    pub size: u64,
    pub root: Hash,
}

impl VerifierKeys {
    pub fn new(keys: &[String]) -> Result<Self, String> {
        let mut texts: Vec<_> = keys.iter().map(|key| key.trim().to_owned()).collect();
        texts.sort();
        texts.dedup();
        let read = |text: &String| match StandardVerifier::new(text) {
            Ok(verifier) => Ok(Box::new(verifier) as Box<dyn Verifier>),
            Err(cause) => {
                Err(format!("{cause}: it looks like twokey/NAME+ID+KEY, and is on the Audit page"))
            }
        };
        Ok(Self {
            list: VerifierList::new(texts.iter().map(read).collect::<Result<_, _>>()?),
            texts,
        })
    }

    pub(crate) fn include(&self, key: &str) -> bool {
        self.texts.iter().any(|text| text == key)
    }

    /// A note's text, if one of the keys signed it. Otherwise what is wrong with the note.
    pub(crate) fn open(&self, note: &str) -> Result<Vec<u8>, &'static str> {
        let note = Note::from_bytes(note.as_bytes()).map_err(|_| "is not a signed note")?;
        note.verify(&self.list).map_err(|_| "has no valid signature by the key given")?;
        Ok(note.text().to_vec())
    }

    pub(crate) fn open_checkpoint(&self, note: &str) -> Result<Signed, &'static str> {
        let checkpoint = tlog_tiles::Checkpoint::from_bytes(&self.open(note)?)
            .map_err(|_| "is not a checkpoint")?;
        Ok(Signed { size: checkpoint.size(), root: *checkpoint.hash() })
    }
}
