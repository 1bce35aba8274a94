//! The browser's side of web push.

use js_sys::{JSON, Object, Promise, Reflect, Uint8Array};
use leptos::prelude::window;
use twokey_core::{ErrorCode, Problem, PushSubscription};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use crate::{api, live::Live};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = ["navigator", "serviceWorker"])]
    fn register(script: &str) -> Result<Promise, JsValue>;
    #[wasm_bindgen(catch, js_namespace = ["navigator", "serviceWorker"], js_name = getRegistration)]
    fn registration() -> Result<Promise, JsValue>;
    #[wasm_bindgen(catch, js_namespace = Notification, js_name = requestPermission)]
    fn request_permission() -> Result<Promise, JsValue>;

    type PushManager;
    #[wasm_bindgen(catch, method)]
    fn subscribe(this: &PushManager, options: &Object) -> Result<Promise, JsValue>;
    #[wasm_bindgen(catch, method, js_name = getSubscription)]
    fn subscription(this: &PushManager) -> Result<Promise, JsValue>;

    type Subscription;
    #[wasm_bindgen(catch, method)]
    fn unsubscribe(this: &Subscription) -> Result<Promise, JsValue>;
}

const UNSUPPORTED: &str = "This browser has no push here. It needs https. On an iPhone or iPad, add Twokey to the Home Screen first, and open it from there.";
const REFUSED: &str = "This browser does not allow notifications from Twokey. Allow them in its settings for this site, and try again.";

fn member(object: &JsValue, name: &str) -> Result<JsValue, JsValue> {
    Reflect::get(object, &name.into())
}

fn push_manager(registration: &JsValue) -> Result<PushManager, JsValue> {
    Ok(member(registration, "pushManager")?.unchecked_into())
}

fn read(subscription: &JsValue) -> Result<PushSubscription, JsValue> {
    serde_json::from_str(&String::from(JSON::stringify(subscription)?))
        .map_err(|cause| cause.to_string().into())
}

/// An error if there is none.
async fn current() -> Result<Subscription, JsValue> {
    let manager = push_manager(&JsFuture::from(registration()?).await?)?;
    let subscription = JsFuture::from(manager.subscription()?).await?;
    if subscription.is_null() { Err(subscription) } else { Ok(subscription.unchecked_into()) }
}

pub async fn unsubscribe() {
    if let Ok(ending) = current().await.and_then(|subscription| subscription.unsubscribe()) {
        // The server sends nothing more either way.
        let _ = JsFuture::from(ending).await;
    }
}

pub async fn subscribe(server_key: &[u8]) -> Result<PushSubscription, Problem> {
    let refusal = |message: &str| ErrorCode::Invalid.because(message);
    if !window().is_secure_context() || Reflect::has(&window(), &"PushManager".into()) != Ok(true) {
        return Err(refusal(UNSUPPORTED));
    }
    let asking = request_permission().map_err(|_| refusal(UNSUPPORTED))?;
    if JsFuture::from(asking).await.ok().and_then(|answer| answer.as_string()).as_deref()
        != Some("granted")
    {
        return Err(refusal(REFUSED));
    }
    // One that was made for another key would stand in the way.
    unsubscribe().await;
    let subscribing = async {
        JsFuture::from(register("/worker.js")?).await?;
        let ready = member(&member(&window().navigator(), "serviceWorker")?, "ready")?;
        let manager = push_manager(&JsFuture::from(ready.unchecked_into::<Promise>()).await?)?;
        let options = Object::new();
        Reflect::set(&options, &"userVisibleOnly".into(), &true.into())?;
        Reflect::set(&options, &"applicationServerKey".into(), &Uint8Array::from(server_key))?;
        read(&JsFuture::from(manager.subscribe(&options)?).await?)
    };
    subscribing.await.map_err(|failure| {
        let cause = member(&failure, "message").ok().and_then(|message| message.as_string());
        refusal(&format!(
            "This browser could not reach its push service. {}",
            cause.unwrap_or_default()
        ))
    })
}

/// Tells the server who is signed in to a browser that has push on.
pub async fn keep_subscription(live: Live) {
    if let Ok(subscription) = current().await.and_then(|subscription| read(&subscription))
        && api::keep_push_device(subscription).await.is_ok()
    {
        live.note_change();
    }
}
