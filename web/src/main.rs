//! The page of Gantry's browser app. It only shows and asks: the planner and the runner work in workers.

mod address;
mod canvas;
mod examples;
mod files;
mod link;
mod opening;
mod planner;
mod runner;
mod source;
mod state;
mod theme;
mod ui;

fn main() {
    std::panic::set_hook(Box::new(|panic| leptos::logging::error!("{panic}")));
    leptos::mount::mount_to_body(|| {
        let app = state::State::start();
        theme::follow(app);
        address::follow(app);
        ui::page(app)
    });
}
