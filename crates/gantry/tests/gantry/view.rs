//! `view`'s server, with a stand-in for the app. The browser tests open the real one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Child;

use serde_json::Value;

use crate::support::{Desk, MULTIPLY_ADD, assert_has, finish};

struct Server {
    process: Child,
    address: String,
}

fn desk_with_site() -> Desk {
    let desk = Desk::new();
    desk.write("site/index.html", "the page");
    desk.write("site/app_bg.wasm", "the code");
    desk
}

impl Server {
    fn start(desk: &Desk, arguments: &str) -> Self {
        let mut process =
            desk.command(&format!("view --no-open {arguments}")).env("GANTRY_SITE", "site").spawn().unwrap();
        let mut url = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        let server = Self { process, address: url.split('/').nth(2).unwrap_or_default().into() };
        assert!(url.starts_with("http://127.0.0.1:"), "{url}");
        server
    }

    fn ask(&self, request: &str, host: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn get(&self, path: &str) -> String {
        self.ask(&format!("GET {path}"), &self.address)
    }

    fn program(&self) -> Value {
        serde_json::from_str(self.get("/program.json").split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn it_serves_the_app_and_the_program_with_its_options() {
    let desk = desk_with_site();
    let server = Server::start(&desk, "f.hlo --device a100 --streams 2");
    assert_has(&server.get("/"), &["302", "Location: /?open=program.json"]);
    assert_has(&server.get("/?open=program.json"), &["200", "text/html", "the page"]);
    assert_has(&server.get("/app_bg.wasm"), &["application/wasm", "the code"]);
    let program = server.program();
    assert_eq!(program["files"][0]["text"], MULTIPLY_ADD);
    assert_eq!((&program["device"]["name"], &program["options"]["streams"]), (&"a100".into(), &2.into()));
}

#[test]
fn it_serves_nothing_else_and_no_other_site() {
    let desk = desk_with_site();
    let server = Server::start(&desk, "f.hlo");
    for path in ["/../f.hlo", "/%2e%2e/f.hlo", "/f.hlo", &format!("/{}", desk.path("f.hlo").display())] {
        assert!(server.get(path).starts_with("HTTP/1.1 404"), "{path}");
    }
    assert!(server.ask("GET /program.json", "rebound.invalid").starts_with("HTTP/1.1 403"));
    assert!(server.ask("DELETE /program.json", "localhost").starts_with("HTTP/1.1 405"));
}

#[test]
fn a_folder_gives_only_its_modules_files() {
    let desk = desk_with_site();
    desk.write("dump/module_0001.jit_f.before_optimizations.txt", MULTIPLY_ADD);
    desk.write("dump/module_0002.jit_g.before_optimizations.txt", MULTIPLY_ADD);
    desk.write("dump/notes.txt", "private");
    assert_eq!(Server::start(&desk, "dump").program()["files"].as_array().unwrap().len(), 2);
    assert_eq!(Server::start(&desk, "dump --module g").program()["module"], "module_0002.jit_g");
}

#[test]
fn a_port_in_use_is_named() {
    let desk = desk_with_site();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let mut view = desk.command(&format!("view f.hlo --no-open --port {port}"));
    finish(view.env("GANTRY_SITE", "site"), "").fails(&[&format!("port {port}")]);
}
