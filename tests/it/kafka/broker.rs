//! A broker that lasts no longer than the test process.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};

use rdkafka::ClientConfig;

use super::{signal, wait_until};

/// These make faults quick to notice and compaction quick to run.
const PROPERTIES: [&str; 5] = [
    "group.min.session.timeout.ms=1000",
    "broker.session.timeout.ms=3000",
    "broker.heartbeat.interval.ms=500",
    "log.cleaner.backoff.ms=500",
    "auto.create.topics.enable=false",
];

/// Runs the script until it ends or its standard input closes, as it does however the tests end.
const SUPERVISOR: &str = r#"
    data=$1; shift
    "$0" --data "$data" "$@" & script=$!
    exec 3<&0 >/dev/null
    { read -r keep <&3; [ -n "$keep" ] || { kill -KILL "$(cat "$data/pid")"; sleep 1; rm -rf "$data"; }; } 2>/dev/null &
    wait $script
"#;

pub struct Broker {
    pub address: String,
    port: u16,
    data: PathBuf,
    properties: Vec<String>,
    supervisor: Mutex<Child>,
}

impl Broker {
    /// For tests that leave the broker itself alone.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Broker> = OnceLock::new();
        SHARED.get_or_init(|| Self::start(|_| Vec::new()))
    }

    /// `properties` is given the port, after which one more is taken.
    pub fn start(properties: impl FnOnce(u16) -> Vec<String>) -> Self {
        // Below the ports that the system hands out, so that no client takes it during a restart.
        let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
        let port = std::iter::repeat_with(|| fastrand::u16(2000..3000) * 10).find(|&it| is_free(it) && is_free(it + 1));
        let (port, data) = (port.unwrap(), tempfile::tempdir().unwrap().keep());
        let properties: Vec<_> = PROPERTIES.map(String::from).into_iter().chain(properties(port)).collect();
        let supervisor = Mutex::new(launch(port, &data, &properties));
        Self { address: format!("127.0.0.1:{port}"), port, data, properties, supervisor }
    }

    /// `TERM` for an orderly shutdown, `KILL` for a crash. The data stays.
    pub fn stop(&self, how: &str) {
        self.signal(how);
        let mut supervisor = self.supervisor.lock().unwrap();
        wait_until("the broker to stop", || supervisor.try_wait().unwrap().is_some());
    }

    pub fn signal(&self, name: &str) {
        signal(name, fs::read_to_string(self.data.join("pid")).unwrap().trim().parse().unwrap());
    }

    pub fn start_again(&self) {
        let mut old =
            std::mem::replace(&mut *self.supervisor.lock().unwrap(), launch(self.port, &self.data, &self.properties));
        std::io::Write::write_all(old.stdin.as_mut().unwrap(), b"keep\n").unwrap();
        old.wait().unwrap();
    }

    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.address).set("reconnect.backoff.max.ms", "500");
        config
    }
}

fn launch(port: u16, data: &Path, properties: &[String]) -> Child {
    let mut supervisor = (Command::new("bash").args(["-c", SUPERVISOR]))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka"))
        .arg(data)
        .args(["--port", &port.to_string()])
        .args(properties)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(fs::File::create(data.join("script.log")).unwrap())
        .spawn()
        .unwrap();
    let mut address = String::new();
    BufReader::new(supervisor.stdout.as_mut().unwrap()).read_line(&mut address).unwrap();
    assert_eq!(address.trim(), format!("127.0.0.1:{port}"), "{:?}", fs::read_to_string(data.join("script.log")));
    supervisor
}
