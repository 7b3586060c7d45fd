//! What both sites share: embedded files, refusals, headers and the log.

use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::http::HeaderValue;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};

use crate::failure::Failure;
use crate::guard;

pub const HTML: &str = "text/html; charset=utf-8";
pub const CSS: &str = "text/css; charset=utf-8";
pub const SCRIPT: &str = "text/javascript; charset=utf-8";

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    // Photographs and results must not be left in a browser's or a proxy's cache.
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// Pages and routes, ready for a [`Listener`](crate::Listener).
pub struct Site(pub(crate) Router);

impl Site {
    pub(crate) fn new(routes: Router) -> Self {
        let routes = routes
            .route("/common.css", file(CSS, include_str!("common.css")))
            .route("/common.js", file(SCRIPT, include_str!("common.js")))
            .route("/icon.svg", file("image/svg+xml", include_str!("icon.svg")))
            .fallback(async || Failure::NotFound)
            .method_not_allowed_fallback(async || Failure::WrongMethod);
        Self(routes.layer(middleware::from_fn(around)))
    }
}

pub fn file<State: Clone + Send + Sync + 'static>(
    kind: &'static str,
    content: &'static str,
) -> MethodRouter<State> {
    get(move || async move { ([(CONTENT_TYPE, kind)], content) })
}

async fn around(request: Request, next: Next) -> Response {
    let (start, method) = (Instant::now(), request.method().clone());
    // Only our own name for the route is logged: what the client wrote could name a patient.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let mut response = match guard::check_site(&method, request.uri().path(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    let route = route.as_ref().map_or("(no route)", MatchedPath::as_str);
    let (status, milliseconds) = (response.status().as_u16(), start.elapsed().as_millis());
    tracing::info!("{method} {route} {status} {milliseconds} ms");
    response
}
