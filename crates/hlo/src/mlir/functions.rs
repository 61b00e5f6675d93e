//! From the functions of a file to a module: their order, the entry, and its donated arguments.

use rustc_hash::FxHashMap;

use super::body::{Body, Builder};
use super::dictionary::{Dictionary, symbol, symbols};
use super::syntax::{Argument, File, Operation, Region};
use crate::error::Result;
use crate::scanner::{Scanner, as_word, shorten};
use crate::{Alias, Attribute, Error, Module, Shape, Span};

/// The attributes that name functions.
pub(super) const CALLING_ATTRIBUTES: [&str; 4] =
    ["callee", "decomposition", "called_computations", "called_computation"];

struct Function<'a> {
    name: String,
    is_private: bool,
    region: Region<'a>,
    results: Vec<Shape>,
    span: Span,
}

pub(super) fn build(file: File<'_>) -> Result<Module> {
    let (mut module, mut operations) = (Module::default(), file.operations);
    while let [only] = &mut operations[..]
        && only.kind() == "module"
    {
        header(&mut only.attributes, &mut module)?;
        operations = only.regions.pop().unwrap_or_default().operations;
    }
    let functions = functions(operations)?;
    let calls = call_graph(&functions)?;
    let entry = entry(&functions, &calls)?;
    let order = callees_first(&functions, &calls)?;

    let mut builder =
        Builder { module, locations: file.locations, resources: file.resources, functions: FxHashMap::default() };
    let mut functions: Vec<Option<Function<'_>>> = functions.into_iter().map(Some).collect();
    for (index, mut function) in order.into_iter().filter_map(|index| Some((index, functions[index].take()?))) {
        if index == entry {
            builder.module.aliases = donations(&mut function.region.arguments, &function.results)?;
        }
        let mut body = Body::named(&function.name);
        builder.parameters(&mut body, std::mem::take(&mut function.region.arguments), index == entry)?;
        let (results, origin) = builder.block(&mut body, function.region.operations, function.span)?;
        let (declared, span) = (Shape::of_results(function.results), origin.span);
        let root = body.pack(results, &origin);
        if !body.computation[root].shape.is_compatible(&declared) {
            let (name, returned) = (shorten(&function.name), body.computation[root].shape.to_string());
            let declared = declared.to_string();
            let message = format!("`@{name}` should return {}, but returns {}", shorten(&declared), shorten(&returned));
            return Err(Error::new(message, span));
        }
        let id = builder.finish(body, root);
        if index == entry {
            builder.module.entry = id;
        }
        builder.functions.insert(function.name, id);
    }
    let Builder { mut module, locations, .. } = builder;
    module.frames = locations.interner.frames;
    if module.name.is_empty() {
        module.name = module.entry().name.clone();
    }
    Ok(module)
}

fn header(attributes: &mut Dictionary<'_>, module: &mut Module) -> Result<()> {
    if let Some(name) = attributes.optional("sym_name", symbol)? {
        module.name = as_word(&name).into_owned();
    }
    for (written, name) in [("mhlo.num_replicas", "replica_count"), ("mhlo.num_partitions", "num_partitions")] {
        if let Some(count @ 2..) = attributes.optional(written, Scanner::integer::<i64>)? {
            module.attributes.push(Attribute { name: name.into(), value: count.to_string() });
        }
    }
    Ok(())
}

/// The functions that have bodies. Meshes and other declarations carry nothing that a plan needs.
fn functions(operations: Vec<Operation<'_>>) -> Result<Vec<Function<'_>>> {
    let mut functions = Vec::new();
    for mut operation in operations {
        if operation.kind() == "module" || !operation.results.is_empty() {
            let what = if operation.results.is_empty() { "a module of its own" } else { "outside every function" };
            return Err(Error::new(format!("this is {what}; Gantry reads one module of functions"), operation.span));
        }
        let Some(mut region) = operation.regions.pop().filter(|_| operation.kind() == "func") else { continue };
        let attributes = &mut operation.attributes;
        let listed = attributes.optional("arg_attrs", |scanner| scanner.list("[", "]", Dictionary::of_fields))?;
        for (argument, attributes) in region.arguments.iter_mut().zip(listed.unwrap_or_default()) {
            argument.attributes = attributes;
        }
        if !region.operations.is_empty() {
            functions.push(Function {
                name: attributes.required("sym_name", symbol)?,
                is_private: attributes.optional("sym_visibility", symbol)?.is_some_and(|word| word != "public"),
                region,
                results: operation.result_types,
                span: operation.span,
            });
        }
    }
    Ok(functions)
}

/// For each function, the ones that it calls and where.
fn call_graph(functions: &[Function<'_>]) -> Result<Vec<Vec<(usize, Span)>>> {
    let mut numbers = FxHashMap::default();
    for (number, function) in functions.iter().enumerate() {
        if numbers.insert(function.name.as_str(), number).is_some() {
            return Err(Error::new(format!("`@{}` is defined twice", shorten(&function.name)), function.span));
        }
    }
    let calls_of = |function: &Function<'_>| {
        let (mut calls, mut regions) = (Vec::new(), vec![&function.region]);
        while let Some(region) = regions.pop() {
            for operation in &region.operations {
                regions.extend(&operation.regions);
                for mut value in CALLING_ATTRIBUTES.iter().filter_map(|name| operation.attributes.get(name)) {
                    let called = symbols(&mut value)?.into_iter().filter_map(|name| numbers.get(name.as_str()));
                    calls.extend(called.map(|&callee| (callee, operation.span)));
                }
            }
        }
        Ok(calls)
    };
    functions.iter().map(calls_of).collect()
}

/// `main`, or else the one function that could be meant.
fn entry(functions: &[Function<'_>], calls: &[Vec<(usize, Span)>]) -> Result<usize> {
    if let Some(main) = functions.iter().position(|function| function.name == "main") {
        return Ok(main);
    }
    let mut is_called = vec![false; functions.len()];
    calls.iter().flatten().for_each(|&(callee, _)| is_called[callee] = true);
    let mut candidates: Vec<usize> = (0..functions.len()).filter(|&number| !is_called[number]).collect();
    if candidates.len() > 1 && candidates.iter().any(|&number| !functions[number].is_private) {
        candidates.retain(|&number| !functions[number].is_private);
    }
    match candidates[..] {
        [only] => Ok(only),
        [] if functions.is_empty() => Err(Error::new("the module has no function", Span::default())),
        [] => Ok(0),
        [_, second, ..] => Err(Error::new("several functions could be the program's entry", functions[second].span)
            .with_help("name the one to use `@main`")),
    }
}

fn callees_first(functions: &[Function<'_>], calls: &[Vec<(usize, Span)>]) -> Result<Vec<usize>> {
    let (mut is_open, mut is_done) = (vec![false; calls.len()], vec![false; calls.len()]);
    let mut order = Vec::new();
    for first in 0..calls.len() {
        let mut stack = vec![(first, calls[first].iter())];
        while let Some((caller, rest)) = stack.last_mut().filter(|(caller, _)| !is_done[*caller]) {
            is_open[*caller] = true;
            match rest.find(|&&(callee, _)| !is_done[callee]) {
                Some(&(callee, span)) if is_open[callee] => {
                    let name = shorten(&functions[callee].name);
                    return Err(Error::new(format!("`@{name}` calls itself, which StableHLO does not allow"), span));
                }
                Some(&(callee, _)) => stack.push((callee, calls[callee].iter())),
                None => {
                    is_done[*caller] = true;
                    order.push(*caller);
                    stack.pop();
                }
            }
        }
    }
    Ok(order)
}

fn donations(arguments: &mut [Argument<'_>], results: &[Shape]) -> Result<Vec<Alias>> {
    let mut result_starts = vec![0];
    results.iter().for_each(|shape| result_starts.push(result_starts[result_starts.len() - 1] + shape.leaf_count()));
    let (mut aliases, mut first) = (Vec::new(), 0);
    for argument in arguments {
        let result = argument.attributes.optional("tf.aliasing_output", |scanner| {
            let whole = *scanner;
            let number = scanner.integer::<usize>()?;
            if number < results.len() { Ok(result_starts[number]) } else { Err(whole.error("there is no such result")) }
        })?;
        let count = argument.shape.leaf_count();
        if argument.attributes.flag("jax.buffer_donor")? || result.is_some() {
            let alias = |leaf| Alias { parameter: first + leaf, result: result.map(|result| result + leaf) };
            aliases.extend((0..count).map(alias));
        }
        first += count;
    }
    // In the order of HLO's header.
    aliases.sort_by_key(|alias| (alias.result.is_none(), alias.result));
    Ok(aliases)
}
