//! `emocause demo`.

use serde_json::Value;

use crate::common::{emocause, run};

#[test]
fn the_demo_shows_each_turn_as_analyze_judges_it() {
    let folder = tempfile::tempdir().unwrap();
    let demo = run(emocause().arg("demo").current_dir(&folder), "").exited(0);
    assert!(!demo.stderr.contains("WARN"), "{}", demo.stderr);

    let chats = include_str!("../../examples/demo.jsonl");
    let analyzed = run(emocause().args(["analyze", "--format", "text"]), chats).exited(0).stdout;
    let mut shown = demo.stdout.lines();
    for line in analyzed.lines().filter(|line| !line.to_lowercase().contains("alert")) {
        assert!(shown.any(|shown| shown == line), "no {line:?} in:\n{}", demo.stdout);
    }
    let closes = chats.lines().filter(|line| serde_json::from_str::<Value>(line).unwrap()["action"] == "close").count();
    assert_eq!(demo.stdout.matches("Summary:").count(), closes);
    assert!(demo.stdout.contains("because of") && demo.stdout.contains("Who needed a person"));
}
