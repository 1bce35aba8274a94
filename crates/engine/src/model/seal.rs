//! Authenticated encryption, for secrets in the database and for state that a browser carries.

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, aead::Aead};
use hmac::{Hmac, Mac};
use serde::{Serialize, de::DeserializeOwned};
use sha2::Sha256;

use super::{error::StoreError, settings::Settings};

/// A kind of thing that is sealed. Each has a key of its own, so that none can pass for another.
pub trait Sealed: Serialize + DeserializeOwned {
    const LABEL: &str;

    fn seal(&self, settings: &Settings) -> Result<String, StoreError> {
        let nonce: [u8; 24] = rand::random();
        let corrupt = || StoreError::Corrupt(Self::LABEL);
        let cipher = cipher(settings, Self::LABEL).ok_or_else(corrupt)?;
        let plain = serde_json::to_vec(self).map_err(|_| corrupt())?;
        let encrypted = cipher.encrypt(&nonce.into(), plain.as_slice()).map_err(|_| corrupt())?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([&nonce[..], &encrypted[..]].concat()))
    }

    /// `None` if it was altered, or sealed under another credential secret.
    fn unseal(sealed: &str, settings: &Settings) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, rest) = bytes.split_first_chunk::<24>()?;
        let plain = cipher(settings, Self::LABEL)?.decrypt(nonce.into(), rest).ok()?;
        serde_json::from_slice(&plain).ok()
    }
}

fn cipher(settings: &Settings, label: &str) -> Option<XChaCha20Poly1305> {
    let derived = Hmac::<Sha256>::new_from_slice(settings.credential_secret.bytes()).ok()?;
    XChaCha20Poly1305::new_from_slice(
        &derived.chain_update("twokey seal: ").chain_update(label).finalize().into_bytes(),
    )
    .ok()
}
