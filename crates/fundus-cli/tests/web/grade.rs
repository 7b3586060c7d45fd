//! The routes of `fundus grade`.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use fundus::photograph::drawn::Drawing;
use fundus::sheet::Sheet;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::server::{LABEL, Server, with_data};
use crate::support::Scratch;

fn token(server: &Server, reader: usize) -> &str {
    server.links[reader].split_once('#').unwrap().1
}

fn answer(server: &Server, reader: usize, position: usize, class: &str) -> RequestBuilder {
    let request = server.request(Method::PUT, &format!("/reader/answers/{position}"));
    request.bearer_auth(token(server, reader)).json(&json!({ "class": class, "confident": true }))
}

async fn overview(server: &Server, reader: usize) -> Value {
    let request = server.get("/reader").bearer_auth(token(server, reader));
    request.send().await.unwrap().json().await.unwrap()
}

/// Each row of the answers as `reader answer confident`.
pub fn answers(scratch: &Scratch) -> Vec<String> {
    let sheet = Sheet::open(&scratch.path("study/answers.csv"), &["path"]).unwrap();
    let columns = ["reader", "answer", "confident"].map(|name| sheet.require(name).unwrap());
    sheet.rows().map(|row| columns.map(|column| row.text(column)).join(" ")).collect()
}

#[tokio::test]
async fn a_reader_gets_pixels_and_their_own_answers_and_nothing_else() {
    let scratch = with_data(15);
    // Another camera's photograph, with a comment in it.
    let (jpeg, comment) = (Drawing::new(99).sized(300).jpeg(), b"\xFF\xFE\x00\x0Ajane-doe");
    scratch.write("data/normal/other.jpg", [&jpeg[..2], comment, &jpeg[2..]].concat());
    let server = Server::grade(&scratch, &["data", "--size", "128", "--readers", "2"], 2);
    assert_eq!(answer(&server, 0, 0, LABEL).send().await.unwrap().status(), 204);
    let classes = ["normal", LABEL].map(|name| json!({ "name": name, "label": name }));
    let expected = json!({ "name": "reader-2", "classes": classes, "total": 16, "answers": [] });
    assert_eq!(overview(&server, 1).await, expected);

    let (mut seen, mut envelopes) = ([Vec::new(), Vec::new()], BTreeSet::new());
    for (reader, position) in (0..32).map(|at| (at / 16, at % 16)) {
        let request = server.get(&format!("/reader/pictures/{position}"));
        let picture = request.bearer_auth(token(&server, reader)).send().await.unwrap();
        let mut headers = picture.headers().clone();
        let _ = ["date", "content-length"].map(|name| headers.remove(name));
        let jpeg = picture.bytes().await.unwrap();
        // Everything before the scan, which is where the pixels begin.
        let scan = jpeg.windows(2).position(|marker| marker == b"\xFF\xDA").unwrap();
        envelopes.insert((format!("{headers:?}"), jpeg.slice(..scan)));
        seen[reader].push(jpeg);
    }
    assert_eq!(envelopes.len(), 1);
    assert!(seen[0] != seen[1], "the orders are the same");
    let [first, second] = seen.map(BTreeSet::from_iter);
    assert!(first == second && first.len() == 16);

    let cases = [
        (server.get("/reader"), 401),
        (server.get("/reader/pictures/0").bearer_auth("0".repeat(32)), 401),
        (server.request(Method::PUT, "/reader/answers/0"), 401),
        (server.get("/reader/pictures/16").bearer_auth(token(&server, 0)), 404),
        (server.get("/reader/pictures/..%2Fstudy.json").bearer_auth(token(&server, 0)), 404),
        (server.get("/answers.csv").bearer_auth(token(&server, 0)), 404),
        (answer(&server, 1, 1, LABEL), 404),
        (answer(&server, 1, 0, "glaucoma"), 400),
        (answer(&server, 1, 0, &"a".repeat(5000)), 413),
        (answer(&server, 1, 0, LABEL).header("origin", "https://other.example"), 403),
    ];
    for (number, (request, status)) in cases.into_iter().enumerate() {
        assert_eq!(request.send().await.unwrap().status(), status, "case {number}");
    }
    assert_eq!(answers(&scratch), [format!("reader-1 {LABEL} true")]);
    assert!(!scratch.read("server.log").contains(token(&server, 0)));
    assert_eq!(scratch.path("study").metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[tokio::test]
async fn killing_it_loses_no_acknowledged_answer() {
    let scratch = with_data(12);
    let readers = ["--reader", "=1+1", "--reader", "<script>"];
    let mut server =
        Server::grade(&scratch, &[&["data", "--size", "128"], &readers[..]].concat(), 2);
    let first_token = token(&server, 0).to_owned();
    let class = |position: usize| ["normal", LABEL][position % 2];
    for position in 0..12 {
        // The other reader's answer is on its way, or being written, when the end comes.
        let racing = tokio::spawn(answer(&server, 1, 0, class(position)).send());
        let acknowledged = answer(&server, 0, position, class(position)).send().await.unwrap();
        assert_eq!(acknowledged.status(), 204);
        if position % 3 == 2 {
            server.kill();
            assert_eq!(answers(&scratch)[position], format!("=1+1 {} true", class(position)));
            server = Server::grade(&scratch, &[], 2);
            assert_eq!(token(&server, 0), first_token);
            assert_eq!(
                overview(&server, 0).await["answers"].as_array().unwrap().len(),
                position + 1
            );
        }
        if racing.await.unwrap().is_ok() {
            assert_eq!(overview(&server, 1).await["answers"][0]["class"], class(position));
        }
    }
    assert!(scratch.read("study/answers.csv").contains("\n'=1+1,"));
}

#[tokio::test]
async fn compare_takes_the_answers_as_they_are() {
    let scratch = with_data(5);
    let server = Server::grade(
        &scratch,
        &["data", "--size", "128", "--reader", "=1+1", "--readers", "1"],
        2,
    );
    for (reader, class) in ["normal", LABEL].into_iter().enumerate() {
        for position in 0..5 {
            assert_eq!(
                answer(&server, reader, position, class).send().await.unwrap().status(),
                204
            );
        }
    }
    let line = |seed| format!("jane-doe-{seed}.png,normal\n");
    scratch.write("run.csv", format!("path,prediction\n{}", String::from_iter((0..5).map(line))));
    scratch.run(
        &["compare", "data", "--runs", "run.csv", "--readers", "study/answers.csv", "--out", "out"],
        0,
    );
    let comparison: Value = serde_json::from_str(&scratch.read("out/comparison.json")).unwrap();
    // Three of the five eyes are normal.
    assert_eq!(comparison["readers"]["=1+1"]["right"], 3);
    assert_eq!(comparison["readers"]["reader-1"]["right"], 2);
}
