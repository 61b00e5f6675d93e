//! `pack`.

use crate::support::{Desk, finish};

/// `a` and `c` are never live together, so they fit in 7.
const ROWS: &str = "id,lower,upper,size\na,0,2,4\nb,1,4,3\nc,2,5,4\n";

#[test]
fn the_output_adds_offsets_that_do_not_collide() {
    let desk = Desk::new();
    desk.write("rows.csv", ROWS);
    desk.gantry("pack rows.csv --capacity 7 --output out.csv").prints(&["3 blocks packed in 7"]);
    let either = [[0, 4, 0], [3, 0, 3]]
        .map(|[a, b, c]| format!("id,lower,upper,size,offset\na,0,2,4,{a}\nb,1,4,3,{b}\nc,2,5,4,{c}\n"));
    assert!(either.contains(&desk.read("out.csv")), "{}", desk.read("out.csv"));
    desk.gantry("pack out.csv --output again.csv").succeeds();
    assert!(either.contains(&desk.read("again.csv")));
}

#[test]
fn too_small_a_capacity_writes_nothing() {
    let desk = Desk::new();
    desk.write("rows.csv", ROWS);
    desk.gantry("pack rows.csv --capacity 6 --output out.csv").fails(&["do not fit in 6", "7 is live at once"]);
    assert!(!desk.path("out.csv").exists());
}

#[test]
fn rows_as_spreadsheets_save_them_give_the_same_packing() {
    let desk = Desk::new();
    let pack = |text: &str| finish(&mut desk.command("pack - --json"), text).json();
    let clean = pack(ROWS);
    assert_eq!(clean["height"], 7);
    for text in [
        format!("\u{feff}{}", ROWS.replace('\n', "\r\n")),
        ROWS.replace(',', ";"),
        ROWS.replace(",4\n", ",4.000000000000000000e+00\n"),
        ROWS.replace(',', "\t"),
        ROWS.replace(',', " , "),
        ROWS.replace('\n', ",,\n\n"),
        format!("Buffers of the model\n\n{ROWS},,,\n"),
        "Size,note,ID,Upper,Lower\n4.0,\"x, y\",a,2,0\n3,,b,4,1\n\"4\",,c,5,2".into(),
    ] {
        assert_eq!(pack(&text), clean, "{text}");
    }
    assert_eq!(pack("id,lower,upper,size\n")["height"], 0);
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    let desk = Desk::new();
    for (row, cause) in [
        ("d,3,1,4", "before lower"),
        ("d,0,1,-4", "negative"),
        ("d,0,1,1.024", "`1.024`"),
        ("d,0,1,1.04858E+06", "all its digits"),
        ("Total,3,11,11", "adds up the rows"),
        ("d,0,1,1,024", "5 cells"),
        ("d,0,1", "size is missing"),
        ("a,0,1,1", "`a` is used twice"),
        ("d,0,1,9223372036854775807", "add up"),
    ] {
        let text = format!("{ROWS}\n{row}\n").replace('\n', "\r\n");
        finish(&mut desk.command("pack -"), &text).fails(&["line 6", cause]);
    }
    finish(&mut desk.command("pack -"), "a,0,2,4\n").fails(&["id,lower,upper,size"]);
}
