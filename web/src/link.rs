//! The page's end of a worker.

use std::cell::RefCell;
use std::rc::Rc;

use gantry_web_protocol::channel::{Heard, unpack};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use web_sys::{ErrorEvent, Event, MessageEvent, Worker, WorkerOptions, WorkerType};

/// Dropping it ends the worker, whatever that is doing.
pub struct Link {
    worker: Worker,
    /// The requests that wait for the worker to start, or `None` once it has.
    waiting: Rc<RefCell<Option<Vec<JsValue>>>>,
    _on_message: Closure<dyn Fn(MessageEvent)>,
    _on_error: Closure<dyn Fn(Event)>,
}

impl Link {
    /// `hear` gets each reply, or the cause of a failure, after which the worker is of no use.
    pub fn start<R: DeserializeOwned>(name: &str, hear: impl Fn(Result<R, String>) + Copy + 'static) -> Self {
        let options = WorkerOptions::new();
        options.set_type(WorkerType::Module);
        options.set_name(name);
        let worker = Worker::new_with_options("static/worker.js", &options).expect("the script is on this server");
        let waiting = Rc::new(RefCell::new(Some(Vec::new())));
        let (started, held) = (worker.clone(), waiting.clone());
        let on_message = Closure::new(move |event: MessageEvent| match Heard::from(event.data()) {
            Heard::Ready => held.take().iter().flatten().for_each(|request| post(&started, request)),
            Heard::Reply(bytes) => hear(unpack(&bytes)),
            Heard::Failure(cause) => hear(Err(cause)),
        });
        let on_error = Closure::new(move |event: Event| {
            event.prevent_default();
            hear(Err(event.dyn_ref().map_or("its script did not load".into(), ErrorEvent::message)));
        });
        worker.set_onmessage(Some(on_message.as_ref().unchecked_ref()));
        worker.set_onerror(Some(on_error.as_ref().unchecked_ref()));
        Self { worker, waiting, _on_message: on_message, _on_error: on_error }
    }

    pub fn send(&self, request: &impl Serialize) {
        let request = serde_wasm_bindgen::to_value(request).expect("requests hold no large integers");
        match &mut *self.waiting.borrow_mut() {
            Some(waiting) => waiting.push(request),
            None => post(&self.worker, &request),
        }
    }
}

fn post(worker: &Worker, request: &JsValue) {
    worker.post_message(request).expect("requests hold only data and blobs");
}

impl Drop for Link {
    fn drop(&mut self) {
        self.worker.set_onmessage(None);
        self.worker.set_onerror(None);
        self.worker.terminate();
    }
}
