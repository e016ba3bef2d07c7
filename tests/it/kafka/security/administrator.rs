//! Carries out commands for Kafka's tools, as an administrator would.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use super::{BROKER, Listener, address, file};
use crate::common::run;

/// It ends when the tests do, since its input closes.
static TOOLS: LazyLock<Mutex<Child>> = LazyLock::new(|| {
    let jars = run(Command::new("scripts/kafka").arg("--install"), "").exited(0).stdout;
    let mut java = Command::new("java");
    java.args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp"]);
    java.arg(format!("{}/*", jars.trim())).arg("tests/it/kafka/security/Tools.java");
    java.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(fs::File::create(file("tools.log")).unwrap());
    Mutex::new(java.spawn().unwrap())
});

/// Has a real shell read the script, and prints each call's words.
const STAND_INS: &str = r#"
    words() { local IFS=$'\t'; echo "$*"; }
    for tool in kafka-acls.sh kafka-configs.sh kafka-topics.sh; do eval "$tool() { words $tool \"\$@\"; }"; done
"#;

#[track_caller]
pub fn administer(script: &str) {
    let script = script.replace(&address(Listener::Sasl), &BROKER.address);
    let calls = run(Command::new("bash").arg("-eu"), format!("{STAND_INS}{script}")).exited(0).stdout;
    assert!(!calls.is_empty());
    for call in calls.lines() {
        let mut status = String::new();
        let mut tools = TOOLS.lock().unwrap();
        writeln!(tools.stdin.as_mut().unwrap(), "{call}").unwrap();
        BufReader::new(tools.stdout.as_mut().unwrap()).read_line(&mut status).unwrap();
        drop(tools);
        assert_eq!(status, "0\n", "{call}\n{}", fs::read_to_string(file("tools.log")).unwrap());
    }
}
