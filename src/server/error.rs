//! Every error is `{detail, hint}`.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::responses::Failure;
use crate::platform::problem::Problem;
use crate::queue::QueueError;

pub(super) struct ApiError(pub StatusCode, pub Problem);

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self(status, Problem::failed(message))
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn missing(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn internal(error: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(status, Problem { message, hint, .. }) = self;
        let mut response = (status, Json(Failure { detail: message, hint })).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "60"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

/// A problem is one that the user can put right in the project or the settings.
impl From<Problem> for ApiError {
    fn from(problem: Problem) -> Self {
        Self(StatusCode::CONFLICT, problem)
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        if error.is::<Problem>() { Problem::from(error).into() } else { Self::internal(error) }
    }
}

impl From<QueueError> for ApiError {
    fn from(error: QueueError) -> Self {
        let status = match error {
            QueueError::NoSuchTask => StatusCode::NOT_FOUND,
            QueueError::Full(_) => StatusCode::TOO_MANY_REQUESTS,
            QueueError::Invalid(_) => StatusCode::BAD_REQUEST,
            QueueError::Denied(_) => StatusCode::FORBIDDEN,
            QueueError::Conflict(_) => StatusCode::CONFLICT,
            QueueError::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.into())
    }
}

/// A body is read as JSON whatever its declared type.
pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let object: Result<Map<String, Value>, _> = serde_json::from_slice(body);
    let typed = object.and_then(|object| serde_json::from_value(object.into()));
    typed.map_err(|error| {
        let problem = Problem::usage(format!("the body is not the expected JSON object: {error}"));
        ApiError(StatusCode::BAD_REQUEST, problem.hint("/openapi.json describes each route"))
    })
}

/// Gives the framework's own refusals the same form.
pub(super) async fn in_our_form(response: Response) -> Response {
    let (status, kind) = (response.status(), response.headers().get(header::CONTENT_TYPE));
    if !status.is_client_error() || kind.is_some_and(|it| !it.as_bytes().starts_with(b"text/plain"))
    {
        return response;
    }
    let said = axum::body::to_bytes(response.into_body(), 1 << 20).await.unwrap_or_default();
    let said = String::from_utf8_lossy(&said);
    let usual = status.canonical_reason().unwrap_or_default();
    ApiError::new(status, if said.is_empty() { usual } else { &said }).into_response()
}
