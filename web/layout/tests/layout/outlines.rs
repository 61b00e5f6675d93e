use std::collections::HashMap;

use gantry_web_layout::{Kind, MOST_CHILDREN, Outline, OutlineBuilder, ROOT, untangle};

/// One leaf for each path, whose last component is what the leaf looks like.
pub fn outline_of(paths: &[String]) -> Outline {
    let mut builder = OutlineBuilder::default();
    let mut groups = HashMap::new();
    for (node, path) in paths.iter().enumerate() {
        let components: Vec<&str> = path.split('/').collect();
        let (looks, scopes) = components.split_last().unwrap();
        let parent = scopes.iter().fold(ROOT, |parent, &name| {
            *groups.entry((parent, name)).or_insert_with(|| builder.scope(parent, name.into()))
        });
        builder.leaf(parent, node, looks);
    }
    builder.finish(true)
}

fn top_names(outline: &Outline) -> Vec<&str> {
    outline.items[ROOT].children.iter().map(|&child| outline.items[child].name.as_str()).collect()
}

#[test]
fn needless_groups_are_dropped() {
    let outline = outline_of(&["jit/a/b/x", "jit/a/b/y", "jit/c/d/z"].map(String::from));
    assert_eq!(top_names(&outline), ["a/b", ""]);
    assert_eq!(outline.items[outline.leaf(2).unwrap()].parent, ROOT);
}

#[test]
fn numbered_scopes_fold() {
    let mut paths = vec!["embed".to_string()];
    paths.extend((0..12).flat_map(|layer| ["x", "y", "z"].map(|op| format!("block_{layer}/{op}"))));
    assert_eq!(top_names(&outline_of(&paths)), ["", "12× block_0 … block_11"]);
}

#[test]
fn layers_fold_without_any_names() {
    let mut paths = vec!["first".to_string()];
    paths.extend((0..32).flat_map(|_| (0..300).map(|op| format!("op{}", op * op % 211))));
    paths.push("last".into());
    assert_eq!(top_names(&outline_of(&paths)), ["", "32× repeated layer", ""]);
}

#[test]
fn what_does_not_repeat_is_cut_into_parts_that_keep_every_node_in_order() {
    let outline = outline_of(&(0..20_000).map(|op| format!("op{op}")).collect::<Vec<_>>());
    assert_eq!(outline.nodes(ROOT), (0..20_000).collect::<Vec<_>>());
    for id in outline.subtree(ROOT) {
        assert!(outline.items[id].children.len() <= MOST_CHILDREN);
        assert_ne!(outline.items[id].kind, Kind::Repeat);
    }
}

#[test]
fn a_group_keeps_its_key_when_its_content_changes() {
    let key = |paths: &[&str]| {
        let outline = outline_of(&paths.iter().map(|path| path.to_string()).collect::<Vec<_>>());
        outline.items[outline.items[outline.leaf(0).unwrap()].parent].key
    };
    assert_eq!(key(&["a/x", "a/y", "z"]), key(&["a/x", "a/w", "a/y", "z", "v"]));
    assert_ne!(key(&["a/x", "a/y", "z"]), key(&["b/x", "b/y", "z"]));
}

#[test]
fn layers_fold_though_their_members_have_moved() {
    let layer = |layer: usize| {
        (0..50).map(move |op| format!("op{}", if op == 0 { 0 } else { 1 + (op * (layer % 6 + 1) + layer) % 49 }))
    };
    let paths: Vec<String> = (0..6).flat_map(layer).chain(["op0".into()]).collect();
    assert_eq!(top_names(&outline_of(&paths)), ["6× similar layer", ""]);
}

#[test]
fn only_groups_in_a_circle_are_split() {
    let chain = [(0, 1), (1, 2), (2, 3), (3, 4)];
    let together = |pieces: Vec<usize>| pieces.windows(2).map(|pair| pair[0] == pair[1]).collect::<Vec<_>>();
    assert_eq!(together(untangle(&[0, 0, 1, 1, 2], &chain)), [true, false, true, false]);
    let pieces = untangle(&[0, 0, 1, 0, 0], &chain);
    assert_ne!(pieces[0], pieces[4]);
    assert_eq!(together(pieces), [true, false, false, true]);
    // Two groups that take turns, but never use each other.
    let pieces = untangle(&[0, 1, 0, 1], &[(0, 2), (1, 3)]);
    assert_eq!(pieces[..2], pieces[2..]);
}

#[test]
fn pieces_never_depend_on_each_other_in_a_circle() {
    let edges = crate::random_edges(500, 2, 30, 7);
    let pieces = untangle(&(0..500).map(|node| node * node % 11).collect::<Vec<_>>(), &edges);
    assert!(edges.iter().all(|&(from, to)| pieces[from] >= pieces[to]));
}
