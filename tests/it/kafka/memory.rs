//! Resident memory with 100,000 live dialogues, under the default budget.

use std::ops::Range;
use std::time::{Duration, Instant};
use std::{fs, thread};

use itertools::Itertools;
use serde_json::json;

use super::chats::chats;
use super::{Instance, Scene, wait_until};

const DIALOGUES: usize = 100_000;
const TURNS: usize = 10;
const TEXT_BYTES: usize = 80;
/// These are in MiB. `BESIDES` is what the docs tell operators to add to `--memory`.
const GIB: f64 = 1024.;
const BUDGET: f64 = 840.;
const BESIDES: f64 = 256.;

/// Sends 10-turn dialogues with these numbers. A turn has 80 bytes of text, a speaker and a meta field.
///
/// Each turn keeps its own text and vector, so repeated words take as much memory as new ones and far less time.
/// The first dialogues have new ones, which fill the model's cache.
fn send(scene: &Scene, dialogues: Range<usize>) {
    const AT_ONCE: usize = 1000;
    let lines = chats(AT_ONCE, TURNS);
    for first in dialogues.clone().step_by(AT_ONCE) {
        let turns = lines.iter().zip(0..).map(|(line, index)| {
            let field = |name: &str| line[name].as_str().unwrap();
            let words =
                if first == dialogues.start { field("text") } else { lines[index % 400]["text"].as_str().unwrap() };
            let padded =
                format!("{words} I wrote to you about this last week, and again on Monday, as you can see above.");
            let mut turn = line.clone();
            turn["dialogue_id"] = json!(format!("{first}-{}", field("dialogue_id")));
            turn["speaker"] = json!(format!("{}-{first}", field("role")));
            turn["text"] = json!(padded[..padded.floor_char_boundary(TEXT_BYTES)]);
            turn["meta"] = json!({"queue": "billing"});
            turn
        });
        scene.send(&turns.collect_vec());
    }
}

/// Waits for so many events, and returns the peak of resident memory in MiB.
fn peak_after(stage: &str, instance: &Instance, events: usize) -> f64 {
    let started = Instant::now();
    for step in (0..=events).step_by(20_000) {
        wait_until("more events", || {
            // Scraping without a pause would take the model's core.
            thread::sleep(Duration::from_secs(1));
            instance.metric("events_total") >= step as f64
        });
    }
    let status = fs::read_to_string(format!("/proc/{}/status", instance.pid())).unwrap();
    let peak =
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.;
    let [live, evicted, state] =
        ["live_dialogues", "dialogues_evicted", "state_bytes"].map(|name| instance.metric(name));
    let (state, took) = (state / 1024. / 1024., started.elapsed());
    println!(
        "{stage}: {peak:.0} MiB at the peak; {live} live, {evicted} evicted, state_bytes {state:.0} MiB; {took:.0?}"
    );
    peak
}

#[test]
#[ignore = "takes many minutes; docs/reliability.md has the command"]
fn a_hundred_thousand_dialogues_fit_in_a_gibibyte_and_more_keep_to_the_budget() {
    let (scene, options) = (Scene::new(4), ["--partitions", "8", "--quiet-after", "24h"]);
    send(&scene, 0..DIALOGUES);
    let instance = scene.serve(&options);
    let filled = peak_after("from a backlog", &instance, DIALOGUES * TURNS);
    let live = instance.metric("live_dialogues");
    instance.stop();

    let started = Instant::now();
    let instance = scene.serve(&options).ready();
    println!("restored in {:.0?}", started.elapsed());
    send(&scene, DIALOGUES..2 * DIALOGUES);
    let replaced = peak_after("restored, then as many again", &instance, DIALOGUES * TURNS);
    assert_eq!(live, DIALOGUES as f64);
    assert!(filled < GIB && replaced < BUDGET + BESIDES);
}
