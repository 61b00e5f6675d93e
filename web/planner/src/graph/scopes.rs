//! From `op_name` scopes to nested groups.

use gantry_hlo::{Instruction, Op};
use gantry_web_layout::{ItemId, OutlineBuilder, untangle};
use rustc_hash::FxHashMap;

/// How JAX wraps the outermost scope of a differentiated function, and what that means.
const PASSES: [(&str, &str); 2] = [("transpose(jvp(", "backward"), ("jvp(", "forward")];

/// The scope of an instruction, without the last component, which names the operation.
pub fn scope_of(instruction: &Instruction) -> Option<&str> {
    let scope = instruction.origin.scope.as_deref().filter(|_| !matches!(instruction.op, Op::Parameter(_)))?;
    // Old versions of JAX end it with the operation's parameters, in brackets, and those may hold slashes.
    let scope = scope.split(['[', ';']).next()?;
    Some(scope.rsplit_once('/')?.0)
}

/// The leading components that two scopes share.
pub fn common<'a>(a: &'a str, b: &str) -> &'a str {
    let shared = a.split('/').zip(b.split('/')).take_while(|(a, b)| a == b);
    &a[..shared.map(|(component, _)| component.len() + 1).sum::<usize>().saturating_sub(1)]
}

/// The names of the groups around a scope's members: `jvp(block)/mlp` lies in `forward`, `block` and `mlp`.
fn components(scope: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for component in scope.split('/') {
        let unwrapped = PASSES.iter().find_map(|&(start, pass)| {
            let end = &"))"[..start.matches('(').count()];
            Some([pass, component.strip_prefix(start)?.strip_suffix(end)?])
        });
        names.extend(unwrapped.unwrap_or([component, ""]).into_iter().filter(|name| !name.is_empty()));
    }
    names
}

/// Makes the groups of one computation under `root`, and returns the innermost of each node. Edges lead to later nodes.
pub fn nest(builder: &mut OutlineBuilder, root: ItemId, scopes: &[&str], edges: Vec<(usize, usize)>) -> Vec<ItemId> {
    let paths: Vec<Vec<&str>> = scopes.iter().map(|scope| components(scope)).collect();
    let mut parents = vec![root; scopes.len()];
    let mut pending = vec![(root, 0, (0..scopes.len()).collect::<Vec<usize>>(), edges)];
    while let Some((parent, depth, members, edges)) = pending.pop() {
        let name = |member: usize| paths[members[member]].get(depth).copied();
        // A group is numbered by its first member, and a node that is in none by itself.
        let mut firsts: FxHashMap<&str, usize> = FxHashMap::default();
        let group = |member: usize| name(member).map_or(member, |name| *firsts.entry(name).or_insert(member));
        let groups: Vec<usize> = (0..members.len()).map(group).collect();
        if firsts.is_empty() {
            continue;
        }
        let pieces = untangle(&groups, &edges);
        let mut slots: FxHashMap<usize, usize> = FxHashMap::default();
        let mut positions = vec![0; members.len()];
        for (member, name) in (0..members.len()).filter_map(|member| Some((member, name(member)?))) {
            let slot = *slots.entry(pieces[member]).or_insert_with(|| {
                pending.push((builder.scope(parent, name.into()), depth + 1, Vec::new(), Vec::new()));
                pending.len() - 1
            });
            (parents[members[member]], positions[member]) = (pending[slot].0, pending[slot].2.len());
            pending[slot].2.push(members[member]);
        }
        for (from, to) in edges.into_iter().filter(|&(from, to)| pieces[from] == pieces[to]) {
            pending[slots[&pieces[from]]].3.push((positions[from], positions[to]));
        }
    }
    parents
}
