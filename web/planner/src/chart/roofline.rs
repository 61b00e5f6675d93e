//! Each kernel's speed against its arithmetic for each byte, under the device's limits.

use gantry_web_protocol::{Axis, Block, Chart, Line, Paint, Target, Unit};

use crate::study::{Study, is_launch};
use crate::words;

const PREDICTED: Paint = Paint::Category(0);
const MEASURED: Paint = Paint::Category(1);

pub fn plot(study: &Study<'_>) -> Chart {
    let rates = &study.plan.device.rates;
    let highest = study.top_flops().log10();
    let mut blocks = Vec::new();
    let mut left_out = 0;
    for step in study.steps().filter(|&step| is_launch(study.step(step))) {
        let cost = study.step(step).cost;
        let dot = |seconds: Option<f64>, paint: Paint| {
            let (x, y) = ((cost.flops? / cost.bytes?).log10(), (cost.flops? * study.runs(step) / seconds?).log10());
            let (label, target) = (String::new(), Some(Target::Step(step)));
            (x.is_finite() && y.is_finite()).then_some(Block {
                x: [x; 2],
                y: [y; 2],
                paint,
                label,
                target,
                critical: false,
            })
        };
        let predicted = dot(study.predicted(step), PREDICTED);
        left_out += usize::from(predicted.is_none());
        blocks.extend(predicted.into_iter().chain(dot(study.measured(step), MEASURED)));
    }

    let (roof, slope) = (rates.flops.log10(), rates.bandwidth.log10());
    let ridge = roof - slope;
    let range = |of: fn(&Block) -> f64, [low, high]: [f64; 2]| {
        let (low, high) = blocks.iter().map(of).fold((low, high), |(low, high), at| (at.min(low), at.max(high)));
        [low - 0.3, high + 0.5]
    };
    let x = range(|dot| dot.x[0], [ridge - 1.5, highest - slope + 0.5]);
    let y = range(|dot| dot.y[0], [roof - 2.0, highest]);
    let mut lines = vec![
        Line {
            points: vec![[x[0], x[0] + slope], [highest - slope, highest]],
            label: words::metric(Some(rates.bandwidth), "B/s"),
        },
        Line { points: vec![[ridge, roof], [x[1], roof]], label: words::metric(Some(rates.flops), "FLOP/s") },
    ];
    lines.extend((highest > roof).then(|| Line {
        points: vec![[highest - slope, highest], [x[1], highest]],
        label: words::metric(Some(study.top_flops()), "FLOP/s on matrix units"),
    }));
    let axis = |range, title: &str| Axis { range, unit: Unit::Decades, title: title.into(), sections: Vec::new() };
    let mut legend = vec![(PREDICTED, "modelled".into())];
    legend.extend(study.measured.map(|_| (MEASURED, "measured".into())));
    let note = match left_out {
        0 => String::new(),
        _ => format!("Not plotted: {} with no arithmetic, or none known.", words::count(left_out, "kernel")),
    };
    Chart { x: axis(x, "FLOPs for each byte"), y: axis(y, "FLOP/s"), blocks, lines, legend, note, ..Chart::default() }
}
