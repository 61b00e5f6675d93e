//! A sortable table of any length. Only the rows near those in sight are in the page.

use std::sync::Arc;

use gantry_web_protocol::{Column, Order, Request, Rows, Table, Target};
use leptos::html::Div;
use leptos::prelude::*;
use web_sys::KeyboardEvent;

use crate::state::{App, Place, Tab};

const ROW_HEIGHT: i32 = 24;
/// How many rows to fetch above those in sight.
const SPARE_ROWS: i32 = 30;

#[derive(Clone, Copy)]
struct Grid {
    app: App,
    tab: Tab,
    table: Signal<Table>,
    order: StoredValue<Option<Order>>,
    rows: RwSignal<Arc<Rows>>,
    scroller: NodeRef<Div>,
    /// The row that the keys last moved to, or that was last clicked.
    cursor: StoredValue<Option<u32>>,
}

impl Grid {
    fn in_sight(self) -> std::ops::Range<i32> {
        let (top, height) = self.scroller.get_untracked().map_or((0, 0), |it| (it.scroll_top(), it.client_height()));
        top / ROW_HEIGHT..(top + height) / ROW_HEIGHT
    }

    fn ask(self, reveal: bool) {
        let first = (self.in_sight().start - SPARE_ROWS).max(0) as u32;
        self.app.ask(&Request::Rows {
            table: self.table.get_untracked(),
            order: self.order.get_value(),
            first,
            reveal,
        });
    }

    fn scrolled(self) {
        let (rows, seen) = (self.rows.get_untracked(), self.in_sight());
        let wanted = (seen.start - SPARE_ROWS / 3).max(0) as u32..((seen.end + SPARE_ROWS / 3) as u32).min(rows.total);
        if wanted.start < rows.first || wanted.end > rows.first + rows.rows.len() as u32 {
            self.ask(false);
        }
    }

    fn scroll_to(self, row: u32) {
        let Some(scroller) = self.scroller.get_untracked() else { return };
        let top = row as i32 * ROW_HEIGHT;
        scroller.set_scroll_top(scroller.scroll_top().max(top + 2 * ROW_HEIGHT - scroller.client_height()).min(top));
    }

    fn choose(self, row: u32) {
        let rows = self.rows.get_untracked();
        if let Some(&(target, _)) = row.checked_sub(rows.first).and_then(|index| rows.rows.get(index as usize)) {
            self.cursor.set_value(Some(row));
            self.scroll_to(row);
            self.app.select(Some(target), Place::Table(self.tab));
        }
    }

    fn key(self, event: &KeyboardEvent) {
        let step = match event.key().as_str() {
            "ArrowDown" => 1,
            "ArrowUp" => -1,
            _ => return,
        };
        event.prevent_default();
        let from = self.cursor.get_value().filter(|&row| self.in_sight().contains(&(row as i32)));
        self.choose(from.map_or(self.in_sight().start as u32, |row| row.saturating_add_signed(step)));
    }

    fn title(self, number: u32, column: Column) -> AnyView {
        let sorted = move || Some(self.rows.read().order).filter(|order| order.column == number);
        let sort = move |_| {
            let descending = untrack(sorted).map_or(column.is_figure && number > 0, |order| !order.descending);
            self.order.set_value(Some(Order { column: number, descending }));
            self.scroll_to(0);
            self.ask(false);
        };
        let direction =
            move || sorted().map_or("none", |order| if order.descending { "descending" } else { "ascending" });
        view! { <button role="columnheader" class:number=column.is_figure aria-sort=direction on:click=sort>{column.title}</button> }
            .into_any()
    }

    fn body(self) -> AnyView {
        let rows = self.rows.get();
        let row = |(number, (target, cells)): (u32, &(Target, Vec<String>))| {
            let target = *target;
            let cell = |(cell, column): (&String, &Column)| {
                view! { <span role="gridcell" class:number=column.is_figure title=cell.clone()>{cell.clone()}</span> }
            };
            view! {
                <div
                    class="row"
                    role="row"
                    style:top=format!("{}px", number as i32 * ROW_HEIGHT)
                    aria-selected=move || self.app.selection.read().marks.covers(target).to_string()
                    on:click=move |_| self.choose(number)
                >
                    {cells.iter().zip(&rows.columns).map(cell).collect_view()}
                </div>
            }
        };
        (rows.first..).zip(&rows.rows).map(row).collect_view().into_any()
    }
}

pub fn table(app: App, tab: Tab, table: Signal<Table>, order: Option<Order>) -> AnyView {
    let (rows, scroller) = (RwSignal::new(Arc::<Rows>::default()), NodeRef::new());
    let grid = Grid { app, tab, table, order: StoredValue::new(order), rows, scroller, cursor: StoredValue::new(None) };
    Effect::new(move || {
        table.track();
        if app.shows(tab) {
            grid.ask(true);
        }
    });
    Effect::new(move || {
        let is_selected = app.selection.read().target.is_some() && app.selected_in.get_value() != Place::Table(tab);
        if is_selected && untrack(|| app.shows(tab)) {
            grid.ask(true);
        }
    });
    Effect::new(move || match app.rows.get() {
        Some(new) if new.table == table.get_untracked() && app.tab.get_untracked() == tab => {
            if let Some(row) = new.revealed {
                grid.cursor.set_value(Some(row));
                request_animation_frame(move || grid.scroll_to(row));
            }
            rows.set(new);
        }
        Some(_) => {}
        None => rows.set(Arc::default()),
    });
    let columns = Memo::new(move |_| rows.read().columns.clone());
    let widths =
        move || columns.read().iter().map(|column| format!("minmax(0, {}fr) ", column.weight)).collect::<String>();
    view! {
        <div class="table">
            <p class="caption" title=move || rows.read().caption.clone()>{move || rows.read().caption.clone()}</p>
            <div
                class="rows"
                role="grid"
                tabindex="0"
                node_ref=scroller
                aria-rowcount=move || rows.read().total
                style=move || format!("--columns: {}", widths())
                on:scroll=move |_| grid.scrolled()
                on:keydown=move |event| grid.key(&event)
            >
                <div class="row head" role="row">
                    {move || (0..).zip(columns.get()).map(|(number, column)| grid.title(number, column)).collect_view()}
                </div>
                <div class="body" role="rowgroup" style:height=move || format!("{}px", rows.read().total as i32 * ROW_HEIGHT)>
                    {move || grid.body()}
                </div>
            </div>
        </div>
    }
    .into_any()
}
