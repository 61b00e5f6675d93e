use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;

use crate::team::Team;

#[test]
fn every_piece_runs_once() {
    let mut team = Team::new(Vec::new(), vec![Vec::new(); 3]).unwrap();
    for pieces in (0..2000).map(|wave| wave % 23).chain([(1 << 20) + 5]) {
        team.share_out(pieces, |piece, seen: &mut Vec<usize>| seen.push(piece));
        let mut counts = vec![0; pieces];
        team.for_each_state(|seen| seen.drain(..).for_each(|piece| counts[piece] += 1));
        assert!(counts.iter().all(|&count| count == 1));
    }
}

#[test]
fn pieces_run_together_even_after_the_helpers_have_slept() {
    let (barrier, mut team) = (Barrier::new(3), Team::new(0, vec![0; 2]).unwrap());
    for _ in 0..3 {
        team.share_out(3, |_, count: &mut u32| {
            barrier.wait();
            *count += 1;
        });
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    team.for_each_state(|count| assert_eq!(*count, 3));
}

#[test]
fn a_panic_reaches_the_leader_and_the_team_survives() {
    let mut team = Team::new(0, vec![0]).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| team.share_out(8, |piece, _| assert_ne!(piece, 7)))).is_err());
    team.share_out(8, |_, count: &mut u32| *count += 1);
    let mut total = 0;
    team.for_each_state(|count| total += *count);
    assert_eq!(total, 8);
}
