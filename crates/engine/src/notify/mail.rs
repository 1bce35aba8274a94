//! Email, over SMTP.

use std::error::Error;

use lettre::{
    AsyncSmtpTransport, AsyncTransport, Tokio1Executor,
    message::{
        Attachment, Body, MultiPart, SinglePart,
        header::{ContentTransferEncoding, ContentType},
    },
    transport::smtp::{
        authentication::Credentials,
        client::{Tls, TlsParameters},
        extension::ClientId,
    },
};
use twokey_core::{MailSecurity, MailServer, shorten};
use url::Url;

use super::{Failure, address::resolve, message::Message};

pub async fn send(server: &MailServer, message: &Message, public_url: &Url) -> Result<(), Failure> {
    let our_name = public_url.domain().unwrap_or("localhost");
    let mail = write(server, message, our_name)
        .map_err(|cause| format!("The mail could not be written: {cause}."))?;
    let secured = || {
        TlsParameters::new(server.host.trim_matches(['[', ']']).to_owned())
            .map_err(|cause| format!("TLS could not be set up: {cause}."))
    };
    let (tls, usual_port) = match server.security.unwrap_or_default() {
        MailSecurity::StartTls => (Tls::Required(secured()?), 587),
        MailSecurity::Tls => (Tls::Wrapper(secured()?), 465),
        MailSecurity::None => (Tls::None, 25),
    };
    let port = server.port.map_or(usual_port, |port| port.get() as u16);
    let mut causes = Vec::new();
    for address in resolve(&server.host, port).await? {
        let mut transport =
            AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(address.ip().to_string())
                .port(port)
                .tls(tls.clone())
                .timeout(Some(super::courier::LONGEST_TRY / 3))
                .hello_name(ClientId::Domain(our_name.to_owned()));
        if let Some((name, password)) = server.username.as_ref().zip(server.password.as_ref()) {
            transport =
                transport.credentials(Credentials::new(name.to_string(), password.0.clone()));
        }
        match transport.build().send(mail.clone()).await {
            Ok(_) => return Ok(()),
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
