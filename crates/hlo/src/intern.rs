//! Shares the strings and stack frames that many instructions repeat.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Frame, FrameId};

#[derive(Default)]
pub(crate) struct Interner {
    strings: FxHashSet<Arc<str>>,
    ids: FxHashMap<Frame, FrameId>,
    pub frames: Vec<Frame>,
}

impl Interner {
    pub fn string(&mut self, text: &str) -> Arc<str> {
        self.strings.get(text).cloned().unwrap_or_else(|| {
            let shared = Arc::<str>::from(text);
            self.strings.insert(shared.clone());
            shared
        })
    }

    pub fn frame(&mut self, frame: Frame) -> FrameId {
        *self.ids.entry(frame).or_insert_with_key(|frame| {
            self.frames.push(frame.clone());
            FrameId::new(self.frames.len() - 1)
        })
    }
}
