//! Answers the browser's requests.

use std::io::{self, Cursor};

use tiny_http::{Header, Method, Request, Response, StatusCode};

use super::site::Site;

/// What the page fetches to find the program.
const PROGRAM: &str = "program.json";

pub(super) fn start_page() -> String {
    format!("/?open={PROGRAM}")
}

pub(super) fn answer(request: Request, site: &Site, program: &str) -> io::Result<()> {
    if !is_addressed_to_loopback(&request) {
        return respond(request, 403, header("Content-Type", "text/plain"), b"Use 127.0.0.1 or localhost.");
    }
    if !matches!(request.method(), Method::Get | Method::Head) {
        return respond(request, 405, header("Allow", "GET, HEAD"), b"");
    }
    if request.url() == "/" {
        return respond(request, 302, header("Location", &start_page()), b"");
    }
    let path = request.url().split('?').next().unwrap_or_default().trim_start_matches('/');
    let name = if path.is_empty() { "index.html" } else { path };
    let content_type = header("Content-Type", media_type(name));
    let body = if name == PROGRAM { Some(program.as_bytes().into()) } else { site.file(name) };
    match body {
        Some(body) => respond(request, 200, content_type, &body),
        None => respond(request, 404, header("Content-Type", "text/plain"), b"Not found."),
    }
}

/// Another site can point its own name at 127.0.0.1, and could then read the program.
fn is_addressed_to_loopback(request: &Request) -> bool {
    request.headers().iter().filter(|header| header.field.equiv("Host")).all(|host| {
        let host = host.value.as_str();
        matches!(host.rsplit_once(':').map_or(host, |(name, _)| name), "127.0.0.1" | "localhost")
    })
}

fn respond(request: Request, status: u16, main_header: Header, body: &[u8]) -> io::Result<()> {
    let headers = vec![main_header, header("Cache-Control", "no-store"), header("X-Content-Type-Options", "nosniff")];
    let response = Response::new(StatusCode(status), headers, Cursor::new(body), Some(body.len()), None);
    request.respond(response.with_chunked_threshold(usize::MAX))
}

fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).expect("our headers are ASCII")
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript",
        Some("css") => "text/css",
        Some("wasm") => "application/wasm",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        _ => "text/plain; charset=utf-8",
    }
}
