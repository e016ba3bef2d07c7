//! A headless Chromium, driven through WebDriver.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    driver: Child,
    url: String,
    folder: TempDir,
}

impl Browser {
    pub fn showing(page: &str) -> Self {
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.expect("chromedriver is missing; scripts/test installs it");
        let mut said = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = said.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', ""))).unwrap();
        let mut browser =
            Self { driver, url: format!("http://127.0.0.1:{port}/session"), folder: TempDir::new().unwrap() };

        // Chromium's sandbox cannot start as root, which is how containers run tests.
        let args = ["--headless", "--no-sandbox", "--window-size=1400,900", "--host-resolver-rules=MAP * ~NOTFOUND"];
        let session =
            browser.post("", json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}}}}));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        let file = browser.folder.path().join("page.html");
        fs::write(&file, page).unwrap();
        browser.post("/url", json!({"url": format!("file://{}", file.display())}));
        browser
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each element that matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let texts = self.evaluate(&format!("[...document.querySelectorAll({selector:?})].map(it => it.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    pub fn point_at(&self, selector: &str) {
        let element = self.evaluate(&format!("document.querySelector({selector:?})"));
        let moves = json!([{"type": "pointerMove", "origin": element, "x": 0, "y": 0}]);
        self.post("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": moves}]}));
    }

    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": strokes.collect::<Value>()}]}),
        );
    }

    pub fn tab_to(&self, selector: &str) {
        let reached = (0..50).any(|_| {
            self.press(TAB);
            self.evaluate(&format!("document.activeElement.matches({selector:?})")) == true
        });
        assert!(reached, "Tab never reaches {selector}");
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let request =
            ureq::post(format!("{}{path}", self.url)).config().proxy(None).http_status_as_error(false).build();
        let mut response = request.send_json(body).unwrap();
        let mut answer: Value = response.body_mut().read_json().unwrap();
        assert!(response.status().is_success(), "{answer}");
        answer["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        ureq::delete(&self.url).config().proxy(None).build().call().ok();
        self.driver.kill().ok();
        self.driver.wait().ok();
    }
}
