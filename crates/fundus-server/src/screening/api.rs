//! The routes for other programs, which `openapi.json` describes.

use std::sync::Arc;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use fundus::results::{self, Format, Row, words};
use serde_json::{Value, json};

use super::Service;
use crate::failure::Failure;

const FIELD: &str = "file";
const MOST_FILES: usize = 256;

pub(super) async fn model(State(service): State<Arc<Service>>) -> Json<Value> {
    Json(json!({
        "model": service.id,
        "task": service.columns.task,
        "classes": service.columns.classes,
        "looked_for": words::looked_for(&service.columns),
        "max_upload_bytes": service.uploads.largest(),
        "max_files": MOST_FILES,
    }))
}

pub(super) async fn predict(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse, Failure> {
    let kind = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let boundary =
        multer::parse_boundary(kind.unwrap_or_default()).or(Err(Failure::NotMultipart))?;
    let (body, _held) = service.uploads.receive(body).await?;
    let job = |(name, bytes): (String, Bytes)| {
        let service = service.clone();
        move || service.screener.bytes(&name, &bytes).into_iter().map(|it| it.row).collect()
    };
    let jobs = files(body, boundary).await?.into_iter().map(job).collect();
    let rows: Vec<Vec<Row>> = service.queue.run(jobs).await?;
    let json = results::to_bytes(&rows.concat(), Format::Json, &service.columns);
    Ok(([(CONTENT_TYPE, "application/json")], json))
}

/// Each file's name and content.
async fn files(body: Bytes, boundary: String) -> Result<Vec<(String, Bytes)>, Failure> {
    let whole = futures_util::stream::iter([Ok::<_, !>(body)]);
    let (mut form, mut files) = (multer::Multipart::new(whole, boundary), Vec::new());
    let misnamed =
        || Failure::bad_request(format!("put each photograph in a field named `{FIELD}`"));
    while let Some(field) = form.next_field().await.map_err(Failure::bad_request)? {
        // To pass over another field could be to pass over a photograph in silence.
        if field.name() != Some(FIELD) {
            return Err(misnamed());
        }
        if files.len() == MOST_FILES {
            return Err(Failure::TooManyFiles(MOST_FILES));
        }
        let name = field.file_name().unwrap_or_default().to_owned();
        files.push((name, field.bytes().await.map_err(Failure::bad_request)?));
    }
    if files.is_empty() { Err(misnamed()) } else { Ok(files) }
}
