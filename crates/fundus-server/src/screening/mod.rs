//! The screening page and the API.

mod api;
mod page;
mod queue;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::routing::{get, post};
use fundus::model::Model;
use fundus::predict::Screener;
use fundus::results::Columns;
use queue::Queue;

use crate::failure::Failure;
use crate::site::{CSS, HTML, SCRIPT, file};
use crate::upload::Uploads;
use crate::{Access, Site};

/// What the server takes on. Past these it answers 413 or 503.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The largest request. Eight times as much may be in memory at once.
    pub upload_mebibytes: u16,
    /// How many requests may be waiting for the model, or with it.
    pub queue: u16,
}

impl Default for Limits {
    fn default() -> Self {
        Self { upload_mebibytes: 64, queue: 64 }
    }
}

struct Service {
    screener: Screener,
    id: String,
    columns: Columns,
    uploads: Uploads,
    queue: Queue,
}

/// The site that diagnoses photographs with `screener`, which was made from `model`.
pub fn screening(model: &Model, screener: Screener, access: Access, limits: Limits) -> Site {
    let service = Service {
        screener,
        id: model.id().to_owned(),
        columns: model.columns(),
        uploads: Uploads::new(usize::from(limits.upload_mebibytes) << 20),
        queue: Queue::new(limits.queue.into()),
    };
    let check_token = async |State(access): State<Access>, request: Request, next: Next| {
        access.check_token(request.headers())?;
        Ok::<_, Failure>(next.run(request).await)
    };
    let check_host = async |State(access): State<Access>, request: Request, next: Next| {
        access.check_host(request.headers())?;
        Ok::<_, Failure>(next.run(request).await)
    };
    let routes = Router::new()
        .route("/v1/predict", post(api::predict))
        .route("/v1/model", get(api::model))
        .route("/page/about", get(page::about))
        .route("/page/list", post(page::list))
        .route("/page/diagnose", post(page::diagnose))
        .route("/page/unread", post(page::unread))
        .route_layer(from_fn_with_state(access.clone(), check_token))
        .route("/health", file("application/json", r#"{"status":"ok"}"#))
        .route("/openapi.json", file("application/json", include_str!("openapi.json")))
        .route("/", file(HTML, include_str!("page.html")))
        .route("/page.css", file(CSS, include_str!("page.css")))
        .route("/screening/page.js", file(SCRIPT, include_str!("page.js")))
        .route("/screening/card.js", file(SCRIPT, include_str!("card.js")))
        .route("/screening/files.js", file(SCRIPT, include_str!("files.js")))
        .route_layer(from_fn_with_state(access, check_host));
    Site::new(routes.with_state(Arc::new(service)))
}
