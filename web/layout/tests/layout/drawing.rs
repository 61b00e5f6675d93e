use gantry_web_layout::{Drawing, ItemId, Outline, Placed, ROOT, draw};

use crate::outlines::outline_of;
use crate::{overlap, random_edges};

fn nested() -> (Outline, Vec<(usize, usize)>) {
    let name = |index: usize| char::from(b'a' + index as u8);
    let paths: Vec<String> = (0..96).map(|node| format!("{}/{}/op{node}", name(node / 24), name(node / 6))).collect();
    (outline_of(&paths), random_edges(96, 2, 30, 7))
}

fn box_of(drawing: &Drawing, item: ItemId) -> Placed {
    *drawing.boxes.iter().find(|placed| placed.item == item).unwrap()
}

#[test]
fn closed_groups_stand_for_their_nodes() {
    let (outline, edges) = nested();
    let drawing = draw(&outline, &edges, &outline.open_within(4), |_| [100.0, 40.0]);
    assert_eq!(drawing.boxes.len(), 4);
    let between_groups = edges.iter().filter(|(from, to)| from / 24 != to / 24).count();
    assert_eq!(drawing.links.iter().map(|link| link.edges.len()).sum::<usize>(), between_groups);
}

#[test]
fn boxes_lie_in_their_groups_and_apart_from_their_siblings() {
    let (outline, edges) = nested();
    let drawing = draw(&outline, &edges, &outline.open_within(1000), |_| [100.0, 40.0]);
    assert_eq!(drawing.boxes.len(), 96 + 16 + 4);
    for placed in &drawing.boxes {
        let parent = outline.items[placed.item].parent;
        if parent != ROOT {
            let outer = box_of(&drawing, parent);
            for axis in 0..2 {
                assert!(outer.corner[axis] < placed.corner[axis]);
                assert!(placed.corner[axis] + placed.size[axis] < outer.corner[axis] + outer.size[axis]);
            }
        }
        for &sibling in outline.items[parent].children.iter().filter(|&&sibling| sibling != placed.item) {
            let other = box_of(&drawing, sibling);
            assert!(!overlap((placed.corner, placed.size), (other.corner, other.size)));
        }
    }
}

#[test]
fn the_pieces_of_a_link_join_its_ends() {
    let (outline, edges) = nested();
    let drawing = draw(&outline, &edges, &outline.open_within(1000), |_| [100.0, 40.0]);
    for (number, link) in drawing.links.iter().enumerate() {
        let mut pieces: Vec<_> = drawing.routes.iter().filter(|route| route.links.contains(&number)).collect();
        pieces.sort_by(|a, b| a.points[0][1].total_cmp(&b.points[0][1]));
        let (from, to) = (box_of(&drawing, link.from), box_of(&drawing, link.to));
        let mut at = [from.corner[0] + 50.0, from.corner[1] + 40.0];
        for piece in pieces {
            assert_eq!(piece.points[0], at);
            at = piece.points[piece.points.len() - 1];
        }
        assert_eq!(at, [to.corner[0] + 50.0, to.corner[1]]);
    }
}
