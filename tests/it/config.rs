//! Options from the command line, the environment and a file.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Finished, emocause, lines, run};

fn analyze_with(file: &str, variables: &[(&str, &str)], options: &[&str]) -> Finished {
    let config = tempfile::NamedTempFile::new().unwrap();
    fs::write(&config, file).unwrap();
    let mut command = emocause();
    command.arg("analyze").args(options).env("EMOCAUSE_CONFIG", config.path()).envs(variables.iter().copied());
    run(&mut command, lines(&vec![json!({"dialogue_id": "d", "text": "Hello"}); 4]))
}

#[test]
fn the_command_line_wins_over_variables_and_those_over_the_file() {
    let last = |variables, options| {
        let file = "window = 1\ninclude_text = true\nall-pairs = false";
        let event = analyze_with(file, variables, options).exited(0).json_lines().pop().unwrap();
        (event["context_turns"].as_u64().unwrap(), event.get("text").is_some(), event.get("pairs").is_some())
    };
    assert_eq!(last(&[("EMOCAUSE_WINDOW", "")], &[]), (1, true, false));
    let variables = [("EMOCAUSE_WINDOW", "2"), ("EMOCAUSE_INCLUDE_TEXT", "false"), ("EMOCAUSE_ALL_PAIRS", "1")];
    assert_eq!(last(&variables, &[]), (2, false, true));
    assert_eq!(last(&variables, &["--window", "3", "--", "-"]), (3, false, true));
}

#[test]
fn a_wrong_file_is_misuse_and_is_not_quoted() {
    let cases = [
        ("windw = 3", "unknown key `windw`"),
        ("window = 0", "--window"),
        ("all-pairs = 'yes'", "true or false"),
        ("\nmask-key = \"hunter2", "line 2"),
    ];
    for (file, cause) in cases {
        let stderr = analyze_with(file, &[], &[]).exited(2).stderr;
        assert!(stderr.contains(cause) && !stderr.contains("hunter2"), "{stderr}");
    }
}

#[test]
fn help_names_variables_but_shows_no_values() {
    let help = analyze_with("mask-key = 'hunter2'", &[("EMOCAUSE_SCHEMA_REGISTRY_AUTH", "a:hunter2")], &["--help"]);
    let help = help.exited(0).stdout;
    assert!(help.contains("EMOCAUSE_SCHEMA_REGISTRY_AUTH") && !help.contains("hunter2"));
}

#[test]
fn json_logs_hold_the_final_error_too() {
    let stderr = analyze_with("log-format = 'json'", &[], &["no-such-file"]).exited(1).stderr;
    let log: Value = stderr.parse().unwrap();
    assert!(log["level"] == "ERROR" && log["message"].as_str().unwrap().contains("cannot open no-such-file"));
}

#[test]
fn kafka_properties_are_merged_by_key() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = tempfile::NamedTempFile::new().unwrap();
    let file = format!("brokers = '{}'\ninput-topic = ['a', 'b']\n", silent.local_addr().unwrap());
    fs::write(&config, file + "[kafka-property]\nno.such.property = 1").unwrap();
    let mut command = emocause();
    command.args(["serve", "--http", "127.0.0.1:0", "-X", "linger.ms=5", "--config"]).arg(config.path());
    let stderr = run(command.env("EMOCAUSE_KAFKA_PROPERTY", "client.id=a\nclient.rack=b"), "").stderr;
    assert!(stderr.contains("no.such.property"), "{stderr}");
}
