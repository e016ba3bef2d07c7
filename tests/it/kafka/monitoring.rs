//! The files of compose/, on a real Prometheus that scrapes the real service.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::instance::get;
use super::{Scene, wait_until};
use crate::common::run;

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/compose/prometheus/rules.yml");

struct Prometheus {
    address: String,
    process: Child,
    _folder: TempDir,
}

impl Prometheus {
    fn scraping(target: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [RULES],
            "scrape_configs": [{"job_name": "emocause", "static_configs": [{"targets": [target]}]}],
        });
        fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let log = folder.path().join("log");
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address]);
        let process = command.current_dir(&folder).stderr(fs::File::create(&log).unwrap()).spawn().unwrap();
        let prometheus = Self { address, process, _folder: folder };
        wait_until("Prometheus", || fs::read_to_string(&log).unwrap().contains("Server is ready"));
        prometheus
    }

    fn ask(&self, path: &str) -> Value {
        let (status, body) = get(&self.address, &format!("/api/v1/{path}"));
        assert_eq!(status, 200, "{path}: {body}");
        body.parse::<Value>().unwrap()["data"].take()
    }

    fn has_numbers(&self, query: &str) -> bool {
        let answer = self.ask(&format!("query?query={}", urlencoding::encode(query)));
        items(&answer["result"]).any(|series| series["value"][1] != "NaN")
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn sample_feed(count: usize) -> Vec<String> {
    let mut feed = Command::new("compose/feed");
    let mut feed = feed.args(["examples/demo.jsonl", "0"]).stdout(Stdio::piped()).spawn().unwrap();
    let records = BufReader::new(feed.stdout.take().unwrap()).lines().take(count).try_collect().unwrap();
    feed.wait().unwrap();
    records
}

#[test]
fn the_rules_pass_their_promtool_tests() {
    for arguments in [["check", "config", "prometheus.yml"], ["test", "rules", "rules.test.yml"]] {
        let finished = run(Command::new("promtool").args(arguments).current_dir("compose/prometheus"), "");
        assert_eq!(finished.code, Some(0), "{}{}", finished.stdout, finished.stderr);
    }
}

#[test]
fn every_rule_and_dashboard_query_works_on_the_real_metrics() {
    let (scene, feed) = (Scene::new(1), sample_feed(40));
    let instance = scene.serve(&["--config", "compose/emocause.toml", "--log-format", "text"]).ready();
    let prometheus = Prometheus::scraping(&instance.address());
    wait_until("a scrape", || prometheus.has_numbers("emocause_ready"));
    scene.send_raw("in", 0, &feed);
    scene.send_raw("in", 0, &["not a turn"]);
    instance.wait_for_metric("records_total", feed.len() + 1);
    assert_eq!(instance.metric("dead_letters_total"), 1.0);
    wait_until("the alert", || prometheus.has_numbers("ALERTS{alertname='EmocauseDeadLetters'}"));

    let dashboard: Value = include_str!("../../../compose/grafana/dashboards/emocause.json").parse().unwrap();
    let targets = items(&dashboard["panels"]).flat_map(|panel| items(&panel["targets"]));
    let queries = targets.map(|target| target["expr"].as_str().unwrap()).collect_vec();
    assert!(!queries.is_empty());
    for query in queries {
        let query = query.replace("$__rate_interval", "5m").replace("$job", "emocause");
        wait_until(&query, || prometheus.has_numbers(&query));
    }

    // An alert on a misspelt metric would be healthy, and silent for ever.
    let (groups, metric) = (prometheus.ask("rules"), Regex::new(r"[\w:]*emocause_[\w:]+(\{[^}]*\})?").unwrap());
    let rules = items(&groups["groups"]).flat_map(|group| items(&group["rules"])).collect_vec();
    assert!(!rules.is_empty());
    for rule in rules {
        assert_eq!(rule["health"], "ok", "{rule}");
        for series in metric.find_iter(rule["query"].as_str().unwrap()).map(|found| found.as_str()) {
            wait_until(series, || prometheus.has_numbers(series));
        }
    }
}
