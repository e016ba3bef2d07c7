//! The ACLs that `check` asks for are those of docs/security.md, and `serve` needs no others.

use itertools::Itertools;

use super::administrator::administer;
use super::{BROKER, Listener, PASSWORD, address, command, password};
use crate::common::{Finished, run};
use crate::kafka::chats::{assert_as_analyzed, chats};
use crate::kafka::{Instance, Scene, wait_for, wait_until};

fn as_user(scene: &Scene, name: &str) -> std::process::Command {
    command(scene, name, Listener::Sasl, &password("PLAIN", "emocause", PASSWORD))
}

fn check(scene: &Scene) -> Finished {
    run(&mut as_user(scene, "check"), "")
}

fn calls(text: &str, tool: &str) -> String {
    text.lines().filter(|line| line.starts_with(tool)).join("\n")
}

/// The commands under a heading, with the scene's names.
fn documented(scene: &Scene, heading: &str) -> String {
    let section = include_str!("../../../../docs/security.md").split_once(heading).unwrap().1;
    let block = section.split("```").nth(1).unwrap().replace(" \\\n ", "");
    let renamed = block.replace(" emocause", &format!(" {}", scene.name)).replace("chats", &scene.topic("in"));
    calls(&renamed.replace("kafka:9093", &address(Listener::Sasl)), "kafka-acls.sh")
}

#[test]
fn what_check_asks_for_is_documented_and_is_enough() {
    let (scene, turns) = (Scene::on(&BROKER, 1), chats(2, 4));
    scene.create("state", 1, &[("cleanup.policy", "delete")]);
    scene.send(&turns[..4]);
    Instance::start(&mut as_user(&scene, "serve")).fails_with(&["permission"]);

    let Finished { stdout: report, stderr, .. } = check(&scene).exited(1);
    assert_eq!(calls(&report, "kafka-acls.sh"), documented(&scene, "## Permissions"), "{stderr}");
    assert_eq!(scene.partitions("emotions"), 0);
    administer(&calls(&report, "kafka-"));

    // Only now may it see the settings.
    let report =
        wait_for("the grants", || Some(check(&scene).exited(1).stdout).filter(|it| !it.contains("kafka-acls")));
    assert!(report.contains("has cleanup.policy=delete"), "{report}");
    administer(&calls(&report, "kafka-"));
    wait_until("check to pass", || check(&scene).code == Some(0));

    // A restore, a dead letter, a purge and both guarantees, which between them use every permission.
    let first = Instance::start(&mut as_user(&scene, "serve")).ready();
    scene.events("emotions", 4);
    let mut log = first.stop();
    let second = Instance::start(as_user(&scene, "serve").args(["--guarantee", "at-least-once"])).ready();
    scene.send_raw("in", 0, &["not a turn"]);
    scene.send(&turns[4..]);
    assert_as_analyzed(&scene.events("emotions", turns.len()), &turns);
    scene.records("dead-letters", 1);
    wait_until("a purge", || scene.extents("rekey")[0].0 > 0);
    log += &second.stop();
    assert!(log.contains("restored") && !log.to_lowercase().contains("authoriz"), "{log}");

    administer(&documented(&scene, "### For `replay`"));
    assert!(run(&mut as_user(&scene, "replay"), "").exited(0).stdout.contains("replayed 1"));

    // Being allowed to see a resource is not taken for being allowed to use it.
    let acls = format!("kafka-acls.sh --bootstrap-server {}", address(Listener::Sasl));
    let (name, user) = (&scene.name, "User:emocause");
    let lost = [
        format!("--operation Read --group {name}.rekey"),
        format!("--operation Delete --topic {name}.rekey"),
        format!("--operation Write --transactional-id {name}- --resource-pattern-type prefixed"),
    ];
    for acl in &lost {
        let resource = acl.splitn(3, ' ').last().unwrap();
        administer(&format!("{acls} --add --allow-principal {user} --operation Describe {resource}"));
        administer(&format!("{acls} --remove --force --allow-principal {user} {acl}"));
    }
    let expected = lost.map(|acl| format!("{acls} --add --allow-principal {user} {acl}")).join("\n");
    assert_eq!(calls(&check(&scene).exited(1).stdout, "kafka-"), expected);
}

#[test]
fn a_write_that_is_denied_stops_serve_and_is_not_tried_for_ever() {
    let scene = Scene::on(&BROKER, 1);
    administer(&calls(&check(&scene).exited(1).stdout, "kafka-"));
    wait_until("check to pass", || check(&scene).code == Some(0));
    let (address, topic) = (address(Listener::Sasl), scene.topic("emotions"));
    administer(&format!(
        "kafka-acls.sh --bootstrap-server {address} --add --deny-principal User:emocause --operation Write --topic {topic}"
    ));
    let instance = Instance::start(&mut as_user(&scene, "serve")).ready();
    scene.send(&chats(1, 2));
    let log = instance.fails_with(&["permission"]);
    assert!(!log.contains("going back to the last commit"), "{log}");
}

#[test]
fn reasons_needs_only_what_is_documented() {
    let scene = Scene::on(&BROKER, 1);
    scene.create("emotions", 1, &[]);
    administer(&documented(&scene, "### For `reasons --brokers`"));
    run(&mut as_user(&scene, "reasons"), "").exited(0);
}
