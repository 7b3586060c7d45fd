//! The API of `fundus serve`.

use std::collections::BTreeSet;
use std::time::Duration;

use fundus::photograph::drawn;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::server::{Server, eye, signal, with_model};
use crate::support::Scratch;

const TOKEN: &str = "0123456789abcdef";

fn form(files: impl IntoIterator<Item = (impl ToString, Vec<u8>)>) -> Form {
    files.into_iter().fold(Form::new(), |form, (name, bytes)| {
        form.part("file", Part::bytes(bytes).file_name(name.to_string()))
    })
}

fn post(server: &Server) -> RequestBuilder {
    server.request(Method::POST, "/v1/predict")
}

async fn json(request: RequestBuilder) -> Value {
    request.send().await.unwrap().json().await.unwrap()
}

/// What `fundus predict` prints for these files, of which one at least cannot be read.
fn predicted(scratch: &Scratch, files: &[(impl AsRef<str>, Vec<u8>)]) -> String {
    let mut arguments = vec!["predict", "--model", "model", "--format", "json"];
    for (name, bytes) in files {
        scratch.write(name.as_ref(), bytes);
        arguments.push(name.as_ref());
    }
    scratch.run(&arguments, 1).stdout
}

#[tokio::test]
async fn it_answers_as_predict_does_and_keeps_nothing() {
    let files = [
        ("jane-doe.png", eye(100)),
        ("=1+1; Zoë <script>.png", eye(101)),
        ("blank.png", drawn::png(&drawn::blank())),
        ("cut.png", eye(102)[..500].to_vec()),
        ("empty.jpg", Vec::new()),
    ];
    let scratch = with_model();
    let expected = predicted(&scratch, &files);
    let server = Server::serve(&scratch, &[], None);
    let entries = || std::fs::read_dir(scratch.path("")).unwrap().count();
    let before = entries();
    let answer = post(&server).multipart(form(files)).send().await.unwrap();
    assert_eq!(answer.headers()["cache-control"], "no-store");
    assert_eq!(answer.text().await.unwrap(), expected);
    server.get("/jane-doe?jane-doe").send().await.unwrap();

    let log = scratch.read("server.log");
    assert!(log.contains("POST /v1/predict 200") && !log.contains("jane"), "{log}");
    assert_eq!(entries(), before);

    let schemas = &json(server.get("/openapi.json")).await["components"]["schemas"];
    let rows: Value = serde_json::from_str(&expected).unwrap();
    for (schema, value) in [("Result", &rows[0]), ("Model", &json(server.get("/v1/model")).await)] {
        let keys = value.as_object().unwrap().keys().filter(|key| !key.starts_with("p_"));
        assert_eq!(schemas[schema]["required"], Value::from_iter(keys.cloned()));
    }
}

#[tokio::test]
async fn a_refusal_is_json_that_names_its_cause() {
    let scratch = with_model();
    let server = Server::serve(&scratch, &["--max-upload", "1"], None);
    let sound = || post(&server).multipart(form([("a.png", eye(0))]));
    let from = |site, path| server.get(path).header("sec-fetch-site", site);
    let cut =
        post(&server).header("content-type", "multipart/form-data; boundary=b").body("--b\r\n");
    let cases = [
        (sound().header("origin", format!("http://{}", server.address)), 200, ""),
        (sound().header("sec-fetch-site", "same-origin"), 200, ""),
        (sound().header("host", "localhost:9000"), 200, ""),
        (sound().header("host", "[::1]"), 200, ""),
        (from("cross-site", "/").header("sec-fetch-dest", "document"), 200, ""),
        (from("cross-site", "/").header("sec-fetch-dest", "iframe"), 403, "cross_site"),
        (from("cross-site", "/v1/model").header("sec-fetch-dest", "document"), 403, "cross_site"),
        (sound().header("sec-fetch-site", "same-site"), 403, "cross_site"),
        (sound().header("origin", "https://other.example"), 403, "cross_site"),
        (sound().header("origin", "http://127.0.0.1"), 403, "cross_site"),
        (sound().header("origin", "null"), 403, "cross_site"),
        (sound().header("host", "localhost.other.example"), 403, "foreign_host"),
        (server.get("/").header("host", "127.0.0.1.other.example"), 403, "foreign_host"),
        (server.get("/v2/predict"), 404, "not_found"),
        (server.get("/v1/predict"), 405, "wrong_method"),
        (post(&server).body(eye(0)), 415, "not_multipart"),
        (post(&server).multipart(form([("a.png", eye(0))]).text("image", "")), 400, "bad_request"),
        (cut, 400, "bad_request"),
        (post(&server).multipart(form(vec![("a", Vec::new()); 257])), 413, "too_many_files"),
        (post(&server).multipart(form([("a", vec![0; 2 << 20])])), 413, "too_large"),
    ];
    let described = json(server.get("/openapi.json")).await;
    let codes = described.pointer("/components/schemas/Error/properties/code/enum").unwrap();
    for (number, (request, status, code)) in cases.into_iter().enumerate() {
        let answer = request.send().await.unwrap();
        assert_eq!(answer.status(), status, "case {number}");
        if status != 200 {
            let body: Value = answer.json().await.unwrap();
            assert_eq!(body["code"], code, "case {number}");
            assert!(body["error"].is_string() && codes.as_array().unwrap().contains(&body["code"]));
        }
    }
}

#[tokio::test]
async fn a_token_guards_all_but_the_page_and_health() {
    let scratch = with_model();
    let mut open = scratch.command(&["serve", "--host", "0.0.0.0", "--model", "none"]);
    let refused = open.env_remove("FUNDUS_TOKEN").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("needs a token"));

    let server = Server::serve(&scratch, &[], Some(TOKEN));
    let sound = || post(&server).multipart(form([("a.png", eye(0))]));
    let cases = [
        (sound().bearer_auth(TOKEN).header("host", "screening.example"), 200),
        (sound().bearer_auth(TOKEN).header("origin", "https://other.example"), 403),
        (sound(), 401),
        (sound().bearer_auth(&TOKEN[..15]), 401),
        (sound().bearer_auth(TOKEN.replace('f', "F")), 401),
        (server.get("/v1/model"), 401),
        (server.request(Method::POST, "/page/diagnose").body(eye(0)), 401),
        (server.get("/health"), 200),
        (server.get("/"), 200),
    ];
    for (number, (request, status)) in cases.into_iter().enumerate() {
        assert_eq!(request.send().await.unwrap().status(), status, "case {number}");
    }
}

#[tokio::test]
async fn many_clients_each_get_their_own_answer() {
    let scratch = with_model();
    let content =
        |seed: u64| if seed.is_multiple_of(8) { b"no picture".to_vec() } else { eye(200 + seed) };
    let files: Vec<_> = (0..64).map(|seed| (format!("{seed}.png"), content(seed))).collect();
    let expected: Vec<Value> = serde_json::from_str(&predicted(&scratch, &files)).unwrap();
    assert!(
        expected.iter().map(|it| it["confidence"].to_string()).collect::<BTreeSet<_>>().len() > 16
    );
    let server = Server::serve(&scratch, &["--queue", "2", "--max-upload", "1"], None);
    let (server, mut clients) = (std::sync::Arc::new(server), tokio::task::JoinSet::new());
    for (files, expected) in files.chunks(2).map(Vec::from).zip(expected.chunks(2).map(Vec::from)) {
        let server = server.clone();
        clients.spawn(async move {
            let large = post(&server).multipart(form([("large", vec![0; 3 << 19])]));
            assert_eq!(large.send().await.unwrap().status(), 413);
            for refusals in 0.. {
                let answer = post(&server).multipart(form(files.clone())).send().await.unwrap();
                if answer.status() != 503 {
                    assert_eq!(answer.json::<Vec<Value>>().await.unwrap(), expected);
                    return refusals;
                }
                assert_eq!(answer.headers()["retry-after"], "1");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            unreachable!()
        });
    }
    assert!(clients.join_all().await.into_iter().sum::<u32>() > 0, "the queue was never full");
}

/// Sends a request's head, and waits until the server has taken it in hand.
async fn begin(server: &Server, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(&server.address).await.unwrap();
    let head = format!(
        "POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\
         Content-Type: multipart/form-data; boundary=edge\r\nExpect: 100-continue\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    stream.peek(&mut [0]).await.unwrap();
    stream
}

async fn finish(mut stream: TcpStream, body: &[u8]) -> String {
    stream.write_all(body).await.unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    answer
}

#[tokio::test]
async fn a_client_that_sends_everything_first_still_hears_its_refusal() {
    let scratch = with_model();
    let (server, body) = (Server::serve(&scratch, &["--max-upload", "1"], None), vec![0; 32 << 20]);
    assert!(finish(begin(&server, body.len()).await, &body).await.starts_with("HTTP/1.1 413"));
}

#[tokio::test]
async fn a_slow_upload_holds_nobody_up_and_a_stop_waits_for_it() {
    let scratch = with_model();
    let mut server = Server::serve(&scratch, &["--queue", "1"], None);
    let head = b"--edge\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\n";
    let body = [head, &eye(0)[..], b"\r\n--edge--\r\n"].concat();
    let slow = begin(&server, body.len()).await;
    assert_eq!(json(post(&server).multipart(form([("a", eye(0))]))).await[0]["status"], "ok");

    signal("TERM", server.process.id());
    while !scratch.read("server.log").contains("stopping") {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(finish(slow, &body).await.contains(r#""status":"ok""#));
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
}
