//! The routes behind the page. They give it words, order and CSV ready-made, so that the browser
//! decides nothing, and they may change in any release.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use fundus::photograph::{self, Eye, RgbImage};
use fundus::predict::{self, Diagnosis};
use fundus::results::{self, Format, Row, Urgency, words};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Service;
use crate::failure::Failure;

/// Holds the file's name, percent-encoded. In a URL, a proxy would log it.
const NAME_HEADER: &str = "fundus-name";

/// One result as the page shows it.
#[derive(Serialize)]
pub(super) struct Card {
    name: String,
    patient: Option<String>,
    eye: Option<Eye>,
    urgency: Option<Urgency>,
    priority: f64,
    action: &'static str,
    summary: String,
    chances: Vec<Chance>,
    /// Its line of `fundus predict --format csv`.
    csv: String,
    /// A JPEG in base 64.
    photograph: Option<String>,
    heatmaps: Vec<Heatmap>,
}

#[derive(Serialize)]
struct Chance {
    label: String,
    probability: f64,
    percent: String,
}

#[derive(Serialize)]
struct Heatmap {
    label: String,
    picture: String,
}

impl Service {
    fn csv(&self, rows: &[Row]) -> String {
        String::from_utf8_lossy_owned(results::to_bytes(rows, Format::Csv, &self.columns))
    }

    fn card(&self, row: &Row) -> Card {
        let chance = |(class, probability): &(String, f64)| Chance {
            label: words::disease(class).to_owned(),
            probability: *probability,
            percent: words::percent(*probability),
        };
        Card {
            name: words::name(row),
            patient: row.patient.clone(),
            eye: row.eye,
            urgency: row.urgency,
            priority: row.priority(),
            action: words::action(row),
            summary: words::summary(row),
            chances: row.probabilities.iter().map(chance).collect(),
            csv: self.csv(std::slice::from_ref(row)).split_off(self.csv(&[]).len()),
            photograph: None,
            heatmaps: Vec::new(),
        }
    }

    fn illustrated_card(&self, diagnosis: &Diagnosis) -> Card {
        let encoded = |pixels: &RgbImage| BASE64_STANDARD.encode(predict::jpeg(pixels));
        let heatmaps = diagnosis.heatmaps().map(|heatmap| Heatmap {
            label: words::disease(&heatmap.class).to_owned(),
            picture: encoded(&heatmap.pixels),
        });
        let photograph = diagnosis.photograph.as_ref().map(encoded);
        Card { photograph, heatmaps: heatmaps.collect(), ..self.card(&diagnosis.row) }
    }
}

pub(super) async fn about(State(service): State<Arc<Service>>) -> Json<Value> {
    Json(json!({
        "model": service.id,
        "lookedFor": words::looked_for(&service.columns),
        "legend": words::LEGEND,
        "notice": fundus::report::NOTICE,
        "csvHeader": service.csv(&[]),
        "largest": service.uploads.largest(),
        "tooLarge": Failure::TooLarge(service.uploads.largest()).to_string(),
        "signatureBytes": photograph::SIGNATURE_BYTES,
    }))
}

/// A file in a folder that was dropped on the page.
#[derive(Deserialize)]
struct Listed {
    name: PathBuf,
    /// Its first bytes. One that cannot be read may be a photograph, so it is taken.
    start: Option<Vec<u8>>,
}

/// The positions of the files that `fundus predict` would take from the folder, in its order.
pub(super) async fn list(
    State(service): State<Arc<Service>>,
    body: Body,
) -> Result<Json<Vec<usize>>, Failure> {
    let files: Vec<Listed> = service.uploads.json(body).await?;
    let is_taken = |&position: &usize| {
        let Listed { name, start } = &files[position];
        // The folder that was dropped is taken whatever its own name.
        let inside: PathBuf = name.components().skip(1).collect();
        start.as_ref().is_none_or(|start| photograph::is_listed(&inside, start))
            && !predict::is_heatmap(name)
    };
    let mut positions: Vec<usize> = (0..files.len()).filter(is_taken).collect();
    positions.sort_by_key(|&position| &files[position].name);
    Ok(Json(positions))
}

/// The body is one file. The answer has a card for each of its frames.
pub(super) async fn diagnose(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Vec<Card>>, Failure> {
    let name = headers.get(NAME_HEADER).map_or(&[][..], |value| value.as_bytes());
    let name = percent_encoding::percent_decode(name).decode_utf8_lossy().into_owned();
    let (bytes, _held) = service.uploads.receive(body).await?;
    let shared = service.clone();
    let job = move || -> Vec<Card> {
        shared.screener.bytes(&name, &bytes).iter().map(|it| shared.illustrated_card(it)).collect()
    };
    Ok(Json(service.queue.run(vec![job]).await?.into_iter().flatten().collect()))
}

#[derive(Deserialize)]
struct Unread {
    name: String,
    reason: String,
}

/// The card of a file that could not be uploaded, which must not go missing from the results.
pub(super) async fn unread(
    State(service): State<Arc<Service>>,
    body: Body,
) -> Result<Json<[Card; 1]>, Failure> {
    let Unread { name, reason } = service.uploads.json(body).await?;
    Ok(Json([service.card(&service.screener.unread(&name, &reason))]))
}
