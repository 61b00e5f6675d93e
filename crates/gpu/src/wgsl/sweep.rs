//! A team's way through a box of points, and the folding of what its lanes find.

use gantry_plan::kernel::{Fold, Function, Stage, Type};
use gantry_plan::launch::gpu::{Sweep, Team, exchange_bytes, volume};

use super::emitter::{Emitter, Point, Subgroups};
use super::position::Position;

/// An invocation's place in its team.
#[derive(Clone, Debug)]
pub struct Member {
    pub team: Team,
    pub lane: Position,
}

impl Member {
    pub fn alone() -> Self {
        Self { team: Team { lanes: 1, adjacent: true }, lane: Position::default() }
    }

    pub fn lanes(&self) -> u64 {
        self.team.lanes.into()
    }
}

/// An atom for each value of a fold.
pub type Folded = Vec<String>;

impl Emitter<'_> {
    /// The number of the invocation's team within the workgroup, and its place in that team.
    pub fn join(&mut self, team: Team) -> (Position, Member) {
        let lanes = u64::from(team.lanes);
        let (high, low) = self.code.divide(&self.thread, if team.adjacent { lanes } else { self.threads / lanes });
        let (number, lane) = if team.adjacent { (high, low) } else { (low, high) };
        (number, Member { team, lane })
    }

    /// The point numbered `number` in a box, or a stand-in for it if it is beyond the last.
    pub fn point_in(&mut self, number: &Position, extents: &[u64]) -> Point {
        let guard = self.code.is_below(number, volume(extents));
        let number = self.code.clamp(number, volume(extents));
        Point { guard, ..Point::at(self.code.coordinates(&number, extents)) }
    }

    /// Spells `body` for this lane's share of a box: once in a loop if it needs one, and once for what is left.
    pub fn sweep(
        &mut self,
        extents: &[u64],
        member: &Member,
        sweep: Sweep,
        mut body: impl FnMut(&mut Self, Vec<Point>),
    ) {
        let (vector, unroll) = (u64::from(sweep.vector), u64::from(sweep.unroll));
        let (trips, turns) = trips_and_turns(extents, member, sweep);
        let mut vectors = extents.to_vec();
        if let Some(last) = vectors.last_mut() {
            *last /= vector;
        }
        let mut take = |emit: &mut Self, first: Position, count: u64| {
            let mut points = Vec::new();
            for turn in 0..count {
                let start = emit.point_in(&(&(first.clone() + turn) * member.lanes() + &member.lane), &vectors);
                for place in 0..vector {
                    let mut point = start.clone();
                    if let Some(last) = point.coordinates.last_mut() {
                        *last = &*last * vector + place;
                    }
                    points.push(point);
                }
            }
            body(emit, points);
        };
        if trips > 0 {
            let step = self.code.open_loop("step", trips);
            take(self, &step * unroll, unroll);
            self.code.close();
        }
        if turns > trips * unroll {
            take(self, Position::constant(trips * unroll), turns - trips * unroll);
        }
    }

    /// Gives every lane the results of the stage's folds at each of the points.
    pub fn reduce(&mut self, stage: &Stage, folds: &[Fold], points: &mut [Point], member: &Member, sweep: Sweep) {
        let identities: Vec<Folded> =
            folds.iter().map(|it| self.values(stage, &Point::default(), &it.identity)).collect();
        let (trips, _) = trips_and_turns(&stage.along, member, sweep);
        let mut totals: Vec<Folded> = vec![Vec::new(); points.len() * folds.len()];
        if trips > 0 {
            for (total, identity) in totals.iter_mut().zip(identities.iter().cycle()) {
                *total = identity.iter().map(|value| self.code.var("total", value)).collect();
            }
        }
        self.sweep(&stage.along, member, sweep, |emit, spots| {
            let tasks = points.iter().flat_map(|point| folds.iter().zip(&identities).map(move |fold| (point, fold)));
            for (total, (point, (fold, identity))) in totals.iter_mut().zip(tasks) {
                let inputs = spots.iter().map(|spot| emit.input(stage, fold, identity, point, spot)).collect();
                let found = emit.fold_all(&fold.combiner, inputs);
                if trips > 0 {
                    emit.fold_into(&fold.combiner, total, &found);
                } else {
                    *total = found;
                }
            }
        });
        let combiners = folds.iter().map(|fold| &fold.combiner).cycle();
        let totals = self.fold_team(member, combiners.zip(totals).collect());
        for (point, totals) in points.iter_mut().zip(totals.chunks(folds.len().max(1))) {
            point.results = totals.concat();
        }
    }

    /// Folds each lane's values with those of the rest of its team, and gives every lane the results. All the
    /// invocations of the workgroup have to reach it.
    pub fn fold_team(&mut self, member: &Member, mut tasks: Vec<(&Function, Folded)>) -> Vec<Folded> {
        let shuffles = self.device.features.subgroups && member.team.adjacent;
        if member.lanes() > 1 && shuffles && self.is_software() && self.threads <= self.device.occupancy.warp.into() {
            self.fold_in_one_subgroup(member, &mut tasks);
        } else if member.lanes() > 1 {
            for value in tasks.iter_mut().flat_map(|(_, values)| values) {
                *value = self.code.var("total", value);
            }
            let bytes = |combiner: &Function| combiner.parameters.iter().map(|ty| ty.bytes()).sum::<u64>() / 2;
            let widest = tasks.iter().map(|(combiner, _)| bytes(combiner)).max().unwrap_or(0).max(1);
            let places = if shuffles { self.threads.div_ceil(4) } else { self.threads };
            for batch in tasks.chunks((exchange_bytes(self.device) / (places * widest)).max(1) as usize) {
                if shuffles {
                    self.fold_by_shuffles(member, batch);
                } else {
                    self.fold_by_halves(member, batch);
                }
            }
        }
        tasks.iter().map(|(_, values)| values.iter().map(|value| self.code.bind("result", value)).collect()).collect()
    }

    fn input(&mut self, stage: &Stage, fold: &Fold, identity: &Folded, point: &Point, spot: &Point) -> Folded {
        let place = Point::at([point.coordinates.as_slice(), &spot.coordinates].concat());
        let values = self.values(stage, &place, &fold.inputs);
        let Some(guard) = &spot.guard else { return values };
        let values = values.iter().zip(identity).zip(&fold.combiner.parameters);
        values
            .map(|((value, identity), &ty)| self.code.bind("v", &self.scalars.select(ty, guard, value, identity)))
            .collect()
    }

    /// Folds in pairs, which shortens both the chain of dependent instructions and the rounding error.
    pub fn fold_all(&mut self, combiner: &Function, mut values: Vec<Folded>) -> Folded {
        while values.len() > 1 {
            let pairs = values.chunks(2);
            values = pairs
                .map(|pair| if pair.len() == 2 { self.apply(combiner, &pair.concat()) } else { pair.concat() })
                .collect();
        }
        values.remove(0)
    }

    fn fold_into(&mut self, combiner: &Function, totals: &Folded, values: &Folded) {
        let results = self.apply(combiner, &[totals.as_slice(), values].concat());
        for (total, result) in totals.iter().zip(results) {
            self.code.line(format!("{total} = {result};"));
        }
    }

    /// A butterfly with no barrier, which would make a software device compile the whole shader as a coroutine.
    fn fold_in_one_subgroup(&mut self, member: &Member, tasks: &mut [(&Function, Folded)]) {
        self.subgroups = Subgroups::One;
        for reach in (0..member.lanes().ilog2()).map(|round| format!("{}u", 1 << round)) {
            for (combiner, own) in tasks.iter_mut() {
                let others = own.iter().zip(&combiner.parameters).map(|(value, &ty)| self.shuffled(value, ty, &reach));
                let both: Folded = own.iter().cloned().chain(others).collect();
                *own = self.apply(combiner, &both);
            }
        }
    }

    /// A butterfly within each subgroup, and then through workgroup memory if the team spans several. Subgroups have
    /// at least four invocations, and their size is known only to the driver.
    fn fold_by_shuffles(&mut self, member: &Member, tasks: &[(&Function, Folded)]) {
        self.subgroups = self.subgroups.max(Subgroups::AnySize);
        let lanes = member.lanes();
        self.code.open(format!("for (var reach = 1u; reach < min({lanes}, subgroup_size); reach *= 2)"));
        self.code.declare_mutable("reach");
        for (combiner, totals) in tasks {
            let others =
                totals.iter().zip(&combiner.parameters).map(|(total, &ty)| self.shuffled(total, ty, "reach")).collect();
            self.fold_into(combiner, totals, &others);
        }
        self.code.close();
        if lanes <= 4 {
            return;
        }
        self.code.open(format!("if subgroup_size < {lanes}"));
        let slots = self.exchange(tasks, self.threads / 4);
        self.code.open("if thread % subgroup_size == 0");
        self.publish(tasks, &slots, "thread / subgroup_size");
        self.code.close();
        self.barrier();
        let first = self.code.fresh("first", &format!("thread / {lanes} * ({lanes} / subgroup_size)"));
        self.collect(tasks, &slots, &first);
        self.code.open(format!("for (var other = 1u; other < {lanes} / subgroup_size; other++)"));
        self.fold_from(tasks, &slots, &format!("{first} + other"));
        self.code.close();
        self.barrier();
        self.code.close();
    }

    fn shuffled(&mut self, value: &str, ty: Type, reach: &str) -> String {
        let text = match ty {
            Type::Bool => format!("subgroupShuffleXor(u32({value}), {reach}) != 0"),
            _ if ty.bytes() == 4 => format!("subgroupShuffleXor({value}, {reach})"),
            _ => {
                let words = format!("subgroupShuffleXor({}, {reach})", self.scalars.to_words(ty, value));
                self.scalars.from_words(ty, &words)
            }
        };
        self.code.fresh("other", &text)
    }

    fn fold_by_halves(&mut self, member: &Member, tasks: &[(&Function, Folded)]) {
        let stride = if member.team.adjacent { 1 } else { self.threads / member.lanes() };
        let lane = self.code.atom(&member.lane);
        let slots = self.exchange(tasks, self.threads);
        self.publish(tasks, &slots, "thread");
        self.barrier();
        self.code.open(format!("for (var reach = {}u; reach > 0; reach /= 2)", member.lanes() / 2));
        self.code.open(format!("if {lane} < reach"));
        self.fold_from(tasks, &slots, &format!("thread + reach * {stride}"));
        self.publish(tasks, &slots, "thread");
        self.code.close();
        self.barrier();
        self.code.close();
        self.collect(tasks, &slots, &format!("thread - {lane} * {stride}"));
        self.barrier();
    }

    /// For each value of each task, the start of an expression for one of `length` places in workgroup memory.
    fn exchange(&mut self, tasks: &[(&Function, Folded)], length: u64) -> Vec<Vec<String>> {
        let mut used = [0; Type::ALL.len()];
        let mut slot = |ty: Type| {
            let start = used[ty as usize];
            used[ty as usize] += length;
            let array = self.shared_values(&format!("partial_{ty}"), ty, start + length);
            if start == 0 { format!("{array}[") } else { format!("{array}[{start} + ") }
        };
        tasks
            .iter()
            .map(|(combiner, totals)| combiner.parameters[..totals.len()].iter().map(|&ty| slot(ty)).collect())
            .collect()
    }

    fn publish(&mut self, tasks: &[(&Function, Folded)], slots: &[Vec<String>], place: &str) {
        for (total, slot) in tasks.iter().flat_map(|(_, totals)| totals).zip(slots.iter().flatten()) {
            self.code.line(format!("{slot}{place}] = {total};"));
        }
    }

    fn collect(&mut self, tasks: &[(&Function, Folded)], slots: &[Vec<String>], place: &str) {
        for (total, slot) in tasks.iter().flat_map(|(_, totals)| totals).zip(slots.iter().flatten()) {
            self.code.line(format!("{total} = {slot}{place}];"));
        }
    }

    fn fold_from(&mut self, tasks: &[(&Function, Folded)], slots: &[Vec<String>], place: &str) {
        for ((combiner, totals), slots) in tasks.iter().zip(slots) {
            let others = slots.iter().map(|slot| self.code.fresh("other", &format!("{slot}{place}]"))).collect();
            self.fold_into(combiner, totals, &others);
        }
    }
}

/// The trips of a sweep's loop, in which every lane has all its vectors, and the most vectors that a lane has.
fn trips_and_turns(extents: &[u64], member: &Member, sweep: Sweep) -> (u64, u64) {
    let vectors = volume(extents) / u64::from(sweep.vector);
    let turns = vectors.div_ceil(member.lanes());
    (if turns <= sweep.unroll.into() { 0 } else { vectors / member.lanes() / u64::from(sweep.unroll) }, turns)
}
