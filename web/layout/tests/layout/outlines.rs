use gantry_web_layout::{Kind, MOST_CHILDREN, Outline, OutlineBuilder, ROOT};

/// One leaf for each path, whose last component is what the leaf looks like.
pub fn outline_of(paths: &[String]) -> Outline {
    let mut builder = OutlineBuilder::default();
    for (node, path) in paths.iter().enumerate() {
        let components: Vec<&str> = path.split('/').collect();
        let (looks, scopes) = components.split_last().unwrap();
        let parent = scopes.iter().fold(ROOT, |parent, name| builder.scope(parent, name));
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
