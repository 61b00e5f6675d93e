//! The words, sizes and colours of the graph's boxes.

use gantry_hlo::Op;
use gantry_plan::plan::{Action, BufferId, Repeat};
use gantry_web_layout::{Drawing, ItemId, Kind, Outline, Placed};
use gantry_web_protocol::{
    Bounds, Colouring, Form, Graph, GraphBox, GraphRoute, GraphStyle, Legend, Level, Paint, SHADES, Target,
};

use super::flow::Flow;
use crate::chart::stream_legend;
use crate::study::{Study, is_launch, joined};
use crate::words;

/// Of the page's type, which has one width for all letters.
const TITLE_LETTER: f32 = 7.3;
const DETAIL_LETTER: f32 = 6.1;

/// What the nodes in an item add up to.
#[derive(Clone, Copy, Default)]
struct Sum {
    seconds: Option<f64>,
    bytes: Option<f64>,
    /// `Some(None)` if they are on several.
    stream: Option<Option<u32>>,
    /// Its nodes, without parameters.
    count: usize,
}

impl Sum {
    fn add(&mut self, other: Self) {
        let add = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
        (self.seconds, self.bytes) = (add(self.seconds, other.seconds), add(self.bytes, other.bytes));
        self.stream = self.stream.into_iter().chain(other.stream).reduce(|a, b| a.filter(|_| a == b));
        self.count += other.count;
    }
}

struct Dresser<'a> {
    study: &'a Study<'a>,
    flow: &'a Flow,
    outline: &'a Outline,
    style: GraphStyle,
    sums: Vec<Sum>,
}

pub fn bounds(&Placed { corner: [x, y], size: [width, height], .. }: &Placed) -> Bounds {
    [x, y, x + width, y + height]
}

pub fn draw(study: &Study<'_>, flow: &Flow, outline: &Outline, open: &[bool], style: GraphStyle) -> (Drawing, Graph) {
    let mut dresser = Dresser { study, flow, outline, style, sums: vec![Sum::default(); outline.items.len()] };
    dresser.add_up();
    let drawing = gantry_web_layout::draw(outline, &flow.edges, open, |item| dresser.size(item));

    let is_open = |item: ItemId| open[item] && !outline.items[item].children.is_empty();
    let closed = drawing.boxes.iter().filter(|placed| !is_open(placed.item));
    let most = closed.filter_map(|placed| dresser.amount(placed.item)).fold(0.0, f64::max);
    let dress = |placed: &Placed| {
        let (form, title, detail) = dresser.words(placed.item);
        let target = match outline.items[placed.item].kind {
            Kind::Leaf(node) => flow.nodes[node].target,
            _ => Target::Group(placed.item as u32),
        };
        let form = if is_open(placed.item) { Form::OpenGroup } else { form };
        GraphBox { bounds: bounds(placed), form, title, detail, paint: dresser.paint(placed.item, most), target }
    };
    let is_fused = |&edge: &usize| match flow.edge_target(edge) {
        Target::Operand(from, to) => {
            let steps = |number: u32| &study.planned.steps_of[number as usize];
            steps(to).iter().any(|step| steps(from).binary_search(step).is_ok())
        }
        _ => false,
    };
    let fused: Vec<bool> = drawing.links.iter().map(|link| link.edges.iter().all(is_fused)).collect();
    let route = |route: &gantry_web_layout::Route| GraphRoute {
        points: route.points.clone(),
        upward: route.upward,
        arrives: route.arrives,
        fused: route.links.iter().all(|&link| fused[link]),
    };
    let graph = Graph {
        size: drawing.size,
        boxes: drawing.boxes.iter().map(dress).collect(),
        routes: drawing.routes.iter().map(route).collect(),
        legend: dresser.legend(most),
    };
    (drawing, graph)
}

/// Each shade stands for a quarter of the amount of the next.
fn shade_limit(shade: u8, most: f64) -> f64 {
    most / 4_f64.powi(i32::from(SHADES - 1 - shade))
}

impl Dresser<'_> {
    fn add_up(&mut self) {
        for id in self.outline.subtree(gantry_web_layout::ROOT).into_iter().skip(1).rev() {
            let item = &self.outline.items[id];
            if let Kind::Leaf(node) = item.kind {
                self.sums[id] = self.of_node(self.flow.nodes[node].target);
            }
            let sum = self.sums[id];
            self.sums[item.parent].add(sum);
        }
    }

    /// A kernel's time goes to its principal instruction.
    fn of_node(&self, target: Target) -> Sum {
        let study = self.study;
        let seconds = |step: u32| {
            let seconds = if study.measured.is_some() { study.measured(step) } else { study.predicted(step) };
            seconds.filter(|_| is_launch(study.step(step)))
        };
        let stream = |step: u32| Some(study.step(step).stream);
        match target {
            Target::Step(step) => {
                let launches = is_launch(study.step(step));
                let bytes = study.step(step).cost.bytes.filter(|_| launches).map(|bytes| bytes * study.runs(step));
                Sum { seconds: seconds(step), bytes, stream: Some(stream(step)), count: launches.into() }
            }
            Target::Instruction(number) => {
                let steps = &study.planned.steps_of[number as usize];
                let own = steps.iter().filter(|&&step| study.principal(step) == Some(number));
                let bytes = study.planned.instruction(number).shape.as_array().map(|shape| shape.bytes() as f64);
                let seconds = own.filter_map(|&step| seconds(step)).reduce(|a, b| a + b);
                Sum { seconds, bytes, stream: steps.first().map(|&step| stream(step)), count: 1 }
            }
            _ => Sum::default(),
        }
    }

    fn amount(&self, item: ItemId) -> Option<f64> {
        match self.style.colouring {
            Colouring::Stream => None,
            Colouring::Time => self.sums[item].seconds,
            Colouring::Bytes => self.sums[item].bytes,
        }
    }

    fn paint(&self, item: ItemId, most: f64) -> Paint {
        let paint = match self.style.colouring {
            Colouring::Stream => self.sums[item].stream.flatten().map(Paint::of_stream),
            _ => self
                .amount(item)
                .and_then(|amount| (0..SHADES).find(|&shade| amount <= shade_limit(shade, most)))
                .map(Paint::Shade),
        };
        paint.unwrap_or(Paint::Neutral)
    }

    fn legend(&self, most: f64) -> Legend {
        let (spell, what): (fn(Option<f64>) -> String, _) = match (self.style.colouring, self.style.level) {
            (Colouring::Stream, _) => {
                let mut legend = stream_legend(self.study);
                legend.extend((legend.len() > 1).then(|| (Paint::Neutral, "several or none".into())));
                return legend;
            }
            (Colouring::Time, _) if self.study.measured.is_some() => (words::seconds, " measured"),
            (Colouring::Time, _) => (words::seconds, " modelled"),
            (Colouring::Bytes, Level::Kernels) => (words::traffic, " read and written"),
            (Colouring::Bytes, Level::Instructions) => (words::traffic, " of results"),
        };
        let name = |shade: u8| {
            format!("≤ {}{}", spell(Some(shade_limit(shade, most))), if shade + 1 == SHADES { what } else { "" })
        };
        (0..SHADES).map(|shade| (Paint::Shade(shade), name(shade))).collect()
    }

    fn words(&self, item: ItemId) -> (Form, String, String) {
        let (study, sum) = (self.study, self.sums[item]);
        let figure = match self.style.colouring {
            Colouring::Bytes => sum.bytes.map(|bytes| words::bytes(bytes as u64)),
            _ => sum.seconds.map(|seconds| words::seconds(Some(seconds))),
        };
        let figure = figure.unwrap_or_default();
        let Kind::Leaf(node) = self.outline.items[item].kind else {
            let noun = if self.style.level == Level::Kernels { "kernel" } else { "instruction" };
            let name = self.outline.items[item].name.clone();
            return (Form::ClosedGroup, name, joined([words::count(sum.count, noun), figure]));
        };
        let node = &self.flow.nodes[node];
        let instruction = node.instruction.map(|number| study.planned.instruction(number));
        match (node.target, instruction) {
            (Target::Step(step), _) => {
                let kind = match study.step(step).action {
                    Action::Loop { repeat: Repeat::Count(trips), .. } => {
                        format!("loop of {}", words::count(trips as usize, "trip"))
                    }
                    _ => study.kind(step),
                };
                (Form::Node, study.step(step).name.clone(), joined([kind, figure]))
            }
            (Target::Buffer(buffer), Some(instruction)) => {
                // JAX names a parameter's scope after the Python argument.
                let name = instruction.origin.scope.as_deref().unwrap_or(&instruction.name);
                (Form::Input, name.into(), study.plan.buffers[BufferId(buffer)].shape.to_string())
            }
            (_, Some(instruction)) => {
                let shape = words::shape(&instruction.shape);
                match instruction.op {
                    Op::Parameter(_) | Op::Constant(_) => (Form::Input, instruction.name.clone(), shape),
                    _ if instruction.name.starts_with(instruction.op.opcode()) => {
                        (Form::Node, instruction.name.clone(), shape)
                    }
                    _ => (Form::Node, instruction.name.clone(), format!("{} {shape}", instruction.op.opcode())),
                }
            }
            (_, None) => (Form::Node, String::new(), String::new()),
        }
    }

    fn size(&self, item: ItemId) -> [f32; 2] {
        let (form, title, detail) = self.words(item);
        let (title, detail) = (title.chars().count() as f32, detail.chars().count() as f32);
        let (title, height, widest) = match form {
            Form::Input => (title * DETAIL_LETTER, 32.0, 190.0),
            Form::Node => (title * TITLE_LETTER, 40.0, 230.0),
            Form::ClosedGroup | Form::OpenGroup => (title * TITLE_LETTER, 46.0, 330.0),
        };
        let margins = if form == Form::ClosedGroup { 40.0 } else { 26.0 };
        [(title.max(detail * DETAIL_LETTER) + margins).clamp(64.0, widest).ceil(), height]
    }
}
