//! The program's text: marked by the selection, editable, with its error in place.

mod colour;
mod text;

use std::time::Duration;

use gantry_web_protocol::{Problem, Target};
use leptos::html::{Div, Textarea};
use leptos::prelude::*;
use web_sys::{ClipboardEvent, KeyboardEvent};

use crate::state::{App, Place, Tab};
use crate::ui::{Icon, icon_button, sentence};
use text::PAGE_BYTES;
pub use text::Text;

const LINE_HEIGHT: usize = 18;
/// The lines that are coloured beyond those in sight, at each end.
const SPARE_LINES: usize = 24;
/// The pause in typing after which the text is planned.
const PAUSE: Duration = Duration::from_millis(350);

#[derive(Clone, Copy)]
struct Editor {
    app: App,
    scroller: NodeRef<Div>,
    area: NodeRef<Textarea>,
    /// The first line in sight, within the page, rounded down so that scrolling seldom changes it.
    top: RwSignal<usize>,
    timer: StoredValue<Option<TimeoutHandle>>,
}

impl Editor {
    fn typed(self) {
        if let Some(area) = self.area.get_untracked() {
            self.app.text.write().replace_page(&area.value());
            self.timer.get_value().into_iter().for_each(|timer| timer.clear());
            let take = move || {
                self.timer.set_value(None);
                self.app.take_edit();
            };
            self.timer.set_value(set_timeout_with_handle(take, PAUSE).ok());
        }
    }

    /// A long paste goes past the text area, and one over all of a page stands for the whole text.
    fn paste(self, event: &ClipboardEvent) -> Option<()> {
        let (area, pasted) = (self.area.get_untracked()?, event.clipboard_data()?.get_data("text/plain").ok()?);
        let old: Vec<u16> = area.value().encode_utf16().collect();
        let (start, end) = (area.selection_start().ok()?? as usize, area.selection_end().ok()?? as usize);
        let (is_all, mut text) = (end - start == old.len(), self.app.text.write());
        if pasted.len() > PAGE_BYTES || is_all && text.is_paged() {
            event.prevent_default();
            let [before, after] = [&old[..start], &old[end..]].map(String::from_utf16_lossy);
            let first = if is_all { 0 } else { text.line_at(start as u32) };
            text.replace_page(&[before, pasted.clone(), after].concat());
            *text = Text::new(if is_all { pasted } else { text.content().into() });
            text.turn_to(first);
            drop(text);
            self.app.take_edit();
        } else {
            text.untrack();
        }
        Some(())
    }

    fn select_caret_line(self) {
        let caret = self.area.get_untracked().and_then(|area| area.selection_start().ok()?);
        let is_planned = self.timer.read_value().is_none() && !untrack(|| self.app.is_stale());
        if let Some(caret) = caret.filter(|_| is_planned) {
            let line = Some(Target::Line(self.app.text.read_untracked().line_at(caret) as u32 + 1));
            if line != self.app.selection.read_untracked().target {
                self.app.select(line, Place::Text);
            }
        }
    }

    /// Scrolls to a line, from 0, unless it is in sight, and to a column.
    fn go_to(self, line: usize, column: usize) {
        let text = self.app.text;
        let line = line.min(text.read_untracked().line_count() - 1);
        if !text.read_untracked().page().contains(&line) {
            text.write().turn_to(line);
        }
        // By the next frame the page is laid out.
        request_animation_frame(move || {
            let (Some(scroller), Some(area)) = (self.scroller.get_untracked(), self.area.get_untracked()) else {
                return;
            };
            let text = text.read_untracked();
            if !text.page().contains(&line) {
                return;
            }
            let (y, height) = (((line - text.page().start) * LINE_HEIGHT) as i32, scroller.client_height());
            if !(scroller.scroll_top()..scroller.scroll_top() + height - 3 * LINE_HEIGHT as i32).contains(&y) {
                scroller.set_scroll_top(y - height / 3);
            }
            scroller.set_scroll_left(if column > 60 { (column as i32 - 30) * 7 } else { 0 });
            let caret = text.position(line, column);
            let _ = area.set_selection_range(caret, caret);
        });
    }

    fn has_focus(self) -> bool {
        self.area.get_untracked().is_some_and(|area| document().active_element().as_ref() == Some(area.as_ref()))
    }

    /// The line and column of the error, from 0.
    fn fault(self) -> Option<(usize, usize)> {
        let problem = self.app.problem.read();
        let problem = problem.as_ref()?;
        Some(((problem.line as usize).checked_sub(1)?, (problem.column as usize).saturating_sub(1)))
    }

    fn lines(self) -> AnyView {
        let (text, selection, fault) = (self.app.text.read(), self.app.selection.read(), self.fault());
        let in_sight =
            window().inner_height().ok().and_then(|height| height.as_f64()).unwrap_or(0.0) as usize / LINE_HEIGHT;
        let (page, top) = (text.page(), self.top.get());
        let line = |row: usize| {
            let (number, content) = (page.start + row, text.line(page.start + row));
            let content =
                if text.editable().is_some() { content } else { &content[..content.floor_char_boundary(4000)] };
            let piece = |(class, piece): (&'static str, &str)| view! { <span class=class>{piece.to_owned()}</span> };
            let class = match fault {
                Some((line, _)) if line == number => "line faulty",
                None if selection.marks.covers(Target::Line(number as u32 + 1)) => "line marked",
                _ => "line",
            };
            view! {
                <div class=class style:top=format!("{}px", row * LINE_HEIGHT)>
                    <span class="gutter">{(number + 1).to_string()}</span>
                    <span>{colour::pieces(content).into_iter().map(piece).collect_view()}</span>
                </div>
            }
        };
        (top.saturating_sub(SPARE_LINES)..(top + in_sight + SPARE_LINES).min(page.len()))
            .map(line)
            .collect_view()
            .into_any()
    }

    fn fault_note(self) -> Option<AnyView> {
        let ((line, column), page) = (self.fault()?, self.app.text.read().page());
        let Problem { message, help, .. } = self.app.problem.get()?;
        let place = format!(
            "top: {}px; left: calc(64px + {column}ch)",
            (line.saturating_sub(page.start) + 1) * LINE_HEIGHT - 1
        );
        page.contains(&line).then(|| view! { <div class="fault" style=place><p role="alert"><b>{sentence(&message)}</b> " " {(!help.is_empty()).then(|| sentence(&help))}</p></div> }.into_any())
    }

    fn size(self) -> String {
        let text = self.app.text.read();
        let width = |line: &str| line.len() + 3 * line.matches('\t').count();
        let widest = text.editable().map_or(4000, |page| page.lines().map(width).max().unwrap_or(0));
        format!("width: calc(96px + {widest}ch); height: {}px", (text.page().len() + 5) * LINE_HEIGHT)
    }

    fn footer(self) -> AnyView {
        let text = self.app.text;
        let page = Memo::new(move |_| text.with(|text| text.is_paged().then(|| (text.page(), text.line_count()))));
        let pager = move || {
            let (lines, count) = page.get()?;
            Some(view! {
                <span>{format!("Lines {} to {} of {count}", lines.start + 1, lines.end)}</span>
                <span>
                    {icon_button(Icon::Back, "Earlier lines", move || self.go_to(lines.start.saturating_sub(1), 0))}
                    {icon_button(Icon::Forward, "Later lines", move || self.go_to(lines.end, 0))}
                </span>
            })
        };
        let note = move || match text.read().editable() {
            Some(_) => "Click a line to select it. Edit, and the plan follows.",
            None => "This line is too long to edit here, and only its beginning shows.",
        };
        view! { <div class="legend"><span>{note}</span><span class="spacer"></span>{pager}</div> }.into_any()
    }
}

pub fn source(app: App) -> AnyView {
    let (scroller, area, top) = (NodeRef::new(), NodeRef::new(), RwSignal::new(0));
    let editor = Editor { app, scroller, area, top, timer: StoredValue::new(None) };
    let shows = Memo::new(move |_| app.tab.get() == Tab::Source || app.docks_source.get());
    Effect::new(move || {
        let text = app.text.read();
        if let (Some(area), Some(scroller), false) = (area.get(), scroller.get(), text.is_typed) {
            area.set_value(text.editable().unwrap_or_default());
            area.set_read_only(text.editable().is_none());
            scroller.scroll_to_with_x_and_y(0.0, 0.0);
            top.set(0);
        }
    });
    // Typing that was not planned yet belongs to the text that has just been replaced.
    Effect::new(move || {
        app.program.track();
        editor.timer.write_value().take().into_iter().for_each(|timer| timer.clear());
    });
    Effect::new(move || {
        let selected = app.selection.read().marks.main_line.map(|line| (line as usize - 1, 0));
        if let Some((line, column)) = editor.fault().or(selected).filter(|_| shows.get() && !editor.has_focus()) {
            editor.go_to(line, column);
        }
    });
    let scrolled = move |_| {
        let line = scroller.get_untracked().map_or(0, |scroller| scroller.scroll_top() as usize / LINE_HEIGHT / 8 * 8);
        if line != top.get_untracked() {
            top.set(line);
        }
    };
    let moved = move |event: KeyboardEvent| {
        if matches!(event.key().as_str(), "ArrowUp" | "ArrowDown") {
            editor.select_caret_line();
        }
    };
    view! {
        <section class="view source" aria-label="Source" class:docked=move || app.tab.get() != Tab::Source hidden=move || !shows.get()>
            <div class="editor" node_ref=scroller on:scroll=scrolled>
                <div class="sheet" style=move || editor.size()>
                    <div aria-hidden="true">{move || shows.get().then(|| editor.lines())}</div>
                    <textarea
                        node_ref=area
                        aria-label="Program text"
                        placeholder="Paste or type HLO or StableHLO here."
                        spellcheck="false"
                        autocapitalize="off"
                        wrap="off"
                        on:input=move |_| editor.typed()
                        on:paste=move |event| editor.paste(&event).unwrap_or(())
                        on:click=move |_| editor.select_caret_line()
                        on:keyup=moved
                    ></textarea>
                    {move || editor.fault_note()}
                </div>
            </div>
            {editor.footer()}
        </section>
    }
    .into_any()
}
