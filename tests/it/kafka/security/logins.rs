//! Each kind of login works, fails clearly, and keeps its secrets.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use super::administrator::administer;
use super::identity::{Provider, token};
use super::{BROKER, Listener, PASSWORD, command, file, password};
use crate::common::{emocause, run};
use crate::kafka::chats::chats;
use crate::kafka::{Instance, Scene, wait_until};

/// Serves a dialogue with every log on, doing `meanwhile` in its middle. Returns all that it showed.
#[track_caller]
fn serves(scene: &Scene, mut serve: Command, meanwhile: impl FnOnce(&Instance)) -> String {
    serve.args(["--log-level", "trace", "-Xdebug=conf,security,broker,protocol"]);
    let (instance, turns) = (Instance::start(&mut serve).ready(), chats(1, 2));
    scene.send(&turns[..1]);
    scene.events("emotions", 1);
    meanwhile(&instance);
    scene.send(&turns[1..]);
    assert_eq!(scene.events("emotions", 2)[1]["context_turns"], 2);
    let pages = ["/info", "/metrics", "/readyz"].map(|path| instance.get(path).1).concat();
    let shown = pages + &instance.stop() + &run(serve.arg("--help"), "").exited(0).stdout;
    assert!(shown.contains("librdkafka: CONF") && shown.contains("EMOCAUSE_KAFKA_PROPERTY"));
    assert!(!shown.contains(PASSWORD));
    shown
}

#[track_caller]
fn serves_with(listener: Listener, properties: &str) {
    let scene = Scene::on(&BROKER, 1);
    serves(&scene, command(&scene, "serve", listener, properties), |_| {});
}

fn token_in(path: &str) -> String {
    format!("sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=file://{path}")
}

#[test]
fn tls() {
    serves_with(Listener::Tls, "");
}

#[test]
fn mutual_tls_with_the_keys_password_in_a_file() {
    let (scene, config) = (Scene::on(&BROKER, 1), file("mutual.toml"));
    fs::write(&config, format!("[kafka-property]\nssl.key.password = '{PASSWORD}'")).unwrap();
    let properties =
        format!("ssl.certificate.location={}\nssl.key.location={}", file("mutual.pem"), file("mutual.key"));
    let mut serve = command(&scene, "serve", Listener::MutualTls, &properties);
    serve.args(["--config", &config]);
    serves(&scene, serve, |_| {});
}

#[test]
fn plain() {
    serves_with(Listener::Sasl, &password("PLAIN", "plain", PASSWORD));
}

#[test]
fn scram() {
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let user = format!("--bootstrap-server {} --user scram", BROKER.address);
        administer(&format!("kafka-configs.sh {user} --alter --add-config '{mechanism}=[password={PASSWORD}]'"));
        serves_with(Listener::Sasl, &password(mechanism, "scram", PASSWORD));
    }
}

#[test]
fn tokens_from_a_provider_are_renewed_and_its_outage_is_waited_out() {
    let (scene, provider) = (Scene::on(&BROKER, 1), Provider::start());
    let serve = command(&scene, "serve", Listener::Sasl, &provider.properties(PASSWORD));
    let shown = serves(&scene, serve, |instance| {
        let before = provider.issued().len();
        wait_until("a renewal", || provider.issued().len() > before);
        provider.set_down(true);
        instance.wait_for_log("cannot get a token for Kafka");
        instance.wait_for_status("/readyz", 503);
        provider.set_down(false);
    });
    assert!(provider.issued().iter().all(|token| !shown.contains(token)));
}

#[test]
fn a_token_file_is_read_again_before_its_token_expires() {
    let (scene, path) = (Scene::on(&BROKER, 1), file("token"));
    let (first, second) = (token(20), token(3600));
    fs::write(&path, format!("{first}\n")).unwrap();
    let expired = Instant::now() + Duration::from_secs(22);
    let shown = serves(&scene, command(&scene, "serve", Listener::Sasl, &token_in(&path)), |_| {
        fs::write(&path, &second).unwrap();
        wait_until("the first token to expire", || Instant::now() > expired);
    });
    assert!(!shown.contains(&first) && !shown.contains(&second));
}

#[test]
fn a_failed_login_says_why_and_shows_no_secret() {
    let (scene, wrong, stale) = (Scene::on(&BROKER, 1), format!("{PASSWORD}-not"), file("stale-token"));
    fs::write(&stale, token(-60)).unwrap();
    let cases = [
        (Listener::Sasl, password("PLAIN", "plain", &wrong), "Invalid username or password"),
        (Listener::Sasl, Provider::start().properties(&wrong), "answered 401 Unauthorized (invalid_client)"),
        (Listener::Sasl, token_in(&stale), "the token expired"),
        (Listener::Tls, format!("ssl.ca.location={}", file("mutual.pem")), "certificate verify failed"),
        (Listener::MutualTls, String::new(), "cannot reach Kafka"),
    ];
    let start = |(listener, properties, why): (_, String, _)| {
        (Instance::start(&mut command(&scene, "serve", listener, &properties)), why)
    };
    for (instance, why) in cases.map(start) {
        assert!(!instance.fails_with(&[why]).contains(PASSWORD));
    }
}

#[test]
fn a_login_that_cannot_work_is_misuse() {
    let tokens = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER";
    let url = format!("{tokens}\nsasl.oauthbearer.token.endpoint.url=https://");
    for (properties, why) in [
        (password("PLAIN", "plain", PASSWORD), "no effect without -X security.protocol"),
        (tokens.to_owned(), "OAUTHBEARER needs -X sasl.oauthbearer.token.endpoint.url"),
        (format!("{url}127.0.0.1/token"), "sasl.oauthbearer.client.secret"),
        (format!("{url}app:{PASSWORD}@127.0.0.1/token"), "no password in it"),
    ] {
        let mut check = emocause();
        check.args(["check", "--brokers", &BROKER.address, "--input-topic", "in"]);
        let error = run(check.env("EMOCAUSE_KAFKA_PROPERTY", properties), "").exited(2).stderr;
        assert!(error.contains(why) && !error.contains(PASSWORD), "{error}");
    }
}
