//! The timeline, the map of memory and the roofline, as shapes.

mod memory;
mod roofline;
mod timeline;

use gantry_web_protocol::{CATEGORIES, Chart, ChartKind, Legend, Paint};

pub use timeline::predicted_trace;

use crate::study::Study;

pub fn chart(study: &Study<'_>, kind: ChartKind) -> Chart {
    match (kind, study.measured) {
        (ChartKind::Timeline { measured: true }, Some(measured)) => timeline::measured(study, &measured.trace),
        (ChartKind::Timeline { .. }, _) => timeline::predicted(study),
        (ChartKind::Memory { resident }, _) => memory::map(study, resident),
        (ChartKind::Roofline, _) => roofline::plot(study),
    }
}

pub fn stream_legend(study: &Study<'_>) -> Legend {
    let (streams, colours) = (study.planned.summary.streams, u32::from(CATEGORIES));
    let name = |stream: u32| match stream + colours < streams {
        true => format!("{stream}, {}…", stream + colours),
        false if stream == 0 || streams <= 4 => format!("stream {stream}"),
        false => stream.to_string(),
    };
    (0..streams.min(colours)).map(|stream| (Paint::of_stream(stream), name(stream))).collect()
}
