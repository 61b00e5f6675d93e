//! Serves the browser app with a program open.

mod server;
mod site;
mod source;

use std::fmt;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use serde_json::json;
use tiny_http::Server;

use crate::{Device, ErrorKind, PlanOptions, Program, Result};

/// A server on the loopback address that shows one program in the browser app. It stops when dropped.
pub struct Viewer {
    server: Arc<Server>,
    answering: Option<JoinHandle<()>>,
    url: String,
}

/// What the page opens.
pub(crate) struct Opening<'a> {
    /// Names and texts: one program or saved plan, or the files of a dump folder.
    pub files: Vec<(String, String)>,
    pub module: Option<&'a str>,
    pub device: &'a Device,
    pub options: &'a PlanOptions,
}

impl Viewer {
    /// Starts serving. With port 0, the system chooses a free one.
    pub fn start(program: &Program, device: &Device, options: &PlanOptions, port: u16) -> Result<Self> {
        let files = vec![(program.name().to_owned(), String::clone(&program.text))];
        let options = &program.with_dump(options);
        Self::serve(Opening { files, module: None, device, options }, port)
    }

    pub(crate) fn serve(opening: Opening<'_>, port: u16) -> Result<Self> {
        let site = site::Site::find()?;
        let server = Server::http((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            ErrorKind::Io.error(format!("cannot listen on port {port}: {error}\nhelp: choose another, or 0 for any"))
        })?;
        let files: Vec<_> = opening.files.into_iter().map(|(name, text)| json!({"name": name, "text": text})).collect();
        let program =
            json!({"files": files, "module": opening.module, "device": opening.device.0, "options": opening.options.0});
        let (server, content) = (Arc::new(server), Arc::new((site, program.to_string())));
        let url = format!("http://{}{}", server.server_addr(), server::start_page());
        let requests = server.clone();
        let answering = thread::spawn(move || {
            for request in requests.incoming_requests() {
                let content = content.clone();
                // A browser that stops reading must not hold up the others, and one that has left needs no answer.
                thread::spawn(move || server::answer(request, &content.0, &content.1).ok());
            }
        });
        Ok(Self { server, answering: Some(answering), url })
    }

    /// The page's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Opens the page in the user's browser.
    pub fn open_browser(&self) -> Result<()> {
        open::that_detached(&self.url).map_err(|error| ErrorKind::Io.error(format!("cannot start a browser: {error}")))
    }

    /// Serves until the process ends.
    pub fn wait(mut self) {
        self.answering.take().map(JoinHandle::join);
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.server.unblock();
        self.answering.take().map(JoinHandle::join);
    }
}

impl fmt::Debug for Viewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Viewer").field(&self.url).finish()
    }
}
