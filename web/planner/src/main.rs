//! The worker that reads, plans and lays out, so that the page never waits.

mod chart;
mod compare;
mod graph;
mod inspect;
mod intake;
mod overview;
mod planning;
mod search;
mod selection;
mod session;
mod study;
mod table;
mod words;

fn main() {
    let mut session = session::Session::default();
    gantry_web_protocol::channel::serve(move |request| session.handle(request));
}
