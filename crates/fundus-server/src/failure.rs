//! Every refusal, as JSON.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// Why a request gets no answer.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    BadRequest(String),
    #[error("the token is missing or wrong; send it as `Authorization: Bearer TOKEN`")]
    Unauthorised,
    #[error("a page of another site may not use this server")]
    CrossSite,
    #[error("this server answers only to localhost; set FUNDUS_TOKEN to reach it by another name")]
    ForeignHost,
    #[error("there is nothing here")]
    NotFound,
    #[error("this route does not take that method")]
    WrongMethod,
    #[error("the upload stalled, or is too slow")]
    TooSlow,
    #[error("the upload is larger than the server's limit of {}", size(*.0))]
    TooLarge(usize),
    #[error("a request may hold at most {0} files")]
    TooManyFiles(usize),
    #[error("send multipart/form-data, with each photograph in a field named `file`")]
    NotMultipart,
    #[error("the server is busy; try again shortly")]
    Busy,
    /// The cause may name a photograph, so it is not for the client.
    #[error("the server could not do this; its log says why")]
    Internal,
}

fn size(bytes: usize) -> String {
    if bytes >= 1 << 20 { format!("{} MiB", bytes >> 20) } else { format!("{bytes} bytes") }
}

impl Failure {
    pub fn bad_request(cause: impl ToString) -> Self {
        Self::BadRequest(cause.to_string())
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!("{cause}");
        Self::Internal
    }

    fn kind(&self) -> (StatusCode, &'static str) {
        match self {
            Self::BadRequest(_) => (StatusCode::BAD_REQUEST, "bad_request"),
            Self::Unauthorised => (StatusCode::UNAUTHORIZED, "unauthorised"),
            Self::CrossSite => (StatusCode::FORBIDDEN, "cross_site"),
            Self::ForeignHost => (StatusCode::FORBIDDEN, "foreign_host"),
            Self::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            Self::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, "wrong_method"),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, "too_slow"),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Self::TooManyFiles(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too_many_files"),
            Self::NotMultipart => (StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_multipart"),
            Self::Busy => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
            Self::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (status, code) = self.kind();
        let body = Json(json!({ "error": self.to_string(), "code": code }));
        // The request's body may be unread, so the connection cannot carry another.
        let mut response = (status, [(header::CONNECTION, "close")], body).into_response();
        let (name, value) = match self {
            Self::Busy => (header::RETRY_AFTER, "1"),
            Self::Unauthorised => (header::WWW_AUTHENTICATE, "Bearer"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
