//! Buffers as rectangles of offset against lifetime.

use gantry_plan::plan::{BufferId, BufferKind};
use gantry_web_protocol::{Axis, Block, Chart, Curves, Paint, Target, Unit};

use crate::study::Study;
use crate::words;

const TEMPORARY: Paint = Paint::Category(5);
const AT_PEAK: Paint = Paint::Category(1);
const OUTPUT: Paint = Paint::Category(2);

/// The allocations lie one above another, those of parameters and constants only if `resident` is set.
pub fn map(study: &Study<'_>, resident: bool) -> Chart {
    let (plan, planned) = (study.plan, study.planned);
    let kinds = [
        (BufferKind::Temp, "temporaries"),
        (BufferKind::Output, "outputs"),
        (BufferKind::Parameter, "parameters"),
        (BufferKind::Constant, "constants"),
    ];
    let mut bases = vec![None; plan.allocations.len()];
    let mut sections = Vec::new();
    let mut top = 0.0;
    for &(kind, name) in &kinds[..if resident { 4 } else { 2 }] {
        let bottom = top;
        for (base, allocation) in bases.iter_mut().zip(&plan.allocations).filter(|(_, its)| its.kind == kind) {
            *base = Some(top);
            top += allocation.size as f64;
        }
        sections.extend((top > bottom).then(|| ([bottom, top], name.to_owned())));
    }

    let peak_step = planned.peak.as_ref().map_or(0, |peak| peak.step);
    let block = |id: BufferId| {
        let (buffer, life) = (&plan.buffers[id], planned.liveness.lifetimes[id.index()]?);
        let bottom = bases[buffer.allocation.index()].filter(|_| buffer.size > 0)? + buffer.offset as f64;
        let paint = match buffer.kind {
            BufferKind::Parameter | BufferKind::Constant => Paint::Neutral,
            _ if (life.first..=life.last).contains(&peak_step) => AT_PEAK,
            BufferKind::Temp => TEMPORARY,
            BufferKind::Output => OUTPUT,
        };
        let (x, y) = ([life.first as f64, life.last as f64 + 1.0], [bottom, bottom + buffer.size as f64]);
        Some(Block { x, y, paint, label: study.buffer_name(id), target: Some(Target::Buffer(id.0)), critical: false })
    };
    let blocks: Vec<Block> = (0..plan.buffers.len()).map(BufferId::new).filter_map(block).collect();

    let curve = |bytes: &[u64]| bytes.iter().map(|&bytes| bytes as f64).collect();
    let lower_bound = planned.summary.lower_bound_bytes;
    let curves = planned.peak.as_ref().map(|peak| Curves {
        live: curve(&planned.liveness.live_bytes),
        temporary: curve(&planned.liveness.temp_bytes),
        lower_bound: lower_bound as f64,
        lower_bound_label: format!("temporaries' lower bound {}", words::bytes(lower_bound)),
        peak_step: peak.step as u32,
        peak_label: format!("peak {}", words::bytes(peak.live_bytes)),
    });
    let mut legend =
        vec![(AT_PEAK, "live at the peak".into()), (TEMPORARY, "temporary".into()), (OUTPUT, "output".into())];
    legend.extend(resident.then(|| (Paint::Neutral, "parameter or constant".into())));
    let title = format!("Offset ({})", plan.provenance.memory);
    Chart {
        x: Axis {
            range: [0.0, study.flat.len() as f64],
            unit: Unit::Steps,
            title: "Step".into(),
            sections: Vec::new(),
        },
        y: Axis { range: [0.0, top], unit: Unit::Bytes, title, sections },
        note: if blocks.is_empty() {
            "This plan has no temporaries, and no outputs of their own.".into()
        } else {
            String::new()
        },
        blocks,
        curves,
        legend,
        ..Chart::default()
    }
}
