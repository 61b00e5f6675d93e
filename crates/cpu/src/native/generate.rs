//! The loops of a routine, and the registers inside them.
//!
//! A pass of the inner loop takes up to four vectors, its *ways*, whose instructions alternate so that the processor
//! always has independent work. Two more loops take what is left of a row: whole vectors, and then a partial one.

use super::program::{Direction, Id, Instruction, Program};
use super::target::{Reach, Register, Target};
use crate::simd::word::{Primitive, SIGN};

const MOST_WAYS: usize = 4;
/// Longer loops fall out of the processor's cache of decoded instructions.
const LONGEST_LOOP: usize = 1200;
/// For constants on their way from memory to an instruction.
const SPARE_REGISTERS: usize = 2;
const MOST_OPERANDS: usize = 4;

pub struct Generated {
    pub code: Vec<u8>,
    pub spill_slots: usize,
    /// The lanes of one pass.
    pub width: usize,
}

pub fn generate(program: &Program, target: &mut dyn Target) -> Generated {
    let order = live(program);
    let is_shared = |id: &&Id| is_shared(program.instructions[**id]);
    let pressure = pressure(program, &order);
    let taken = |ways: usize| ways * program.folds.len() + (ways * pressure + SPARE_REGISTERS).max(MOST_OPERANDS);
    let fits = |&ways: &usize| {
        taken(ways) <= target.registers()
            && ways * target.lanes() <= program.lanes.unwrap_or(1)
            && ways * order.len() <= LONGEST_LOOP
    };
    let ways = [MOST_WAYS, 2].into_iter().find(fits).unwrap_or(1);
    let can_pin = |id: &&Id| {
        program.direction == Direction::Along || matches!(program.instructions[**id], Instruction::Constant(_))
    };
    let room = target.registers().saturating_sub(taken(ways));
    let pinned = order.iter().filter(is_shared).filter(can_pin).take(room).copied().collect();
    let first_slot = target.enter(program);
    let mut generator = Generator { program, target, order, ways, pinned, first_slot, spill_slots: first_slot };
    generator.routine();
    let Generator { target, spill_slots, .. } = generator;
    Generated { width: ways * target.lanes(), code: target.leave(), spill_slots }
}

/// Whether all ways have the same value.
fn is_shared(instruction: Instruction) -> bool {
    matches!(instruction, Instruction::Constant(_) | Instruction::Uniform(_))
}

fn roots(program: &Program) -> impl Iterator<Item = Id> {
    program.stores.iter().map(|&(_, id)| id).chain(program.folds.iter().map(|fold| fold.next))
}

fn live(program: &Program) -> Vec<Id> {
    let mut is_live = vec![false; program.instructions.len()];
    roots(program).for_each(|root| is_live[root] = true);
    for (id, instruction) in program.instructions.iter().enumerate().rev() {
        if is_live[id] {
            instruction.operands().iter().for_each(|&operand| is_live[operand] = true);
        }
    }
    (0..is_live.len()).filter(|&id| is_live[id]).collect()
}

/// The most values that one way holds at once, without its accumulators.
fn pressure(program: &Program, order: &[Id]) -> usize {
    let mut spans = vec![(usize::MAX, 0); program.instructions.len()];
    let mut touch = |id: Id, time: usize| spans[id] = (spans[id].0.min(time), time);
    for &id in order.iter().filter(|&&id| !program.instructions[id].operands().is_empty()) {
        program.instructions[id].operands().iter().for_each(|&operand| touch(operand, 2 * id));
        touch(id, 2 * id + 1);
    }
    roots(program).for_each(|root| touch(root, 2 * program.instructions.len()));
    let mut changes = vec![0_isize; 2 * program.instructions.len() + 2];
    for &id in order {
        if !is_shared(program.instructions[id]) && !matches!(program.instructions[id], Instruction::Accumulator(_)) {
            changes[spans[id].0] += 1;
            changes[spans[id].1 + 1] -= 1;
        }
    }
    let held = changes.iter().scan(0, |held, change| {
        *held += change;
        Some(*held as usize)
    });
    held.max().unwrap_or(0)
}

/// The accumulators have the first registers, the pinned values the next, and each pass deals out the rest.
struct Generator<'a> {
    program: &'a Program,
    target: &'a mut dyn Target,
    order: Vec<Id>,
    ways: usize,
    pinned: Vec<Id>,
    first_slot: usize,
    spill_slots: usize,
}

/// The vectors that one pass takes.
#[derive(Clone, Copy)]
struct Pass {
    ways: usize,
    partial: bool,
}

impl Pass {
    fn reach(self, way: usize) -> Reach {
        if self.partial { Reach::Partial } else { Reach::Whole(way) }
    }
}

impl Generator<'_> {
    fn accumulator(&self, fold: usize, way: usize) -> Register {
        (fold * self.ways + way) as Register
    }

    fn pin(&self, position: usize) -> Register {
        (self.program.folds.len() * self.ways + position) as Register
    }

    fn routine(&mut self) {
        for (position, &id) in self.pinned.iter().enumerate() {
            if let Instruction::Constant(bits) = self.program.instructions[id] {
                self.target.constant(self.pin(position), bits);
            }
        }
        if self.program.direction == Direction::Down {
            return self.lanes(|this, pass| {
                this.target.rewind();
                this.open_folds(pass.ways, |way| pass.reach(way));
                let rows = this.target.begin_rows();
                this.pass(pass);
                this.target.end_rows(rows);
                this.close_folds(pass.ways, |way| pass.reach(way));
            });
        }
        self.target.rewind();
        let rows = self.target.begin_rows();
        for (position, &id) in self.pinned.iter().enumerate() {
            if let Instruction::Uniform(stream) = self.program.instructions[id] {
                self.target.uniform(self.pin(position), stream);
            }
        }
        self.open_folds(self.ways, Reach::Fixed);
        match self.program.lanes {
            Some(_) => self.lanes(Self::pass),
            None => self.pass(Pass { ways: 1, partial: true }),
        }
        self.close_folds(self.ways, Reach::Fixed);
        self.target.end_rows(rows);
    }

    fn lanes(&mut self, body: impl Fn(&mut Self, Pass)) {
        self.target.first_lane();
        let passes = [(self.ways, false), (1, false), (1, true)].map(|(ways, partial)| Pass { ways, partial });
        for &pass in &passes[usize::from(self.ways == 1)..] {
            let whole = pass.ways * self.target.lanes();
            let (needed, step) = if pass.partial { (1, self.target.partial_lanes()) } else { (whole, whole) };
            let start = self.target.begin_lanes(needed);
            body(self, pass);
            self.target.end_lanes(start, needed, step);
        }
    }

    fn open_folds(&mut self, ways: usize, reach: impl Fn(usize) -> Reach) {
        for (position, fold) in self.program.folds.iter().enumerate() {
            for way in 0..ways {
                match fold.is_sum {
                    true => self.target.constant(self.accumulator(position, way), SIGN),
                    false => self.target.load(self.accumulator(position, way), fold.stream, reach(way)),
                }
            }
        }
    }

    fn close_folds(&mut self, ways: usize, reach: impl Fn(usize) -> Reach) {
        let free = self.pin(self.pinned.len());
        for (position, fold) in self.program.folds.iter().enumerate() {
            for way in 0..ways {
                let own = self.accumulator(position, way);
                if fold.is_sum {
                    self.target.load(free, fold.stream, reach(way));
                    self.target.apply(own, Primitive::Add, [own, free, own]);
                }
                self.target.store(own, fold.stream, reach(way));
            }
        }
    }

    fn pass(&mut self, pass: Pass) {
        let program = self.program;
        let each_way = |id: Id| (0..pass.ways).map(move |way| (id, way));
        let computed = self.order.iter().filter(|&&id| !program.instructions[id].operands().is_empty());
        let computed: Vec<_> = computed.flat_map(|&id| each_way(id)).collect();
        let stores = program.stores.iter().flat_map(|&(stream, id)| each_way(id).map(move |value| (stream, value)));
        let folds =
            program.folds.iter().enumerate().flat_map(|(at, fold)| each_way(fold.next).map(move |next| (at, next)));
        let used = computed.iter().map(|&(id, way)| (program.instructions[id].operands(), way));
        let mut uses: Vec<Vec<(Id, usize)>> =
            used.map(|(operands, way)| operands.iter().map(|&operand| (operand, way)).collect()).collect();
        // A load that is only stored or folded happens now, since a store may overwrite it.
        let is_load = |&id: &Id| matches!(program.instructions[id], Instruction::Load(_));
        let copied: Vec<_> = roots(program).filter(is_load).flat_map(each_way).collect();
        uses.extend(copied.iter().map(|&value| vec![value]));
        uses.extend(
            folds.clone().map(|(_, value)| value).chain(stores.clone().map(|(_, value)| value)).map(|it| vec![it]),
        );

        let mut registers = Registers::new(self, pass, &uses);
        for &(id, way) in &computed {
            let operands = registers.next(self.target);
            let out = registers.define(self.target, (id, way), &operands);
            match program.instructions[id] {
                Instruction::Shift(primitive, _, count) => self.target.shift(out, primitive, operands[0], count),
                Instruction::Choose(test, _) => self.target.choose(out, test, operands),
                Instruction::Apply(primitive, _) => {
                    self.target.apply(out, primitive, [operands[0], operands[1], operands[2]])
                }
                _ => unreachable!("only these have operands"),
            }
        }
        registers.is_overwriting = true;
        copied.iter().for_each(|_| _ = registers.next(self.target));
        for (fold, (_, way)) in folds {
            let next = registers.next(self.target)[0];
            self.target.copy(self.accumulator(fold, way), next, pass.partial);
        }
        for (stream, (_, way)) in stores {
            let value = registers.next(self.target)[0];
            self.target.store(value, stream, if program.lanes.is_some() { pass.reach(way) } else { Reach::First });
        }
        self.spill_slots = self.spill_slots.max(registers.slots);
    }
}

/// Linear scan over one pass. When no register is free, the value that is needed latest gives its own up.
struct Registers<'a> {
    program: &'a Program,
    pass: Pass,
    /// What each step reads.
    steps: std::slice::Iter<'a, Vec<(Id, usize)>>,
    values: Vec<Held>,
    /// The registers below this are not dealt out.
    first: usize,
    /// The value in each of the others.
    owners: Vec<Option<usize>>,
    slots: usize,
    /// Whether a load can no longer be repeated.
    is_overwriting: bool,
}

#[derive(Clone, Default)]
struct Held {
    register: Option<Register>,
    slot: Option<usize>,
    /// The steps that will read it, the nearest last.
    uses: Vec<usize>,
}

impl<'a> Registers<'a> {
    fn new<'g: 'a>(generator: &Generator<'g>, pass: Pass, steps: &'a [Vec<(Id, usize)>]) -> Self {
        let (program, first) = (generator.program, generator.pin(generator.pinned.len()) as usize);
        let mut this = Self {
            program,
            pass,
            steps: steps.iter(),
            values: vec![Held::default(); program.instructions.len() * MOST_WAYS],
            first,
            owners: vec![None; generator.target.registers() - first],
            slots: generator.first_slot,
            is_overwriting: false,
        };
        for (time, &read) in
            steps.iter().enumerate().rev().flat_map(|(time, reads)| reads.iter().map(move |it| (time, it)))
        {
            let value = this.position(read);
            this.values[value].uses.push(time);
        }
        for (position, &id) in generator.pinned.iter().enumerate() {
            this.values[id * MOST_WAYS].register = Some(generator.pin(position));
        }
        for (id, way) in (0..program.instructions.len()).flat_map(|id| (0..pass.ways).map(move |way| (id, way))) {
            if let Instruction::Accumulator(fold) = program.instructions[id] {
                this.values[id * MOST_WAYS + way].register = Some(generator.accumulator(fold, way));
            }
        }
        this
    }

    fn position(&self, (id, way): (Id, usize)) -> usize {
        id * MOST_WAYS + if is_shared(self.program.instructions[id]) { 0 } else { way }
    }

    /// The registers of what the next step reads. Those of values that die there are free again.
    fn next(&mut self, target: &mut dyn Target) -> [Register; MOST_OPERANDS] {
        let (reads, mut registers) = (self.steps.next().expect("each step is listed"), [0; 4]);
        for (&read, register) in reads.iter().zip(&mut registers) {
            *register = self.fetch(target, read);
        }
        for &read in reads {
            let position = self.position(read);
            let held = &mut self.values[position];
            held.uses.pop();
            let dealt = held.register.and_then(|register| (register as usize).checked_sub(self.first));
            if let (true, Some(dealt)) = (held.uses.is_empty(), dealt) {
                self.owners[dealt] = None;
            }
        }
        registers
    }

    fn fetch(&mut self, target: &mut dyn Target, (id, way): (Id, usize)) -> Register {
        let position = self.position((id, way));
        if let Some(register) = self.values[position].register {
            return register;
        }
        let register = self.define(target, (id, way), &[]);
        match (self.values[position].slot, self.program.instructions[id]) {
            (Some(slot), _) => target.reload(register, slot),
            (_, Instruction::Constant(bits)) => target.constant(register, bits),
            (_, Instruction::Uniform(stream)) => target.uniform(register, stream),
            (_, Instruction::Load(stream)) => target.load(register, stream, self.pass.reach(way)),
            _ => unreachable!("a computed value is in a register or a slot"),
        }
        register
    }

    /// A register for a value: one of `preferred`, if that is free.
    fn define(&mut self, target: &mut dyn Target, value: (Id, usize), preferred: &[Register]) -> Register {
        let preferred = preferred.iter().filter_map(|&register| (register as usize).checked_sub(self.first));
        let free = preferred.chain(0..self.owners.len()).find(|&dealt| self.owners[dealt].is_none());
        let (dealt, position) = (free.unwrap_or_else(|| self.evict(target)), self.position(value));
        self.owners[dealt] = Some(position);
        *self.values[position].register.insert((self.first + dealt) as Register)
    }

    fn evict(&mut self, target: &mut dyn Target) -> usize {
        let owned = self.owners.iter().enumerate().filter_map(|(dealt, owner)| Some((dealt, (*owner)?)));
        let (dealt, position) =
            owned.max_by_key(|&(_, position)| self.values[position].uses.last()).expect("no register is free");
        let can_repeat = match self.program.instructions[position / MOST_WAYS] {
            Instruction::Load(_) => !self.is_overwriting,
            instruction => is_shared(instruction),
        };
        let held = &mut self.values[position];
        held.register = None;
        if !can_repeat && held.slot.is_none() {
            target.spill((self.first + dealt) as Register, *held.slot.insert(self.slots));
            self.slots += 1;
        }
        dealt
    }
}
