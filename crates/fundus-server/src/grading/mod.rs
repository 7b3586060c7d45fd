//! The reader's page, and the routes behind it.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{get, put};
use axum::{Json, Router};
use fundus::grading::{self, Reader, Study};
use fundus::results::words;
use serde_json::json;

use crate::failure::Failure;
use crate::site::{CSS, HTML, SCRIPT, file};
use crate::upload::Uploads;
use crate::{Site, guard};

/// An answer is a class's name and a flag.
const ANSWER_BYTES: usize = 4096;

/// The site on which the study's readers give their answers.
pub fn grading(study: Study) -> Site {
    let routes = Router::new()
        .route("/", file(HTML, include_str!("page.html")))
        .route("/page.css", file(CSS, include_str!("page.css")))
        .route("/grading/page.js", file(SCRIPT, include_str!("page.js")))
        .route("/grading/viewer.js", file(SCRIPT, include_str!("viewer.js")))
        .route("/reader", get(overview))
        .route("/reader/pictures/{position}", get(picture))
        .route("/reader/answers/{position}", put(answer));
    Site::new(routes.with_state(Arc::new(study)))
}

/// A reader's private link. Browsers keep a fragment to themselves, so no log on the way has it.
pub fn reader_link(base: &str, reader: &Reader) -> String {
    format!("{}/#{}", base.trim_end_matches('/'), reader.token())
}

fn identify<'a>(study: &'a Study, headers: &HeaderMap) -> Result<Reader<'a>, Failure> {
    study.readers().find(|it| guard::bears(headers, it.token())).ok_or(Failure::Unauthorised)
}

/// Does `work`, which waits for the disk, as the reader whose token the request bears.
async fn as_reader<Done: Send + 'static>(
    study: Arc<Study>,
    headers: HeaderMap,
    work: impl FnOnce(Reader) -> Result<Done, grading::Error> + Send + 'static,
) -> Result<Done, Failure> {
    let task = tokio::task::spawn_blocking(move || {
        work(identify(&study, &headers)?).map_err(|error| match error {
            grading::Error::NoSuchPhotograph => Failure::NotFound,
            grading::Error::NoSuchClass => Failure::bad_request(error),
            error => Failure::internal(error),
        })
    });
    task.await.map_err(Failure::internal)?
}

async fn overview(
    State(study): State<Arc<Study>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Failure> {
    let class = |name: &String| json!({ "name": name, "label": words::disease(name) });
    let (classes, total) =
        (study.classes().iter().map(class).collect::<Vec<_>>(), study.photographs());
    let overview = move |reader: Reader| {
        let (name, answers) = (reader.name(), reader.answers());
        Ok(Json(json!({ "name": name, "classes": classes, "total": total, "answers": answers })))
    };
    as_reader(study, headers, overview).await
}

async fn picture(
    State(study): State<Arc<Study>>,
    Path(position): Path<String>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Failure> {
    let position = position.parse().or(Err(Failure::NotFound))?;
    let jpeg = as_reader(study, headers, move |reader| reader.picture(position)).await?;
    Ok(([(CONTENT_TYPE, "image/jpeg")], jpeg))
}

async fn answer(
    State(study): State<Arc<Study>>,
    Path(position): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, Failure> {
    // A stranger is refused before the server waits for a body.
    identify(&study, &headers)?;
    let position = position.parse().or(Err(Failure::NotFound))?;
    let answer = Uploads::new(ANSWER_BYTES).json(body).await?;
    as_reader(study, headers, move |reader| reader.answer(position, answer)).await?;
    Ok(StatusCode::NO_CONTENT)
}
