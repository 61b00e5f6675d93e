//! What a selection stands for in each view.

use gantry_plan::plan::BufferId;
use gantry_web_protocol::{Marks, Target};

use crate::graph::GraphState;
use crate::study::{Study, is_launch};

/// A target with all that it covers. The lists of numbers are sorted.
#[derive(Default)]
pub struct Cover {
    pub target: Option<Target>,
    /// For a group.
    pub name: String,
    pub members: Vec<Target>,
    /// The instruction that speaks for it.
    pub main: Option<u32>,
    pub instructions: Vec<u32>,
    pub steps: Vec<u32>,
    pub buffers: Vec<u32>,
    /// For an edge or a bundle of them.
    pub edges: Vec<Target>,
}

/// `None` if the plan has no such thing.
pub fn cover(study: &Study<'_>, graph: &GraphState, target: Target) -> Option<Cover> {
    let mut cover = Cover { target: Some(target), ..Cover::default() };
    let members = match target {
        Target::Group(item) => {
            let members;
            (cover.name, members) = graph.group(item)?;
            members
        }
        Target::Route(route) => match graph.route(route)?.as_slice() {
            &[only] => return self::cover(study, graph, only),
            edges => edges.to_vec(),
        },
        Target::Line(line) => {
            let on_line = (0..).zip(&study.planned.lines).filter(|&(_, &other)| other == line && line > 0);
            // A pass may have made several instructions of one, and the last of them has its value.
            let numbers: Vec<u32> = on_line.map(|(number, _)| number).collect();
            numbers.into_iter().rev().map(Target::Instruction).collect()
        }
        Target::Python(number) if exists(study, Target::Instruction(number)) => same_python_line(study, number)?,
        Target::Python(_) => return None,
        _ => vec![target],
    };
    if !members.iter().all(|&member| exists(study, member)) {
        return None;
    }
    members.iter().for_each(|&member| cover.add(study, member));
    if members.iter().any(|member| matches!(member, Target::Instruction(_) | Target::Operand(..))) {
        cover.add_values(study, &members);
    }
    for list in [&mut cover.instructions, &mut cover.steps, &mut cover.buffers] {
        list.sort_unstable();
        list.dedup();
    }
    Some(Cover { members, ..cover })
}

fn exists(study: &Study<'_>, target: Target) -> bool {
    let instructions = study.planned.instructions.len();
    match target {
        Target::Instruction(number) => (number as usize) < instructions,
        Target::Step(step) => (step as usize) < study.flat.len(),
        Target::Buffer(buffer) => (buffer as usize) < study.plan.buffers.len(),
        Target::Operand(from, to) => (from.max(to) as usize) < instructions,
        Target::Handover(from, to) => (from.max(to) as usize) < study.flat.len(),
        _ => false,
    }
}

fn same_python_line(study: &Study<'_>, number: u32) -> Option<Vec<Target>> {
    let source = study.source(number)?;
    let mut verdicts = vec![None; study.plan.module.frames.len()];
    let matches = |&other: &u32| {
        study.planned.instruction(other).origin.frame.is_some_and(|frame| {
            *verdicts[frame.index()].get_or_insert_with(|| {
                study.source(other).is_some_and(|other| (&other.file, other.line) == (&source.file, source.line))
            })
        })
    };
    let all = (0..study.planned.instructions.len() as u32).filter(matches);
    Some([number].into_iter().chain(all).map(Target::Instruction).collect())
}

/// The buffers that one step writes and another reads.
pub fn handed_over(study: &Study<'_>, from: u32, to: u32) -> Vec<BufferId> {
    let mut buffers = study.inputs(to);
    buffers.retain(|buffer| study.planned.writers[buffer.index()] == Some(from));
    buffers
}

impl Cover {
    fn add(&mut self, study: &Study<'_>, target: Target) {
        let planned = study.planned;
        let main = match target {
            Target::Instruction(number) => {
                self.instructions.push(number);
                self.steps.extend(&planned.steps_of[number as usize]);
                Some(number)
            }
            Target::Step(step) => {
                self.steps.push(step);
                self.instructions.extend(study.step(step).instructions.iter().map(|&at| planned.number(at)));
                if is_launch(study.step(step)) {
                    self.buffers.extend(study.step(step).writes.iter().map(|buffer| buffer.0));
                }
                study.principal(step)
            }
            Target::Buffer(buffer) => {
                self.buffers.push(buffer);
                self.instructions.push(study.owner(buffer));
                self.steps.extend(planned.writers[buffer as usize]);
                Some(study.owner(buffer))
            }
            Target::Operand(from, to) => {
                self.edges.push(target);
                [from, to].into_iter().for_each(|end| self.add(study, Target::Instruction(end)));
                None
            }
            Target::Handover(from, to) => {
                self.edges.push(target);
                self.steps.extend([from, to]);
                self.instructions.extend([from, to].into_iter().filter_map(|end| study.principal(end)));
                self.buffers.extend(handed_over(study, from, to).into_iter().map(|buffer| buffer.0));
                study.principal(from)
            }
            _ => None,
        };
        self.main = self.main.or(main);
    }

    /// Adds the buffers that hold the values of the members that are instructions, or edges from them.
    fn add_values(&mut self, study: &Study<'_>, members: &[Target]) {
        let mut wanted = vec![false; study.planned.instructions.len()];
        for member in members {
            if let Target::Instruction(number) | Target::Operand(number, _) = *member {
                wanted[number as usize] = true;
            }
        }
        self.buffers.extend((0..study.plan.buffers.len() as u32).filter(|&id| wanted[study.owner(id) as usize]));
    }

    pub fn marks(&self, study: &Study<'_>) -> Marks {
        let line = |number: u32| Some(study.planned.lines[number as usize]).filter(|&line| line > 0);
        let own_line = if let Some(Target::Line(line)) = self.target { Some(line) } else { None };
        let mut lines: Vec<u32> = self.instructions.iter().filter_map(|&number| line(number)).chain(own_line).collect();
        lines.sort_unstable();
        lines.dedup();
        let main_line = own_line.or(self.main.and_then(line));
        Marks { steps: self.steps.clone(), buffers: self.buffers.clone(), lines, main_line }
    }
}

/// The nearest thing in a new plan to a target in an old one.
pub fn carry(target: Target, old: &Study<'_>, new: &Study<'_>) -> Option<Target> {
    if old.plan.module.name != new.plan.module.name {
        return None;
    }
    let find = |number: u32| {
        let wanted = old.planned.instruction(number);
        let all = 0..new.planned.instructions.len() as u32;
        let namesakes = all.filter(|&other| new.planned.instruction(other).name == wanted.name);
        namesakes.min_by_key(|&other| (new.planned.instruction(other).origin != wanted.origin, other.abs_diff(number)))
    };
    Some(match target {
        Target::Instruction(number) => Target::Instruction(find(number)?),
        Target::Python(number) => Target::Python(find(number)?),
        Target::Operand(from, to) => Target::Operand(find(from)?, find(to)?),
        Target::Step(step) => {
            let number = find(old.principal(step)?)?;
            new.planned.steps_of[number as usize].first().map_or(Target::Instruction(number), |&to| Target::Step(to))
        }
        Target::Buffer(buffer) => {
            let number = find(old.owner(buffer))?;
            let holder = (0..new.plan.buffers.len() as u32).find(|&other| new.owner(other) == number);
            holder.map_or(Target::Instruction(number), Target::Buffer)
        }
        Target::Line(_) => target,
        Target::Handover(..) | Target::Group(_) | Target::Route(_) => return None,
    })
}
