use leptos::server_fn::{
    codec::JsonEncoding,
    error::{FromServerFnError, ServerFnErrorErr},
};
use serde::{Deserialize, Serialize};
use twokey_core::{ErrorCode, Problem};

/// The body of every answer that is not a 200.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(schemars::JsonSchema))]
pub struct ApiError {
    pub error: Problem,
}

impl From<Problem> for ApiError {
    fn from(error: Problem) -> Self {
        Self { error }
    }
}

impl FromServerFnError for ApiError {
    type Encoder = JsonEncoding;

    /// What is left for the framework to report is a call that did not get through.
    fn from_server_fn_error(_: ServerFnErrorErr) -> Self {
        ErrorCode::Unavailable
            .because("Twokey could not be reached. Check the connection and try again.")
            .into()
    }
}

#[cfg(feature = "ssr")]
mod server {
    use axum::{
        Json,
        response::{IntoResponse, Response},
    };
    use http::{HeaderMap, HeaderValue, StatusCode, header};
    use twokey_core::ErrorCode;

    use super::ApiError;

    impl From<twokey_engine::Error> for ApiError {
        fn from(error: twokey_engine::Error) -> Self {
            error.into_problem().into()
        }
    }

    impl IntoResponse for ApiError {
        fn into_response(self) -> Response {
            let mut headers = HeaderMap::new();
            if let Some(seconds) = self.error.retry_after_seconds {
                headers.insert(header::RETRY_AFTER, seconds.into());
            }
            if self.error.code == ErrorCode::Unauthenticated {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            let status = StatusCode::from_u16(self.error.code.status());
            (status.unwrap_or(StatusCode::SERVICE_UNAVAILABLE), headers, Json(self)).into_response()
        }
    }
}
