//! The browser's side of WebAuthn. Options and answers travel in their standard JSON forms.

use js_sys::{JSON, Object, Promise, Reflect};
use leptos::prelude::window;
use twokey_core::{Challenge, ErrorCode, Problem, Purpose, Touch};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use crate::api::{self, ApiError};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = PublicKeyCredential, js_name = parseCreationOptionsFromJSON)]
    fn creation_options(json: &JsValue) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(catch, js_namespace = PublicKeyCredential, js_name = parseRequestOptionsFromJSON)]
    fn request_options(json: &JsValue) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(catch, js_namespace = ["navigator", "credentials"], js_name = create)]
    fn create_credential(options: &JsValue) -> Result<Promise, JsValue>;
    #[wasm_bindgen(catch, js_namespace = ["navigator", "credentials"], js_name = get)]
    fn get_credential(options: &JsValue) -> Result<Promise, JsValue>;
}

type Step<T> = fn(&JsValue) -> Result<T, JsValue>;

pub async fn create(challenge: Challenge) -> Result<Touch, Problem> {
    answer(challenge, creation_options, create_credential).await
}

pub async fn get(challenge: Challenge) -> Result<Touch, Problem> {
    answer(challenge, request_options, get_credential).await
}

pub async fn touch_for(purpose: Purpose) -> Result<Touch, ApiError> {
    Ok(get(api::offer_touch(purpose).await?).await?)
}

async fn answer(
    Challenge { options, state }: Challenge,
    parse: Step<JsValue>,
    ask: Step<Promise>,
) -> Result<Touch, Problem> {
    let relying_party = options
        .get("rpId")
        .or(options.get("rp").and_then(|party| party.get("id")))
        .and_then(|id| id.as_str());
    if let Some(relying_party) = relying_party
        && window().location().hostname().is_ok_and(|here| here != relying_party)
    {
        return Err(ErrorCode::Invalid.because(format!("Passkeys work only where the console is opened as {relying_party}. Change the address, and try again.")));
    }
    let credential = async {
        let wrapped = Object::new();
        Reflect::set(&wrapped, &"publicKey".into(), &parse(&JSON::parse(&options.to_string())?)?)?;
        JSON::stringify(&JsFuture::from(ask(&wrapped)?).await?)
    };
    let credential = credential.await.map_err(|failure| explain(&failure))?;
    Ok(Touch {
        state,
        credential: serde_json::from_str(&String::from(credential)).unwrap_or_default(),
    })
}

fn explain(failure: &JsValue) -> Problem {
    let name = Reflect::get(failure, &"name".into()).ok().and_then(|name| name.as_string());
    let message = match name.as_deref() {
        Some("NotAllowedError" | "AbortError") => {
            "No passkey was used: the prompt was closed, or ran out of time."
        }
        Some("InvalidStateError") => "This device already holds a passkey for your account.",
        _ => {
            "This browser cannot use passkeys here. It needs https, and a version from 2025 or later."
        }
    };
    ErrorCode::Invalid.because(message)
}
