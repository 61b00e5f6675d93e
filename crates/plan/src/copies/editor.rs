//! Copy insertion in one block.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::order::Order;
use super::prepare::captured;
use crate::program::{Block, Cost, Sharing, Source, Task, Value, ValueId, Work};
use crate::timetable::blocks;

pub(super) struct Editor<'a> {
    values: &'a mut Vec<Value>,
    context: Context<'a>,
    /// By node of the order. `None` keeps a place for a copy that has not been needed. `after` lists hold nodes.
    tasks: Vec<Option<Task>>,
    order: Order,
    writers: FxHashMap<ValueId, usize>,
    readers: FxHashMap<ValueId, Vec<usize>>,
    /// The values from outside that the block may overwrite.
    homes: FxHashSet<ValueId>,
    /// Chains of values on the same bytes: from each to the one that overwrites it, and back.
    overwriter: FxHashMap<ValueId, ValueId>,
    overwritten: FxHashMap<ValueId, ValueId>,
}

/// A share that a task asks for, and the place before it for a copy.
struct Claim {
    node: usize,
    share: usize,
    spare: usize,
}

impl<'a> Editor<'a> {
    pub fn edit(
        block: &mut Block,
        homes: Option<&[Option<ValueId>]>,
        values: &'a mut Vec<Value>,
        context: Context<'a>,
    ) {
        let mut editor = Self {
            values,
            context,
            tasks: Vec::with_capacity(block.tasks.len()),
            order: Order::default(),
            writers: FxHashMap::default(),
            readers: FxHashMap::default(),
            homes: homes.into_iter().flatten().flatten().copied().collect(),
            overwriter: FxHashMap::default(),
            overwritten: FxHashMap::default(),
        };
        let claims = editor.load(std::mem::take(&mut block.tasks));
        let results = &mut block.results;
        let homes = homes.unwrap_or_default();
        editor.own_results(results, homes);
        editor.settle(&claims, &results.iter().copied().collect());
        // Every copy that reads a home must exist before anything is ordered after that home's readers.
        for (result, &home) in results.iter_mut().zip(homes) {
            let origin = editor.origin(*result);
            if editor.homes.contains(&origin) && home != Some(origin) {
                *result = editor.copy_at_end(*result);
            }
        }
        for (result, &home) in results.iter_mut().zip(homes) {
            if let Some(home) = home
                && editor.size(home) > 0
                && editor.origin(*result) != home
                && !editor.move_home(*result, home)
            {
                *result = editor.copy_at_end(*result);
                let moved = editor.move_home(*result, home);
                debug_assert!(moved, "nothing depends on a new copy");
            }
        }
        block.tasks = editor.finish();
    }

    fn size(&self, value: ValueId) -> u64 {
        self.values[value].shape.bytes()
    }

    fn task(&mut self, node: usize) -> &mut Task {
        self.tasks[node].as_mut().expect("only places for copies are empty")
    }

    fn load(&mut self, tasks: Vec<Task>) -> Vec<Claim> {
        let mut claims = Vec::new();
        let mut nodes = Vec::with_capacity(tasks.len());
        for mut task in tasks {
            task.after.iter_mut().for_each(|earlier| *earlier = nodes[*earlier]);
            task.sharing.retain(|share| self.size(share.read) > 0);
            let is_branch = matches!(task.work, Work::Branch { .. });
            let mut spares = Vec::new();
            for (at, share) in task.sharing.iter().enumerate().filter(|(_, share)| share.required || is_branch) {
                spares.push((at, self.order.push(self.writers.get(&share.read).copied().into_iter().collect())));
                self.tasks.push(None);
            }
            let node = self.push(task, spares.iter().map(|&(_, spare)| spare).collect());
            claims.extend(spares.into_iter().map(|(share, spare)| Claim { node, share, spare }));
            nodes.push(node);
        }
        claims
    }

    fn push(&mut self, task: Task, mut earlier: Vec<usize>) -> usize {
        earlier.extend(task.reads.iter().filter_map(|read| self.writers.get(read)).chain(&task.after));
        let node = self.order.push(earlier);
        self.tasks.push(None);
        self.fill(node, task);
        node
    }

    fn fill(&mut self, node: usize, task: Task) {
        task.reads.iter().for_each(|&read| self.readers.entry(read).or_default().push(node));
        self.writers.extend(task.writes.iter().map(|&write| (write, node)));
        self.tasks[node] = Some(task);
    }

    /// Makes each result a value of its own that the block writes, unless it is at home already.
    fn own_results(&mut self, results: &mut [ValueId], homes: &[Option<ValueId>]) {
        let mut returned = FxHashSet::default();
        for (result, &home) in results.iter_mut().zip(homes) {
            if home != Some(*result) && !(self.writers.contains_key(result) && returned.insert(*result)) {
                *result = self.copy_at_end(*result);
            }
        }
    }

    /// Lets each task overwrite the value that it asks for, or else a copy. A branch can do without either.
    fn settle(&mut self, claims: &[Claim], results: &FxHashSet<ValueId>) {
        // From the end, since the last of several claims on one value needs no change of order.
        for claims in claims.chunk_by(|a, b| a.node == b.node).rev() {
            let node = claims[0].node;
            let kept = still_read(self.task(node));
            for claim in claims {
                let Sharing { read, write, required } = self.task(node).sharing[claim.share];
                let is_own = self.writers.contains_key(&read) || self.homes.contains(&read);
                let is_free = !kept.contains(&read) && !results.contains(&read) && !self.overwriter.contains_key(&read);
                if is_own && is_free && self.after_readers(read, node) {
                    self.task(node).sharing[claim.share].required = true;
                    self.link(read, write);
                } else if required {
                    let copy = self.copy_for(claim, kept.contains(&read));
                    self.link(copy, write);
                }
            }
            let task = self.task(node);
            if matches!(task.work, Work::Branch { .. }) {
                task.sharing.retain(|share| share.required);
            }
        }
    }

    /// Gives a claim a copy to overwrite.
    fn copy_for(&mut self, claim: &Claim, is_still_read: bool) -> ValueId {
        let Sharing { read, write, .. } = self.task(claim.node).sharing[claim.share];
        let (copy, copying) = self.copy(read);
        self.fill(claim.spare, copying);
        self.readers.insert(copy, vec![claim.node]);
        let task = self.task(claim.node);
        task.sharing[claim.share].read = copy;
        task.reads.push(copy);
        if let Work::Loop { initial, .. } = &mut task.work {
            let position = task.writes.iter().position(|&result| result == write);
            initial[position.expect("a task shares only what it writes")] = copy;
        }
        if !is_still_read && !task.sharing.iter().any(|share| share.read == read) {
            task.reads.retain(|&other| other != read);
            self.readers.entry(read).or_default().retain(|&reader| reader != claim.node);
        }
        copy
    }

    /// Tries to have the chain that ends in `result` written where the chain that begins at `home` has died.
    fn move_home(&mut self, result: ValueId, home: ValueId) -> bool {
        let first = self.origin(result);
        let last =
            std::iter::successors(Some(home), |value| self.overwriter.get(value).copied()).last().unwrap_or(home);
        let node = self.writers[&first];
        let writes_last = self.writers.get(&last) == Some(&node);
        let task = self.task(node);
        let in_place = task.sharing.iter().position(|share| share.read == last && share.write == first);
        if writes_last || (task.reads.contains(&last) && in_place.is_none()) || !self.after_readers(last, node) {
            return false;
        }
        if let Some(share) = in_place {
            self.task(node).sharing[share].required = true;
        }
        true
    }

    /// Orders a task after all others that touch a value, if it can.
    fn after_readers(&mut self, value: ValueId, node: usize) -> bool {
        let users = self.readers.get(&value).into_iter().flatten().chain(self.writers.get(&value));
        let others: Vec<usize> = users.copied().filter(|&other| other != node).collect();
        let is_possible = self.order.require(&others, node);
        if is_possible {
            self.task(node).after.extend(others);
        }
        is_possible
    }

    fn link(&mut self, old: ValueId, new: ValueId) {
        self.overwriter.insert(old, new);
        self.overwritten.insert(new, old);
    }

    /// The first value of a chain.
    fn origin(&self, last: ValueId) -> ValueId {
        std::iter::successors(Some(last), |value| self.overwritten.get(value).copied()).last().unwrap_or(last)
    }

    /// An empty array needs only a new name.
    fn copy_at_end(&mut self, from: ValueId) -> ValueId {
        let (copy, task) = self.copy(from);
        if self.size(from) > 0 {
            self.push(task, Vec::new());
        }
        copy
    }

    fn copy(&mut self, from: ValueId) -> (ValueId, Task) {
        let Value { shape, instruction, .. } = &self.values[from];
        let (to, instruction, bytes) = (ValueId::new(self.values.len()), *instruction, 2.0 * shape.bytes() as f64);
        self.values.push(Value { shape: shape.clone(), instruction, source: Source::Variable });
        let rates = &self.context.device.rates;
        let moving = bytes / rates.bandwidth;
        let seconds = rates.launch_seconds + moving;
        let task = Task {
            name: format!("copy.{}", self.context.module[instruction].name),
            instructions: Vec::new(),
            reads: vec![from],
            writes: vec![to],
            sharing: Vec::new(),
            after: Vec::new(),
            cost: Cost {
                flops: Some(0.0),
                transcendentals: Some(0.0),
                bytes: Some(bytes),
                seconds: Some(seconds),
                occupancy: if moving > 0.0 { moving / seconds } else { 0.0 },
            },
            work: Work::Opaque,
        };
        (to, task)
    }

    fn finish(mut self) -> Vec<Task> {
        let mut positions = vec![0; self.tasks.len()];
        let mut tasks = Vec::with_capacity(self.tasks.len());
        for node in self.order.sorted() {
            if let Some(mut task) = self.tasks[node].take() {
                task.after.iter_mut().for_each(|earlier| *earlier = positions[*earlier]);
                positions[node] = tasks.len();
                tasks.push(task);
            }
        }
        tasks
    }
}

/// The values that a task needs unchanged while it runs.
fn still_read(task: &Task) -> FxHashSet<ValueId> {
    match &task.work {
        Work::Kernel { arguments, .. } => arguments.iter().copied().collect(),
        Work::Loop { .. } => blocks(&task.work).flat_map(captured).collect(),
        _ => FxHashSet::default(),
    }
}
