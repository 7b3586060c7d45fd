//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::server::{client, signal};
use crate::support::Scratch;

pub const TAB: &str = "\u{E004}";
pub const ENTER: &str = "\u{E007}";
pub const ESCAPE: &str = "\u{E00C}";
pub const RIGHT: &str = "\u{E014}";

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update \
                     --disable-dev-shm-usage --no-proxy-server --window-size=1280,900";

pub struct Browser {
    driver: Child,
    client: reqwest::Client,
    url: String,
}

impl Browser {
    /// Its profile and downloads go in the scratch folder.
    pub async fn open(scratch: &Scratch, link: &str) -> Self {
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", scratch.path("")).process_group(0);
        let mut driver = command.stdout(Stdio::piped()).spawn().expect("chromedriver is on PATH");
        let port = BufReader::new(driver.stdout.as_mut().unwrap()).lines().find_map(|line| {
            Some(line.unwrap().split_once("successfully on port ")?.1.replace('.', ""))
        });
        let url = format!("http://127.0.0.1:{}/session", port.unwrap());
        let mut browser = Self { driver, client: client(), url };
        // Chromium will not start as root with its sandbox.
        let is_root = scratch.path("").metadata().unwrap().uid() == 0;
        let flags: Vec<_> = FLAGS.split(' ').chain(is_root.then_some("--no-sandbox")).collect();
        let prefs = json!({ "download.default_directory": scratch.path("") });
        let wanted = json!({ "goog:chromeOptions": { "args": flags, "prefs": prefs } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } })).await;
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.go(link).await;
        browser
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        let answer =
            self.client.post(format!("{}{path}", self.url)).json(&body).send().await.unwrap();
        assert!(answer.status().is_success(), "{path} {body}: {}", answer.text().await.unwrap());
        answer.json::<Value>().await.unwrap()["value"].take()
    }

    pub async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters })).await
    }

    pub async fn go(&self, link: &str) {
        self.post("/url", json!({ "url": link })).await;
    }

    /// The value of a JavaScript expression, in which `$` and `$$` select elements.
    pub async fn value(&self, expression: &str) -> Value {
        let script = format!(
            "const $$ = (it) => [...document.querySelectorAll(it)], $ = (it) => $$(it)[0]; return {expression}"
        );
        self.post("/execute/sync", json!({ "script": script, "args": [] })).await
    }

    pub async fn until(&self, condition: &str) {
        for _ in 0..1200 {
            if self.value(condition).await == true {
                return;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("never {condition}:\n{}", self.value("document.body.innerText").await);
    }

    /// Waits until the page shows `text`.
    pub async fn shows(&self, text: &str) {
        let is_idle = "!$('[aria-busy=true]')";
        self.until(&format!("document.body.innerText.includes({text:?}) && {is_idle}")).await;
    }

    /// Clicks an element, or gives it a `value`.
    pub async fn act(&self, selector: &str, action: &str, text: &str) {
        let found = self.value(&format!("$({selector:?})")).await;
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/{action}"), json!({ "text": text })).await;
    }

    pub async fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let source = json!({ "type": "key", "id": "keys", "actions": Value::from_iter(strokes) });
        self.post("/actions", json!({ "actions": [source] })).await;
    }

    /// Presses Tab until the focus is on the element, and then Enter.
    pub async fn tab_to_and_enter(&self, selector: &str) {
        for _ in 0..60 {
            self.press(TAB).await;
            if self.value(&format!("document.activeElement === $({selector:?})")).await == true {
                return self.press(ENTER).await;
            }
        }
        panic!("the keyboard cannot reach {selector}");
    }

    pub async fn drop_files(&self, path: &Path) {
        let data = json!({ "items": [], "files": [path], "dragOperationsMask": 1 });
        for kind in ["dragEnter", "dragOver", "drop"] {
            let event = json!({ "type": kind, "x": 300, "y": 300, "data": data });
            self.devtools("Input.dispatchDragEvent", event).await;
        }
    }

    /// Checks that the page fits a tablet's width, with controls that a finger can hit.
    pub async fn become_tablet(&self) {
        let screen =
            json!({ "width": 768, "height": 1024, "deviceScaleFactor": 1, "mobile": true });
        self.devtools("Emulation.setDeviceMetricsOverride", screen).await;
        assert_eq!(self.value("document.documentElement.scrollWidth").await, 768);
        let small = "$$('button').filter((it) => it.offsetHeight && it.offsetHeight < 44).length";
        assert_eq!(self.value(small).await, 0);
    }

    /// Checks that no script failed, and that the page's policy blocked nothing.
    pub async fn assert_no_errors(&self) {
        let log = self.post("/se/log", json!({ "type": "browser" })).await;
        assert!(log.as_array().unwrap().iter().all(|it| it["source"] == "network"), "{log:#}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        signal("KILL", format!("-{}", self.driver.id()));
        self.driver.wait().unwrap();
    }
}
