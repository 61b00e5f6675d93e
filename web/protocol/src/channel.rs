//! Carries messages. Requests are JavaScript values, since they hold files. Replies are packed into one buffer, which
//! the page takes over without a copy and unpacks many times faster than it could walk an object.

use js_sys::{Array, Uint8Array};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, FileReaderSync, MessageEvent};

use crate::Problem;

/// A JavaScript `Blob`, handed over by reference.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blob(#[serde(with = "serde_wasm_bindgen::preserve")] pub JsValue);

impl Blob {
    fn inner(&self) -> &web_sys::Blob {
        self.0.unchecked_ref()
    }

    pub fn size(&self) -> u64 {
        self.inner().size() as u64
    }

    pub fn start(&self, bytes: i32) -> Self {
        self.inner().slice_with_i32_and_i32(0, bytes).map_or_else(|_| self.clone(), |start| Self(start.into()))
    }

    /// Only a worker can read a blob in this way.
    pub fn bytes(&self) -> Result<Vec<u8>, Problem> {
        let buffer = FileReaderSync::new().and_then(|reader| reader.read_as_array_buffer(self.inner()));
        let unreadable = |_| Problem::new("the file cannot be read: it may have moved or changed, so open it again");
        buffer.map(|buffer| Uint8Array::new(&buffer).to_vec()).map_err(unreadable)
    }

    pub fn text(&self) -> Result<String, Problem> {
        String::from_utf8(self.bytes()?).map_err(|_| Problem::new("the file is not UTF-8 text"))
    }
}

/// Passes every request to `handle`, in a worker. A panic is posted to the page as a string.
pub fn serve<T: DeserializeOwned>(mut handle: impl FnMut(T) + 'static) {
    std::panic::set_hook(Box::new(|panic| drop(scope().post_message(&panic.to_string().into()))));
    let listener = Closure::<dyn FnMut(MessageEvent)>::new(move |event: MessageEvent| {
        handle(serde_wasm_bindgen::from_value(event.data()).expect("the page sends only requests"));
    });
    scope().set_onmessage(Some(listener.into_js_value().unchecked_ref()));
    // Requests that were sent before now would have been lost, so the page waits for this.
    scope().post_message(&JsValue::TRUE).expect("a boolean can be posted");
}

/// Answers the page, from a worker.
pub fn reply(reply: &impl Serialize) {
    let bytes = postcard::to_stdvec(reply).expect("replies are plain data");
    let buffer = Uint8Array::from(bytes.as_slice()).buffer();
    scope().post_message_with_transfer(&buffer, &Array::of1(&buffer)).expect("a buffer can be posted");
}

/// What the page can hear from a worker.
pub enum Heard {
    Ready,
    /// For [`unpack`].
    Reply(Vec<u8>),
    Failure(String),
}

impl From<JsValue> for Heard {
    fn from(data: JsValue) -> Self {
        match data.as_string() {
            Some(failure) => Self::Failure(failure),
            None if data == JsValue::TRUE => Self::Ready,
            None => Self::Reply(Uint8Array::new(&data).to_vec()),
        }
    }
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    postcard::from_bytes(bytes).map_err(|_| "the page and its worker are of different versions; reload the page".into())
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}
