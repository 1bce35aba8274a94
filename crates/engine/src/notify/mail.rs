//! Email, over SMTP.

use std::{error::Error, net::SocketAddr, time::Duration};

use lettre::{
    message::{
        Attachment, Body, MultiPart, SinglePart,
        header::{ContentTransferEncoding, ContentType},
    },
    transport::smtp::{
        self,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{AsyncSmtpConnection, TlsParameters},
        commands::{Data, Mail, Rcpt},
        extension::{ClientId, Extension, MailBodyParameter, MailParameter},
    },
};
use twokey_core::{MailSecurity, MailServer, shorten};
use url::Url;

use super::{Failure, address::resolve, message::Message};

const LONGEST_CONNECT: Duration = Duration::from_secs(5);

/// With `may_retry`, nobody gets it yet if the server defers one recipient.
pub async fn send(
    server: &MailServer,
    message: &Message,
    public_url: &Url,
    may_retry: bool,
) -> Result<(), Failure> {
    let our_name = public_url.domain().unwrap_or("localhost");
    let mail = write(server, message, our_name)
        .map_err(|cause| format!("The mail could not be written: {cause}."))?;
    let default_port = match server.security.unwrap_or_default() {
        MailSecurity::StartTls => 587,
        MailSecurity::Tls => 465,
        MailSecurity::None => 25,
    };
    let port = server.port.map_or(default_port, |port| port.get() as u16);
    let mut causes = Vec::new();
    for address in resolve(&server.host, port).await? {
        let sending = async {
            submit(&mut connect(server, address, our_name).await?, &mail, may_retry).await
        };
        match sending.await {
            Ok(refused) if refused.is_empty() => return Ok(()),
            Ok(refused) => {
                let cause = format!(
                    "The others have it, but the mail server refused {}.",
                    shorten(&refused.join("; "), 600)
                );
                return Err(Failure { is_partial: true, ..cause.into() });
            }
            // The server itself has answered, so its other addresses would too.
            Err(refusal) if refusal.status().is_some() => {
                let cause =
                    format!("The mail server refused: {}.", shorten(&refusal.to_string(), 300));
                let is_about_message = matches!(refusal.status().map(u16::from), Some(552 | 554));
                return Err(Failure { is_about_message, ..cause.into() });
            }
            Err(cause) => causes.push(shorten(&cause.to_string(), 300)),
        }
    }
    causes.dedup();
    Err(format!("The mail could not be sent: {}.", causes.join("; ")).into())
}

async fn connect(
    server: &MailServer,
    address: SocketAddr,
    our_name: &str,
) -> Result<AsyncSmtpConnection, smtp::Error> {
    let security = server.security.unwrap_or_default();
    let hello = ClientId::Domain(our_name.to_owned());
    let secured = || TlsParameters::new(server.host.trim_matches(['[', ']']).to_owned());
    let wrapper = if security == MailSecurity::Tls { Some(secured()?) } else { None };
    let mut connection =
        AsyncSmtpConnection::connect_tokio1(address, Some(LONGEST_CONNECT), &hello, wrapper, None)
            .await?;
    if security == MailSecurity::StartTls {
        connection.starttls(secured()?, &hello).await?;
    }
    if let Some(name) = &server.username
        && let Some(password) = &server.password
    {
        connection
            .auth(DEFAULT_MECHANISMS, &Credentials::new(name.to_string(), password.0.clone()))
            .await?;
    }
    Ok(connection)
}

/// The library's own `send` gives up at the first recipient that is refused. Returns those that were.
async fn submit(
    connection: &mut AsyncSmtpConnection,
    mail: &lettre::Message,
    may_retry: bool,
) -> Result<Vec<String>, smtp::Error> {
    let envelope = mail.envelope();
    let text = mail.formatted();
    let has_unicode_address =
        envelope.to().iter().chain(envelope.from()).any(|address| !address.to_string().is_ascii());
    let mut options = Vec::new();
    if has_unicode_address && connection.server_info().supports_feature(Extension::SmtpUtfEight) {
        options.push(MailParameter::SmtpUtfEight);
    }
    if !text.is_ascii() && connection.server_info().supports_feature(Extension::EightBitMime) {
        options.push(MailParameter::Body(MailBodyParameter::EightBitMime));
    }
    connection.command(Mail::new(envelope.from().cloned(), options)).await?;
    let mut refused = Vec::new();
    for (number, recipient) in (1..).zip(envelope.to()) {
        match connection.command(Rcpt::new(recipient.clone(), Vec::new())).await {
            Ok(_) => {}
            Err(refusal)
                if (refusal.is_permanent() || refusal.is_transient() && !may_retry)
                    && refused.len() + 1 < envelope.to().len() =>
            {
                refused.push(format!("recipient {number}: {refusal}"));
            }
            Err(failure) => return Err(failure),
        }
    }
    connection.command(Data).await?;
    connection.message(&text).await?;
    // The server has accepted the mail, even if QUIT fails.
    let _ = tokio::time::timeout(Duration::from_secs(1), connection.quit()).await;
    Ok(refused)
}

fn write(
    server: &MailServer,
    message: &Message,
    our_name: &str,
) -> Result<lettre::Message, Box<dyn Error + Send + Sync>> {
    let mut mail = lettre::Message::builder()
        .from(server.from.parse()?)
        .subject(format!("[Twokey] {}", message.title))
        .message_id(Some(format!("<{}@{our_name}>", message.id)));
    for to in server.to.iter() {
        mail = mail.to(to.parse()?);
    }
    let Some(signed) = &message.checkpoint else {
        return Ok(mail.singlepart(SinglePart::plain(message.text()))?);
    };
    let text = format!(
        "Keep this mail. With the attached checkpoint, `twokey audit verify --checkpoint` shows whether the log up to here is later changed or cut short.\n\n{}\nVerifier key: {}\n",
        signed.checkpoint, signed.verifier_key
    );
    // As bytes, since mail would turn a text's line ends into others, and break its signature.
    let bytes = Body::new_with_encoding(
        signed.checkpoint.clone().into_bytes(),
        ContentTransferEncoding::Base64,
    )
    .map_err(|_| "the checkpoint cannot be attached")?;
    let file = Attachment::new(format!("twokey-checkpoint-{}.txt", signed.size))
        .body(bytes, ContentType::parse("application/octet-stream")?);
    Ok(mail.multipart(MultiPart::mixed().singlepart(SinglePart::plain(text)).singlepart(file))?)
}
