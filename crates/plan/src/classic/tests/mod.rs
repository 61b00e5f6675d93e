//! The worked examples of XLA's rules, and whole plans.

mod cpu;
mod gpu;
mod plans;

use gantry_hlo::Module;

/// A module from `a=dot(x,y) b=exp(a)`. Undefined names are parameters, declared first and alphabetically.
fn module(graph: &str, shape: &str) -> Module {
    let parts = |word: &str| -> Vec<String> {
        word.split(['=', '(', ',', ')']).filter(|it| !it.is_empty()).map(Into::into).collect()
    };
    let lines: Vec<Vec<String>> = graph.split(' ').map(parts).collect();
    let mut parameters: Vec<&String> = lines.iter().flat_map(|line| &line[2..]).collect();
    parameters.retain(|name| !lines.iter().any(|line| line[0] == **name));
    parameters.sort();
    parameters.dedup();
    let mut text = String::from("ENTRY main {\n");
    for (number, name) in parameters.iter().enumerate() {
        text += &format!("{name} = {shape} parameter({number})\n");
    }
    for line in &lines {
        let (opcode, attributes) = match line[1].as_str() {
            "dot" => ("dot", ", lhs_contracting_dims={1}, rhs_contracting_dims={0}"),
            "exp" => ("exponential", ""),
            "neg" => ("negate", ""),
            other => (other, ""),
        };
        text += &format!("{} = {shape} {opcode}({}){attributes}\n", line[0], line[2..].join(","));
    }
    gantry_hlo::read(&(text + "}")).unwrap()
}
