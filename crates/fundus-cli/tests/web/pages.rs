//! Both pages, in Chromium.

use std::time::Duration;

use fundus::photograph::drawn;
use serde_json::{Value, json};

use crate::browser::{Browser, ENTER, ESCAPE, RIGHT};
use crate::grade::answers;
use crate::server::{LABEL, Server, eye, with_data, with_model};
use crate::support::Scratch;

const MARKUP: &str = "<img src=x onerror=alert(1)>, \"Zoë\".png";
const NAMES: &str = "$$('.card .name').map((it) => it.textContent)";

async fn saved(browser: &Browser, scratch: &Scratch) -> String {
    browser.tab_to_and_enter("#save").await;
    for _ in 0..600 {
        match std::fs::read_to_string(scratch.path("results.csv")) {
            Ok(text) if !text.is_empty() => return text,
            _ => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
    panic!("nothing was saved");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_dropped_folder_is_sorted_by_urgency_and_saved_as_predict_would() {
    let scratch = with_model();
    let files = [
        ("a.png", eye(100)),
        ("a/no-ending", eye(103)),
        (MARKUP, eye(101)),
        // With a retake first and last, sorting changes the order whatever the model answers.
        ("0-blank.png", drawn::png(&drawn::blank())),
        ("cut.png", eye(102)[..500].to_vec()),
        ("Thumbs.db", eye(104)),
        ("notes.docx", b"words".to_vec()),
    ];
    files.iter().for_each(|(name, bytes)| scratch.write(&format!("=1+1/{name}"), bytes));
    scratch.run(&["predict", "--model", "model", "=1+1", "-o", "expected.csv"], 1);
    let mut rows = fundus::results::read(&scratch.path("expected.csv")).unwrap();
    let names = |rows: &[fundus::results::Row]| Value::from_iter(rows.iter().map(|it| &*it.path));
    let as_added = names(&rows);
    rows.sort_by(|first, second| second.priority().total_cmp(&first.priority()));
    assert_ne!(names(&rows), as_added);

    let server = Server::serve(&scratch, &["--queue", "2"], None);
    let browser = Browser::open(&scratch, &server.links[0]).await;
    browser.shows(&format!("Looked for: {LABEL}")).await;
    browser.drop_files(&scratch.path("=1+1")).await;
    browser.shows("5 results (2 other files passed over)").await;
    assert_eq!(browser.value(NAMES).await, names(&rows));
    assert_eq!(saved(&browser, &scratch).await, scratch.read("expected.csv"));

    let picture = "$('.card:has(.heatmaps button) img')";
    let plain = browser.value(&format!("{picture}.src")).await;
    browser.tab_to_and_enter("#heatmaps").await;
    browser.until(&format!("{picture}.src !== {plain} && {picture}.naturalWidth > 0")).await;
    browser.tab_to_and_enter(".heatmaps button").await;
    assert_eq!(browser.value(&format!("{picture}.src")).await, plain);
    browser.tab_to_and_enter(".picture:enabled").await;
    browser.until("$('dialog[open] img').naturalWidth > 0").await;
    browser.press(ESCAPE).await;
    browser.act("option[value=added]", "click", "").await;
    assert_eq!(browser.value(NAMES).await, as_added);

    browser.become_tablet().await;
    browser.devtools("Emulation.setEmulatedMedia", json!({ "media": "print" })).await;
    let printed = "['#drop', '#save', '.card', '#looked-for'].map((it) => $(it).checkVisibility())";
    assert_eq!(browser.value(printed).await, json!([false, false, true, true]));
    browser.assert_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_page_asks_for_the_token_and_loses_no_file_that_is_too_large() {
    let (scratch, token) = (with_model(), "0123456789abcdef");
    scratch.write("eyes/a.png", eye(100));
    scratch.write("large.png", vec![0; 8 << 20]);
    let server = Server::serve(&scratch, &["--max-upload", "1"], Some(token));
    let browser = Browser::open(&scratch, &server.links[0]).await;
    browser.shows("needs its access token").await;
    browser.press(&format!("{}{ENTER}", &token[..8])).await;
    browser.shows("That is not the token").await;
    browser.press(&format!("{}{ENTER}", &token[8..])).await;
    browser.shows("Drop photographs").await;

    for (input, name, count) in
        [("#folder", "eyes", "1 result"), ("#files", "large.png", "2 results")]
    {
        browser.act(input, "value", scratch.path(name).to_str().unwrap()).await;
        browser.shows(count).await;
    }
    let csv = saved(&browser, &scratch).await;
    assert!(csv.contains("\neyes/a.png,,,,ok,"), "{csv}");
    assert!(
        csv.contains("\nlarge.png,,,,error,the upload is larger than the server's limit of 1 MiB")
    );
    browser.tab_to_and_enter("#clear").await;
    assert_eq!(browser.value(NAMES).await, json!([]));
    browser.assert_no_errors().await;
}

/// The picture's scale, and how far it is moved to the right.
async fn view(browser: &Browser) -> (f64, f64) {
    let matrix = "((it) => [it.a, it.e])(new DOMMatrix($('#picture').style.transform))";
    serde_json::from_value(browser.value(matrix).await).unwrap()
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_reader_grades_by_key_and_by_touch_and_can_come_back() {
    let (scratch, name) = (with_data(3), "<script>alert(1)</script>");
    let mut server = Server::grade(&scratch, &["data", "--size", "128", "--reader", name], 1);
    let browser = Browser::open(&scratch, &format!("{}0", server.links[0])).await;
    browser.shows("This link is not one of the study's").await;
    browser.go(&server.links[0]).await;
    for text in ["Photograph 1 of 3", name] {
        browser.shows(text).await;
    }
    assert_eq!(browser.value("$('#class-1 span').textContent").await, LABEL);
    assert_eq!(browser.value("$('#picture').naturalWidth").await, 128);

    // Confidence without a class does nothing.
    browser.press(&format!("c++{RIGHT}")).await;
    assert_eq!(view(&browser).await, (2.25, -80.0));
    browser.press("12c").await;
    browser.shows("Photograph 2 of 3").await;
    assert_eq!(view(&browser).await, (1.0, 0.0));
    assert_eq!(answers(&scratch), [format!("{name} {LABEL} true")]);
    browser.press("b").await;
    browser.shows("Photograph 1 of 3").await;
    assert_eq!(
        browser.value("$$('[aria-pressed=true]').map((it) => it.id)").await,
        json!(["class-1", "confident"])
    );
    browser.press("1n").await;
    browser.shows("Photograph 2 of 3").await;

    server.kill();
    browser.press("2c").await;
    browser.shows("may not be saved").await;
    browser.shows("Photograph 2 of 3").await;
    let server = Server::grade(&scratch, &[], 1);
    browser.go(&server.links[0]).await;
    browser.shows("Photograph 2 of 3").await;

    browser.become_tablet().await;
    for (kind, reach) in [("touchStart", 50), ("touchMove", 150), ("touchEnd", 150)] {
        let fingers = [(0, 384 - reach), (1, 384 + reach)]
            .map(|(id, x)| json!({ "id": id, "x": x, "y": 300 }));
        browser
            .devtools("Input.dispatchTouchEvent", json!({ "type": kind, "touchPoints": fingers }))
            .await;
    }
    assert!((view(&browser).await.0 - 3.0).abs() < 0.1);
    for next in ["Photograph 3 of 3", "Finished"] {
        browser.act("#class-1", "click", "").await;
        browser.act("#confident", "click", "").await;
        browser.shows(next).await;
    }
    let sure = format!("{name} {LABEL} true");
    assert_eq!(answers(&scratch), [format!("{name} normal false"), sure.clone(), sure]);
    browser.assert_no_errors().await;
}
