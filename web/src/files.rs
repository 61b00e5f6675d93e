//! Files in and out of the page.

use gantry_web_protocol::File;
use gantry_web_protocol::channel::Blob;
use js_sys::{Array, Function, Promise, Reflect, Uint8Array};
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    DataTransfer, FileList, FileSystemDirectoryEntry, FileSystemEntry, FileSystemFileEntry, HtmlAnchorElement,
    Response, Url,
};

use crate::state::State;

fn blob_of(part: &JsValue) -> Blob {
    Blob(web_sys::Blob::new_with_blob_sequence(&Array::of1(part)).expect("anything can be part of a blob").into())
}

pub fn blob(bytes: &[u8]) -> Blob {
    blob_of(&Uint8Array::from(bytes))
}

fn named(file: web_sys::File) -> File {
    File { name: file.name(), blob: Blob(file.into()) }
}

pub fn listed(list: Option<FileList>) -> Vec<File> {
    list.iter().flat_map(|list| (0..list.length()).filter_map(|index| list.get(index))).map(named).collect()
}

/// The files of a drop, with those in its folders. The drop is read before this returns, as browsers require.
pub fn dropped(transfer: &DataTransfer) -> impl Future<Output = Result<Vec<File>, JsValue>> + use<> {
    let items = transfer.items();
    let entries = (0..items.length()).filter_map(|index| items.get(index)?.webkit_get_as_entry().ok()?);
    let mut pending: Vec<FileSystemEntry> = entries.filter(FileSystemEntry::is_directory).collect();
    let mut files = listed(transfer.files());
    files.retain(|file| pending.iter().all(|folder| folder.name() != file.name));
    async move {
        while let Some(entry) = pending.pop() {
            if !entry.is_directory() {
                let entry: FileSystemFileEntry = entry.unchecked_into();
                let file = called_back(|done, failed| entry.file_with_callback_and_callback(&done, &failed));
                files.push(named(file.await?.unchecked_into()));
                continue;
            }
            let reader = entry.unchecked_into::<FileSystemDirectoryEntry>().create_reader();
            loop {
                let batch =
                    called_back(|done, failed| drop(reader.read_entries_with_callback_and_callback(&done, &failed)));
                let batch: Array = batch.await?.unchecked_into();
                if batch.length() == 0 {
                    break;
                }
                pending.extend(batch.iter().map(JsCast::unchecked_into));
            }
        }
        Ok(files)
    }
}

fn called_back(mut start: impl FnMut(Function, Function)) -> JsFuture {
    Promise::new(&mut start).into()
}

/// A file of this server. Any other address is refused, so a link cannot make the page ask elsewhere.
pub async fn fetch(path: &str) -> Result<Blob, String> {
    let url = Url::new_with_base(path, &location().href().unwrap_or_default()).ok();
    let Some(url) = url.filter(|url| location().origin().is_ok_and(|origin| origin == url.origin())) else {
        return Err(format!("`{path}` is not on this server, and Gantry fetches nothing from elsewhere"));
    };
    let failed = |_| format!("`{path}` could not be fetched: is the server still running?");
    let response: Response =
        JsFuture::from(window().fetch_with_str(&url.href())).await.map_err(failed)?.unchecked_into();
    if !response.ok() {
        return Err(format!("`{path}` could not be fetched: the server answered {}", response.status()));
    }
    JsFuture::from(response.blob().map_err(failed)?).await.map(Blob).map_err(failed)
}

/// The files that `gantry view` hands over, and the whole answer, which also holds the device and the options.
pub async fn served(path: &str) -> Result<(Vec<File>, Blob), String> {
    let answer = fetch(path).await?;
    let field = |object: &JsValue, name: &str| Reflect::get(object, &name.into());
    let files = async {
        let response = Response::new_with_opt_blob(Some(answer.0.unchecked_ref()))?;
        let files: Array = field(&JsFuture::from(response.json()?).await?, "files")?.dyn_into()?;
        let file = |file: JsValue| {
            Ok(File {
                name: field(&file, "name")?.as_string().unwrap_or_default(),
                blob: blob_of(&field(&file, "text")?),
            })
        };
        files.iter().map(file).collect::<Result<Vec<File>, JsValue>>()
    };
    let files = files.await.map_err(|_| format!("`{path}` is not what `gantry view` serves"))?;
    Ok((files, answer))
}

impl State {
    /// Saves a file under the module's name.
    pub fn download(&self, blob: &Blob, suffix: &str) {
        let Ok(url) = Url::create_object_url_with_blob(blob.0.unchecked_ref()) else { return };
        let Ok(anchor) = document().create_element("a").map(JsCast::unchecked_into::<HtmlAnchorElement>) else {
            return;
        };
        let overview = self.overview.get_untracked().unwrap_or_default();
        anchor.set_href(&url);
        anchor.set_download(&format!("{}.{suffix}", overview.document.title));
        anchor.click();
        set_timeout(move || drop(Url::revoke_object_url(&url)), std::time::Duration::from_secs(60));
    }
}
