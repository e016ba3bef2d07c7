//! The HTTP client, for the schema registry and the identity provider.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};

const TIMEOUT: Duration = Duration::from_secs(10);

/// `ca_file` is trusted in place of the system's authorities. A refusal is an answer, not an error.
pub fn agent(ca_file: Option<&Path>) -> Result<Agent> {
    let roots = ca_file.map_or(Ok(RootCerts::PlatformVerifier), authorities)?;
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots).build();
    let config = Agent::config_builder().tls_config(tls).timeout_global(Some(TIMEOUT)).http_status_as_error(false);
    Ok(config.build().new_agent())
}

pub fn is_url(text: &str) -> bool {
    text.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")))
}

/// The `Authorization` header for `user:password`.
pub fn basic(credentials: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(credentials))
}

fn authorities(path: &Path) -> Result<RootCerts> {
    let mut certificates = Vec::new();
    for item in parse_pem(&fs::read(path)?) {
        if let PemItem::Certificate(certificate) = item? {
            certificates.push(certificate);
        }
    }
    ensure!(!certificates.is_empty(), "it holds no PEM certificate");
    Ok(RootCerts::new_with_certs(&certificates))
}
