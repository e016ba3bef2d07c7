//! One broker that denies by default, with a listener for each kind of login.

mod administrator;
mod identity;
mod logins;
mod permissions;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::{Broker, Scene};
use crate::common::{emocause, run};

const PASSWORD: &str = "hunter2-correct-horse";

/// An authority, the certificates that it signs, and the key that signs tokens.
const KEYS: &str = r#"
    set -e
    new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" "${@:2}"; }
    signed=(-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE)
    new ca -nodes
    new broker -nodes "${signed[@]}" -addext subjectAltName=IP:127.0.0.1
    new mutual -passout "pass:$0" "${signed[@]}"
    cat broker.key >>broker.pem
    openssl genrsa -out tokens.key 2048
"#;

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
    run(Command::new("bash").args(["-c", KEYS, PASSWORD]).current_dir(&folder), "").exited(0);
    folder
});

fn file(name: &str) -> String {
    FOLDER.join(name).display().to_string()
}

/// By its distance from the broker's first port, where the tests' own clients may do anything.
#[derive(Clone, Copy)]
enum Listener {
    Tls = 2,
    MutualTls,
    Sasl,
}

/// Of its users, only `emocause` is held to ACLs. A login that gave any other name would be denied.
static BROKER: LazyLock<Broker> = LazyLock::new(|| {
    let (ca, keystore, keys) = (file("ca.pem"), file("broker.pem"), identity::publish_keys());
    Broker::start(|port| {
        let [controller, tls, mutual, sasl] = [1, 2, 3, 4].map(|step| format!("127.0.0.1:{}", port + step));
        let (own, security) = ("listener.name.sasl", "org.apache.kafka.common.security");
        let properties = format!(
            r#"listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://{controller},TLS://{tls},MUTUAL://{mutual},SASL://{sasl}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL
            num.network.threads=1
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS;User:CN=mutual;User:plain;User:scram;User:{subject}
            ssl.keystore.type=PEM
            ssl.keystore.location={keystore}
            ssl.truststore.type=PEM
            ssl.truststore.location={ca}
            listener.name.mutual.ssl.client.auth=required
            {own}.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
            {own}.plain.sasl.jaas.config={security}.plain.PlainLoginModule required user_plain="{PASSWORD}" user_emocause="{PASSWORD}";
            {own}.scram-sha-256.sasl.jaas.config={security}.scram.ScramLoginModule required;
            {own}.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
            {own}.oauthbearer.sasl.jaas.config={security}.oauthbearer.OAuthBearerLoginModule required;
            {own}.oauthbearer.sasl.server.callback.handler.class={security}.oauthbearer.OAuthBearerValidatorCallbackHandler
            {own}.oauthbearer.connections.max.reauth.ms=3600000
            sasl.oauthbearer.jwks.endpoint.url={keys}
            sasl.oauthbearer.expected.audience=kafka
            sasl.oauthbearer.clock.skew.seconds=1
            -Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}"#,
            subject = identity::SUBJECT,
        );
        properties.lines().map(|line| line.trim().to_owned()).collect()
    })
});

fn address(listener: Listener) -> String {
    let port: u16 = BROKER.address.rsplit_once(':').unwrap().1.parse().unwrap();
    format!("127.0.0.1:{}", port + listener as u16)
}

/// `properties` go in the environment, one a line.
fn command(scene: &Scene, name: &str, listener: Listener, properties: &str) -> Command {
    let protocol = if matches!(listener, Listener::Sasl) { "SASL_SSL" } else { "SSL" };
    let properties = format!("{properties}\nsecurity.protocol={protocol}\nssl.ca.location={}", file("ca.pem"));
    let mut command = emocause();
    command.args([name, "--brokers", &address(listener), "--output-prefix", &scene.name]);
    command.env("EMOCAUSE_INPUT_TOPIC", scene.topic("in"));
    command.env("EMOCAUSE_PARTITIONS", "1").env("EMOCAUSE_KAFKA_PROPERTY", properties);
    command
}

fn password(mechanism: &str, user: &str, password: &str) -> String {
    format!("sasl.mechanism={mechanism}\nsasl.username={user}\nsasl.password={password}")
}
