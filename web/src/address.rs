//! Keeps the example, the options and the selection in the page's address.

use gantry_web_protocol::{Colouring, GraphStyle, Level, Settings, Target};
use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::JsValue;
use web_sys::UrlSearchParams;

use crate::state::{App, Home, Tab};

const COLOURINGS: [(&str, Colouring); 3] =
    [("", Colouring::Stream), ("time", Colouring::Time), ("bytes", Colouring::Bytes)];

/// A program, and how to show it.
#[derive(Clone, Default, PartialEq)]
pub struct Address {
    pub home: Home,
    /// Which program of a dump folder.
    pub module: String,
    pub settings: Settings,
    pub tab: Tab,
    pub graph_style: GraphStyle,
    pub selection: Option<Target>,
}

fn named_settings(settings: &mut Settings) -> [(&'static str, &mut String); 6] {
    let Settings { device, policy, fusion, streams, launch, budget } = settings;
    [
        ("device", device),
        ("policy", policy),
        ("fusion", fusion),
        ("streams", streams),
        ("launch", launch),
        ("budget", budget),
    ]
}

fn parameters(query: &str) -> UrlSearchParams {
    UrlSearchParams::new_with_str(query).expect("every string is a query")
}

impl Address {
    pub fn parse(query: &str) -> Self {
        let parameters = parameters(query);
        let get = |name: &str| parameters.get(name).unwrap_or_default();
        let mut settings = Settings::default();
        named_settings(&mut settings).into_iter().for_each(|(name, value)| *value = get(name));
        let tabs = Tab::ALL.into_iter().filter(|&tab| tab != Tab::Compare);
        let home = parameters.get("example").map(Home::Example).or(parameters.get("open").map(Home::Served));
        Self {
            home: home.unwrap_or_default(),
            module: get("module"),
            settings,
            tab: tabs.into_iter().find(|tab| tab.name().eq_ignore_ascii_case(&get("view"))).unwrap_or_default(),
            graph_style: GraphStyle {
                level: if get("level") == "instructions" { Level::Instructions } else { Level::Kernels },
                colouring: COLOURINGS.iter().find(|(name, _)| *name == get("colour")).unwrap_or(&COLOURINGS[0]).1,
                focus: get("focus").parse().ok().filter(|reach| (1..=3).contains(reach)),
            },
            selection: Target::parse(&get("select")),
        }
    }

    fn query(mut self) -> String {
        let parameters = parameters("");
        let set = |name: &str, value: &str| {
            if !value.is_empty() {
                parameters.set(name, value);
            }
        };
        match &self.home {
            Home::None => return String::new(),
            Home::Example(name) => set("example", name),
            Home::Served(path) => set("open", path),
        }
        set("module", &self.module);
        named_settings(&mut self.settings).into_iter().for_each(|(name, value)| set(name, value));
        let GraphStyle { level, colouring, focus } = self.graph_style;
        set("view", &if self.tab == Tab::default() { String::new() } else { self.tab.name().to_lowercase() });
        set("level", if level == Level::Instructions { "instructions" } else { "" });
        set("colour", COLOURINGS[colouring as usize].0);
        set("focus", &focus.map_or(String::new(), |reach| reach.to_string()));
        set("select", &self.selection.and_then(Target::spell).unwrap_or_default());
        format!("?{}", parameters.to_string())
    }

    fn of(app: App) -> Self {
        let programs = app.programs.read();
        Self {
            home: app.home.get(),
            module: programs.get(app.program.get()).filter(|_| programs.len() > 1).cloned().unwrap_or_default(),
            settings: app.settings.get(),
            tab: app.tab.get(),
            graph_style: app.graph_style.get(),
            selection: app.selection.read().target,
        }
    }
}

fn present() -> Address {
    Address::parse(&location().search().unwrap_or_default())
}

/// Opens what the address names, and from then on keeps the two alike. Another program is a step in the history.
pub fn follow(app: App) {
    app.start_planner();
    app.open_address(present());
    window_event_listener(ev::popstate, move |_| match present() {
        address if address.home == app.home.get_untracked() && address.home != Home::None => {
            app.hides_gallery.set(true)
        }
        Address { home: Home::None, .. } => app.hides_gallery.set(false),
        address => app.open_address(address),
    });
    let address = Memo::new(move |_| app.hides_gallery.get().then(|| Address::of(app)));
    Effect::new(move || {
        let (Some(address), Ok(history)) = (address.get(), window().history()) else { return };
        let is_another = address.home != present().home;
        let url = location().pathname().unwrap_or_default() + &address.query();
        // A browser may refuse these when they come too fast, and the next change makes up for it.
        let _ = match is_another {
            true => history.push_state_with_url(&JsValue::NULL, "", Some(&url)),
            false => history.replace_state_with_url(&JsValue::NULL, "", Some(&url)),
        };
    });
    Effect::new(move || {
        let name = app.programs.read().get(app.program.get()).cloned();
        document().set_title(&name.map_or("Gantry".into(), |name| format!("{name} · Gantry")));
    });
}
