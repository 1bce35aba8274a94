//! OpenID Connect's code flow, with PKCE, state and nonce. They travel sealed in a cookie.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    time::{Duration, Instant},
};

use chrono::TimeDelta;
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
    core::{
        CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
        CoreProviderMetadata,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;
use twokey_core::{ErrorCode, Problem, Time};

use super::claims;
use crate::{
    Caller, Engine, Error,
    model::{
        digest,
        error::{Answer, forbidden},
        seal::Sealed,
        settings::oidc::OidcSettings,
        sign_in::SignIn,
    },
};

pub const CALLBACK_PATH: &str = "/auth/oidc/callback";
const TIME_TO_SIGN_IN: TimeDelta = TimeDelta::minutes(10);
const METADATA_LASTS: Duration = Duration::from_secs(300);
const LARGEST_ANSWER: usize = 1 << 20;

/// A cache of the provider's discovery document.
#[derive(Default)]
pub struct ProviderCache(Mutex<Option<CachedMetadata>>);

struct CachedMetadata {
    fetched_at: Instant,
    metadata: CoreProviderMetadata,
}

#[derive(Clone, Serialize, Deserialize)]
struct Flow {
    state: String,
    nonce: String,
    verifier: String,
    next: String,
    /// The sign-in whose account is to use single sign-on from now on.
    connects: Option<SignIn>,
    expires_at: Time,
}

impl Sealed for Flow {
    const LABEL: &str = "single sign-on";
}

#[derive(Debug, Serialize, Deserialize)]
struct AnyClaims(Map<String, Value>);

impl openidconnect::AdditionalClaims for AnyClaims {}

type IdToken = openidconnect::IdToken<
    AnyClaims,
    CoreGenderClaim,
    openidconnect::core::CoreJweContentEncryptionAlgorithm,
    openidconnect::core::CoreJwsSigningAlgorithm,
>;
type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// The cause goes to the log only: it can quote tokens' claims and the provider's addresses.
fn failed<E: std::error::Error>(step: &'static str) -> impl Fn(E) -> Problem {
    move |cause| {
        let causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| {
            (*cause).source()
        });
        tracing::warn!(
            step,
            cause = Vec::from_iter(causes.map(ToString::to_string)).join(": "),
            "single sign-on failed"
        );
        ErrorCode::Unavailable
            .because(format!("Single sign-on failed while {step}. The server's log has the cause."))
    }
}

async fn fetch(request: HttpRequest) -> std::io::Result<HttpResponse> {
    let failure = |failure| std::io::Error::other(twokey_outbound::cause_of(failure));
    let request = reqwest::Request::try_from(request).map_err(failure)?;
    let http = twokey_outbound::http_for(request.url())
        .timeout(Duration::from_secs(10))
        .build()
        .map_err(failure)?;
    let answer = http.execute(request).await.map_err(failure)?;
    let mut response = HttpResponse::default();
    *response.status_mut() = answer.status();
    *response.headers_mut() = answer.headers().clone();
    *response.body_mut() = twokey_outbound::body_of(answer, LARGEST_ANSWER)
        .await
        .map_err(failure)?
        .ok_or(std::io::ErrorKind::FileTooLarge)?;
    Ok(response)
}

impl Engine {
    fn oidc(&self) -> Result<&OidcSettings, Problem> {
        self.settings()
            .oidc
            .as_ref()
            .ok_or_else(|| ErrorCode::NotFound.because("Single sign-on is not set up here."))
    }

    async fn oidc_client(&self, max_age: Duration) -> Result<Client, Problem> {
        let settings = self.oidc()?;
        let mut cache = self.0.provider.0.lock().await;
        let metadata = match cache.as_ref() {
            Some(cached) if cached.fetched_at.elapsed() < max_age => cached.metadata.clone(),
            _ => {
                let issuer = IssuerUrl::new(settings.issuer.clone())
                    .map_err(failed("reading the issuer's URL"))?;
                let found = CoreProviderMetadata::discover_async(issuer, &fetch)
                    .await
                    .map_err(failed("asking the provider for its settings"))?;
                *cache =
                    Some(CachedMetadata { fetched_at: Instant::now(), metadata: found.clone() });
                found
            }
        };
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let secret = settings.client_secret.clone().map(|secret| ClientSecret::new(secret.0));
        let redirect_url = RedirectUrl::new(self.settings().origin() + CALLBACK_PATH)
            .map_err(failed("reading the public URL"))?;
        let client_id = ClientId::new(settings.client_id.clone());
        let auth_type = if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody };
        let client = CoreClient::from_provider_metadata(metadata, client_id, secret);
        Ok(client.set_redirect_uri(redirect_url).set_auth_type(auth_type))
    }

    /// Returns where to send the browser, and what it must bring back. With `connecting`, that
    /// person's account is to use single sign-on from now on.
    pub async fn begin_oidc(
        &self,
        next: &str,
        connecting: Option<Caller>,
        from: IpAddr,
    ) -> Result<(String, String), Error> {
        self.rate_limit_anonymous(from)?;
        let governance = self.governance().await?;
        let connects = match connecting {
            Some(caller) => {
                Some(caller.person(&governance)?.recently_signed_in(self.now())?.clone())
            }
            None => None,
        };
        let client = self.oidc_client(METADATA_LASTS).await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = self.oidc()?.scopes.clone().unwrap_or(vec!["profile".into(), "email".into()]);
        let (url, state, nonce) = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(scopes.into_iter().filter(|scope| scope != "openid").map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        let flow = Flow {
            state: state.into_secret(),
            nonce: nonce.secret().clone(),
            verifier: verifier.into_secret(),
            next: next.to_owned(),
            connects,
            expires_at: self.now() + TIME_TO_SIGN_IN,
        };
        Ok((url.into(), flow.seal(self.settings())?))
    }

    /// `query` is the callback's. Returns the sign-in, and the page to go on to.
    pub async fn finish_oidc(
        &self,
        sealed_flow: &str,
        query: BTreeMap<String, String>,
        from: IpAddr,
    ) -> Result<(SignIn, String), Error> {
        self.rate_limit_anonymous(from)?;
        let state = query.get("state").map(|state| digest::of_secret(state));
        let flow = Flow::unseal(sealed_flow, self.settings()).filter(|flow| {
            self.now() < flow.expires_at && state == Some(digest::of_secret(&flow.state))
        });
        let flow = flow.ok_or_else(|| forbidden("This sign-in did not start in this browser at this address, or took too long. Try again."))?;
        let Some(code) = query.get("code") else {
            tracing::info!(
                error = query.get("error"),
                said = query.get("error_description"),
                "the provider refused a sign-in"
            );
            return Err(forbidden("The provider did not sign you in.").into());
        };
        // Fresh, since the provider may have changed its keys.
        let client = self.oidc_client(Duration::from_secs(5)).await?;
        let exchange = client
            .exchange_code(AuthorizationCode::new(code.clone()))
            .map_err(failed("asking the provider for its settings"))?;
        let tokens = exchange
            .set_pkce_verifier(PkceCodeVerifier::new(flow.verifier))
            .request_async(&fetch)
            .await
            .map_err(failed("redeeming the code"))?;
        let token: IdToken = tokens
            .id_token()
            .map(ToString::to_string)
            .unwrap_or_default()
            .parse()
            .map_err(failed("reading the ID token"))?;
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let verified = token
            .claims(&verifier, &Nonce::new(flow.nonce))
            .map_err(failed("verifying the ID token"))?;
        // A token with several audiences must name this client as its authorized party.
        if verified.audiences().len() > 1 && verified.authorized_party() != Some(client.client_id())
        {
            let cause =
                std::io::Error::other("it has several audiences, and its azp is not this client");
            return Err(failed("verifying the ID token")(cause).into());
        }

        // Some providers give every claim but the subject only at the user info endpoint.
        let mut all_claims = Map::new();
        if let Ok(request) =
            client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()))
        {
            let info: UserInfoClaims<AnyClaims, CoreGenderClaim> =
                request.request_async(&fetch).await.map_err(failed("asking who you are"))?;
            all_claims.extend(json!(info).as_object().cloned().unwrap_or_default());
        }
        all_claims.extend(json!(verified).as_object().cloned().unwrap_or_default());
        let identity = crate::model::sign_in::ProviderIdentity {
            issuer: verified.issuer().to_string(),
            subject: verified.subject().to_string(),
        };
        let settings = self.oidc()?.clone();
        let spent = digest::of_secret(&flow.state);
        let admitted = self
            .write(move |tx| {
                Box::pin(async move {
                    if !tx.spend_challenge(&spent, flow.expires_at).await? {
                        return Err(forbidden("This sign-in has been used. Try again.").into());
                    }
                    // A refusal also spends the sign-in, and keeps any loss of roles.
                    let claims = Value::Object(all_claims);
                    Answer::of(claims::admit(tx, &settings, identity, &claims, flow.connects).await)
                })
            })
            .await
            .and_then(Answer::into_result);
        if admitted.is_err() {
            self.0.failed_sign_ins.add(None, from, self.now());
        }
        Ok((admitted?, flow.next))
    }
}
