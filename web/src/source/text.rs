//! The program's text, in pages, since a browser's text area cannot hold megabytes without stalling.

use std::ops::Range;

pub const PAGE_BYTES: usize = 64 << 10;
const PAGE_LINES: usize = 1200;

pub struct Text {
    content: String,
    /// Where each line starts.
    starts: Vec<usize>,
    /// The lines that can be edited now.
    page: Range<usize>,
    /// Whether the last change was typed, so that the text area has it already.
    pub is_typed: bool,
}

impl Default for Text {
    fn default() -> Self {
        Self::new(String::new())
    }
}

fn line_starts(text: &str) -> Vec<usize> {
    [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
}

impl Text {
    pub fn new(content: String) -> Self {
        // A text area would drop these and then count differently.
        let content = if content.contains('\r') { content.replace('\r', "") } else { content };
        let mut text = Self { starts: line_starts(&content), content, page: 0..0, is_typed: false };
        text.turn_to(0);
        text
    }

    pub fn content(&self) -> &str {
        &self.content
    }

    pub fn line_count(&self) -> usize {
        self.starts.len()
    }

    /// Lines are counted from 0.
    pub fn page(&self) -> Range<usize> {
        self.page.clone()
    }

    pub fn is_paged(&self) -> bool {
        self.page.len() < self.line_count()
    }

    /// Without the last line's end.
    fn bytes(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts.get(lines.end).map_or(self.content.len(), |next| next - 1)
    }

    pub fn line(&self, line: usize) -> &str {
        &self.content[self.bytes(line..line + 1)]
    }

    /// `None` for a page that is one line, too long to edit.
    pub fn editable(&self) -> Option<&str> {
        Some(&self.content[self.bytes(self.page())]).filter(|page| self.page.len() > 1 || page.len() <= PAGE_BYTES)
    }

    /// Goes to the page that holds a line.
    pub fn turn_to(&mut self, line: usize) {
        let mut page = 0..0;
        while page.end <= line.min(self.line_count() - 1) {
            let (first, mut end) = (page.end, page.end + 1);
            while end < self.line_count().min(first + PAGE_LINES) && self.bytes(first..end + 1).len() <= PAGE_BYTES {
                end += 1;
            }
            page = first..end;
        }
        (self.page, self.is_typed) = (page, false);
    }

    pub fn replace_page(&mut self, typed: &str) {
        let (old, first) = (self.bytes(self.page()), self.page.start);
        self.content.replace_range(old.clone(), typed);
        let starts = line_starts(typed);
        self.starts[self.page.end..].iter_mut().for_each(|start| *start = *start + typed.len() - old.len());
        self.starts.splice(self.page(), starts.iter().map(|start| start + old.start));
        (self.page, self.is_typed) = (first..first + starts.len(), true);
    }

    /// The line, from 0, at a position in the text area, which counts in UTF-16.
    pub fn line_at(&self, position: u32) -> usize {
        let before = self.content[self.bytes(self.page())].encode_utf16().take(position as usize);
        self.page.start + before.filter(|&unit| unit == u16::from(b'\n')).count()
    }

    /// The position in the text area of a line and column of this page.
    pub fn position(&self, line: usize, column: usize) -> u32 {
        let before = &self.content[self.starts[self.page.start]..self.starts[line]];
        (before.encode_utf16().count() + self.line(line).chars().take(column).map(char::len_utf16).sum::<usize>())
            as u32
    }
}
