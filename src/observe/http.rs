//! The HTTP endpoints.

use std::io::Cursor;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use tiny_http::{Header, Method, Request, Response, Server};

use super::Monitor;

const TEXT: &str = "text/plain; charset=utf-8";

/// Answers from a thread of its own for as long as the process runs.
pub fn listen(address: &str, monitor: Arc<Monitor>) -> Result<SocketAddr> {
    let server = Server::http(address)
        .map_err(|error| anyhow!("cannot listen on {address}: {error}; choose another HOST:PORT with --http"))?;
    let bound = server.server_addr().to_ip().context("the HTTP server has no address")?;
    thread::Builder::new().name("http".into()).spawn(move || {
        for request in server.incoming_requests() {
            let response = answer(&request, &monitor);
            // A client that is slow, or has gone, must not hold up the probes.
            let _ = thread::Builder::new().spawn(move || request.respond(response));
        }
    })?;
    Ok(bound)
}

fn answer(request: &Request, monitor: &Monitor) -> Response<Cursor<Vec<u8>>> {
    let verdict = |faults: Vec<String>| match faults.is_empty() {
        true => (200, TEXT, "ok\n".into()),
        false => (503, TEXT, faults.join("\n") + "\n"),
    };
    let (status, kind, body) = match request.url().split('?').next().unwrap_or_default() {
        _ if !matches!(request.method(), Method::Get | Method::Head) => (405, TEXT, "use GET\n".into()),
        "/healthz" => verdict(monitor.health.stalls()),
        "/readyz" => verdict(monitor.health.obstacles()),
        "/info" => (200, "application/json", info(monitor)),
        "/metrics" => match monitor.metrics.render(monitor.health.obstacles().is_empty()) {
            Ok(text) => (200, prometheus::TEXT_FORMAT, text),
            Err(error) => (500, TEXT, format!("{error}\n")),
        },
        _ => (404, TEXT, "try /metrics, /healthz, /readyz or /info\n".into()),
    };
    let kind = Header::from_bytes("Content-Type", kind).expect("the types above are ASCII");
    Response::from_data(body).with_status_code(status).with_header(kind)
}

/// The model's fields are null until it is loaded.
fn info(monitor: &Monitor) -> String {
    let model = monitor.model.get();
    let info = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "model": model.map(|model| &model.id),
        "kind": model.map(|model| model.kind),
        "precision": model.map(|model| model.precision),
        "device": model.map(|model| &model.device),
        "threads": model.map(|model| model.threads),
    });
    format!("{info}\n")
}
