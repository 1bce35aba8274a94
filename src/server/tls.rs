//! TLS from certificate files, which are read again when they are renewed.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

pub const HTTP_2: &[u8] = b"h2";

pub struct Tls {
    files: Files,
    modified: [Option<SystemTime>; 2],
    acceptor: TlsAcceptor,
}

struct Files {
    chain: PathBuf,
    key: PathBuf,
}

impl Tls {
    pub fn load(chain: PathBuf, key: PathBuf) -> Result<Self> {
        let files = Files { chain, key };
        Ok(Self { modified: modified(&files), acceptor: read(&files)?, files })
    }

    /// While a renewal has written only one of the two files, the last good pair stays in use.
    pub fn acceptor(&mut self) -> TlsAcceptor {
        let modified = modified(&self.files);
        if modified != self.modified {
            self.modified = modified;
            match read(&self.files) {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(cause) => {
                    tracing::warn!(cause = format!("{cause:#}"), "keeping the certificate in use")
                }
            }
        }
        self.acceptor.clone()
    }
}

fn modified(files: &Files) -> [Option<SystemTime>; 2] {
    [&files.chain, &files.key].map(|file| fs::metadata(file).ok()?.modified().ok())
}

fn read(Files { chain: chain_file, key: key_file }: &Files) -> Result<TlsAcceptor> {
    let chain: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(pem(chain_file)?.as_bytes()).collect();
    let chain = chain.with_context(|| format!("{} is not PEM", chain_file.display()))?;
    ensure!(!chain.is_empty(), "{} holds no PEM certificate", chain_file.display());
    let key = PrivateKeyDer::from_pem_slice(pem(key_file)?.as_bytes())
        .with_context(|| format!("{} holds no unencrypted PEM key", key_file.display()))?;
    #[allow(deprecated, reason = "sqlx brings ring already, and a second provider is a long build")]
    let provider = Arc::new(ring::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .with_context(|| {
            format!("{} is no usable key for {}", key_file.display(), chain_file.display())
        })?;
    config.alpn_protocols = vec![HTTP_2.into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

fn pem(file: &Path) -> Result<String> {
    let text = fs::read_to_string(file)
        .with_context(|| format!("cannot read {} as PEM text", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
