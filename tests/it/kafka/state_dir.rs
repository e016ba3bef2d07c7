//! The state folder is only a copy of the state topic: it makes restarts quick, and whatever befalls it loses nothing.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use super::chats::{assert_as_analyzed, chats};
use super::state::EAGER_COMPACTION;
use super::{Instance, Scene, wait_until};

/// Room for a few dialogues.
const CRAMPED: [&str; 3] = ["--keyed", "--memory", "30kB"];

/// Sends the turns from `sent` on, checks all events, and returns the instance, still running.
fn serve_rest(scene: &Scene, turns: &[Value], sent: usize) -> Instance {
    let instance = scene.serve(&CRAMPED).ready();
    scene.send(&turns[sent..]);
    assert_as_analyzed(&scene.events("emotions", turns.len()), turns);
    instance
}

#[test]
fn dialogues_beyond_the_memory_keep_their_context_and_a_restart_reads_only_the_tail() {
    let (scene, turns) = (Scene::new(2), chats(20, 6));
    serve_rest(&scene, &turns[..60], 0).stop();
    let instance = serve_rest(&scene, &turns, 60);
    instance.wait_for_metric("live_dialogues", 20);
    assert!(instance.metric("dialogues_loaded_total") >= 20. && instance.metric("state_bytes") <= 30_000.);
    // Each partition's last checkpoint.
    assert_eq!(instance.metric("restored_records_total"), 2.);
    assert!(!instance.stop().contains("WARN"));
}

#[test]
fn the_disk_cache_has_no_name_and_keeps_to_its_size() {
    let (scene, turns) = (Scene::new(1), chats(10, 4));
    let instance = scene.serve(&["--keyed", "--disk-cache", "10kB"]).ready();
    scene.send(&turns);
    assert_as_analyzed(&scene.events("emotions", turns.len()), &turns);
    let open = fs::read_dir(format!("/proc/{}/fd", instance.pid())).unwrap().flatten().map(|entry| entry.path());
    let in_folder = open.filter(|link| link.read_link().is_ok_and(|path| path.starts_with(scene.state_dir.path())));
    let unnamed: Vec<_> =
        in_folder.flat_map(fs::metadata).filter(|file| file.nlink() == 0).map(|it| it.len()).collect();
    assert!(matches!(unnamed[..], [1..=10_000]), "{unnamed:?}");
}

#[test]
fn a_folder_that_is_old_damaged_deleted_or_anothers_loses_nothing() {
    let (scene, turns) = (Scene::new(1), chats(20, 7));
    let round = |number: usize| serve_rest(&scene, &turns[..20 * (number + 1)], 20 * number);
    round(0).stop();
    let old = scene.copy_state_files();
    round(1).stop();
    old.put_back();
    assert!(!round(2).stop().contains("WARN"));

    // Words change inside the values, which is found only as they are read.
    let mut damaged = scene.copy_state_files();
    let (bytes, path) = &mut damaged.0[0];
    let words: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"arrivals")).collect();
    words.into_iter().for_each(|at| bytes[at] = b'A');
    let path = path.clone();
    damaged.put_back();
    assert!(round(3).stop().contains("checksum"));

    fs::write(&path, "no database").unwrap();
    assert!(round(4).stop().contains("reading all of"));

    let other = Scene::new(1);
    serve_rest(&other, &chats(3, 1), 0).stop();
    fs::copy(&other.state_files()[0], &path).unwrap();
    let instance = round(5);
    assert!(instance.log().contains("does not match the changelog"));

    fs::remove_dir_all(&scene.state_dir).unwrap();
    scene.send(&turns[120..]);
    assert_as_analyzed(&scene.events("emotions", turns.len()), &turns);
    instance.stop();
}

#[test]
fn a_folder_that_is_deleted_during_a_restore_loses_nothing() {
    let (scene, turns) = (Scene::new(1), chats(300, 2));
    serve_rest(&scene, &turns[..500], 0).stop();
    fs::remove_dir_all(&scene.state_dir).unwrap();
    let mut instance = scene.serve(&CRAMPED);
    // A pause between looks could miss the whole restore.
    while scene.state_files().is_empty() {
        assert!(!instance.has_ended());
    }
    instance.signal("STOP");
    fs::remove_dir_all(&scene.state_dir).unwrap();
    instance.signal("CONT");
    scene.send(&turns[500..]);
    assert_as_analyzed(&scene.events("emotions", turns.len()), &turns);
    assert!(instance.stop().contains("reading all of"));
}

#[test]
fn a_copy_that_has_missed_a_tombstone_is_not_trusted() {
    let scene = Scene::new(1);
    scene.create("state", 1, &[&EAGER_COMPACTION[..4], &[("delete.retention.ms", "1000")]].concat());
    let options = ["--keyed", "--alert-rule", "threshold=0.01 count=1"];
    scene.send(&[json!({"dialogue_id": "a", "text": "This is outrageous, I am furious!"})]);
    scene.serve_until(&options, 1);
    let with_the_alert = scene.copy_state_files();

    let instance = scene.serve(&options).ready();
    scene.send(&[json!({"dialogue_id": "a", "action": "close"})]);
    scene.records("alerts", 2);
    wait_until("the alert's tombstone to be compacted away", || {
        scene.send(&[json!({"dialogue_id": "b", "action": "close"})]);
        !scene.read("state").iter().any(|record| record.key.as_ref().unwrap().starts_with(br#"{"alert""#))
    });
    instance.stop();
    with_the_alert.put_back();
    assert!(scene.serve(&options).ready().stop().contains("does not match the changelog"));
}

#[test]
fn deleted_text_leaves_the_folder_while_the_service_runs() {
    let (scene, secret) = (Scene::new(1), "Zq8Xw3Kv7Jp2");
    let holds_it =
        || scene.copy_state_files().0.iter().any(|(bytes, _)| String::from_utf8_lossy(bytes).contains(secret));
    scene.send(&[json!({"dialogue_id": "a", "turn_id": "1", "text": format!("My password is {secret}.")})]);
    scene.serve_until(&["--keyed"], 1);
    assert!(holds_it());
    let _instance = scene.serve(&["--keyed"]).ready();
    scene.send(&[json!({"dialogue_id": "a", "turn_id": "1", "action": "delete"})]);
    wait_until("the text to go", || !holds_it());
}

#[test]
fn a_disk_that_takes_no_more_stops_the_service_and_loses_nothing() {
    let (scene, turns) = (Scene::new(1), chats(300, 1));
    scene.send(&turns);
    let mut serve = scene.command("serve");
    let limit_files = || {
        // SAFETY: it only makes a write past the limit fail, where it would otherwise end the process.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        rlimit::Resource::FSIZE.set(64 << 10, 64 << 10)
    };
    // SAFETY: both calls are plain system calls.
    unsafe { serve.args(CRAMPED).pre_exec(limit_files) };
    Instance::start(&mut serve).fails_with(&["cannot write the state to disk", "make room"]);
    serve_rest(&scene, &turns, turns.len()).stop();
}

#[test]
fn five_hundred_partitions_are_restored_without_a_thread_or_a_client_for_each() {
    let (scene, turns) = (Scene::new(500), chats(20, 2));
    serve_rest(&scene, &turns[..20], 0).stop();
    fs::remove_dir_all(&scene.state_dir).unwrap();
    let (instance, mut threads) = (scene.serve(&CRAMPED), 0);
    wait_until("the restore", || {
        threads = threads.max(instance.status("Threads"));
        instance.log().contains("INFO ready")
    });
    println!("at most {threads} threads, and {}s for each partition", instance.metric("restore_seconds_sum") / 500.);
    assert!(threads < 60, "{threads} threads");
    assert_eq!(instance.metric("restore_seconds_count"), 500.);
    scene.send(&turns[20..]);
    assert_as_analyzed(&scene.events("emotions", turns.len()), &turns);
    instance.stop();
    // They would slow the shared broker down for all later tests.
    ["in", "state"].into_iter().for_each(|topic| scene.delete(topic));
}
