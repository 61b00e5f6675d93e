//! The text of a function's body. Equal expressions get one name, in the outermost loop that they vary in.

use rustc_hash::FxHashMap;

use super::position::Position;

/// What a name's value depends on.
#[derive(Clone, Copy)]
enum Name {
    /// It is fixed throughout the scope at this depth.
    Fixed(usize),
    Mutable,
}

#[derive(Default)]
struct Scope {
    text: String,
    /// Whether it is a loop that runs at least once, so that what does not vary in it may be computed before it.
    hoists: bool,
    trips: u64,
    bound: FxHashMap<String, String>,
}

pub struct Code {
    scopes: Vec<Scope>,
    names: FxHashMap<String, Name>,
    counts: FxHashMap<String, u32>,
    /// Loads of memory that can change, since the last statement.
    reads: FxHashMap<String, String>,
    iterations: u64,
}

impl Code {
    pub fn new() -> Self {
        Self {
            scopes: vec![Scope { trips: 1, ..Scope::default() }],
            names: FxHashMap::default(),
            counts: FxHashMap::default(),
            reads: FxHashMap::default(),
            iterations: 0,
        }
    }

    /// The body, and the most iterations that an invocation's counted loops make in it.
    pub fn finish(mut self) -> (String, u64) {
        (self.scopes.swap_remove(0).text, self.iterations)
    }

    /// A statement.
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.reads.clear();
        self.write(self.depth(), text.as_ref());
    }

    pub fn comment(&mut self, text: &str) {
        self.write(self.depth(), &format!("// {text}"));
    }

    /// Starts the block of `header`, such as `if ready` or `loop`. Nothing is hoisted out of it.
    pub fn open(&mut self, header: impl AsRef<str>) {
        self.push(header.as_ref(), false, 1);
    }

    /// Starts a loop of `trips`, at least 1, and gives its counter. A loop of one trip is a plain block.
    pub fn open_loop(&mut self, hint: &str, trips: u64) -> Position {
        if trips <= 1 {
            self.scopes.push(Scope { hoists: true, trips: 0, ..Scope::default() });
            return Position::default();
        }
        let name = self.name(hint, Name::Fixed(self.depth() + 1));
        self.push(&format!("for (var {name} = 0u; {name} < {}; {name}++)", trips as u32), true, trips);
        self.iterations = self
            .iterations
            .saturating_add(self.scopes.iter().fold(1, |all: u64, scope| all.saturating_mul(scope.trips.max(1))));
        Position::below(&name, trips)
    }

    /// Ends the innermost block or loop.
    pub fn close(&mut self) {
        let Some(scope) = self.scopes.pop() else { return };
        self.reads.clear();
        let depth = self.depth();
        self.scopes[depth].text += &scope.text;
        if scope.trips > 0 {
            self.write(depth, "}");
        }
    }

    /// Declares a variable. Expressions that use it stay where they are written.
    pub fn var(&mut self, hint: &str, initial: &str) -> String {
        let name = self.name(hint, Name::Mutable);
        self.write(self.depth(), &format!("var {name} = {initial};"));
        name
    }

    /// Makes known a name declared elsewhere whose value changes, such as that of a workgroup array.
    pub fn declare_mutable(&mut self, name: &str) {
        self.names.insert(name.into(), Name::Mutable);
    }

    /// Names the value that `expression` has here and now.
    pub fn fresh(&mut self, hint: &str, expression: &str) -> String {
        self.define(self.depth(), hint, expression)
    }

    /// Names an expression without side effects.
    pub fn bind(&mut self, hint: &str, expression: &str) -> String {
        let Some(needed) = self.depth_of(expression) else { return self.fresh(hint, expression) };
        let name = [".x", ".y", ".z", ".w"].iter().find_map(|it| expression.strip_suffix(it)).unwrap_or(expression);
        if self.names.contains_key(name) {
            return expression.into();
        }
        if let Some(name) = self.scopes.iter().rev().find_map(|scope| scope.bound.get(expression)) {
            return name.clone();
        }
        let floor = self.scopes.iter().rposition(|scope| !scope.hoists).unwrap_or(0);
        let depth = needed.clamp(floor, self.depth());
        let name = self.define(depth, hint, expression);
        self.scopes[depth].bound.insert(expression.into(), name.clone());
        name
    }

    /// Names a load of memory that can change. Equal loads with no statement between them get one name.
    pub fn read(&mut self, hint: &str, expression: &str) -> String {
        if let Some(name) = self.reads.get(expression) {
            return name.clone();
        }
        let name = self.fresh(hint, expression);
        self.reads.insert(expression.into(), name.clone());
        name
    }

    /// A `u32` expression, to be bracketed or bound before it is an operand. Its variable part is named.
    pub fn spell(&mut self, position: &Position) -> String {
        let mut terms: Vec<_> = position
            .terms
            .iter()
            .map(|(variable, stride)| (self.depth_of(&variable.name).unwrap_or(usize::MAX), &variable.name, *stride))
            .collect();
        terms.sort_by_key(|&(depth, _, stride)| (depth, stride < 0, std::cmp::Reverse(stride.unsigned_abs())));
        let mut sum = String::new();
        for group in terms.chunk_by(|a, b| a.0 == b.0) {
            for &(_, name, stride) in group {
                sum += match (sum.is_empty(), stride < 0) {
                    (true, false) => "",
                    (true, true) => "0u - ",
                    (false, false) => " + ",
                    (false, true) => " - ",
                };
                sum += name;
                if stride.unsigned_abs() != 1 {
                    sum += &format!(" * {}", stride.unsigned_abs() as u32);
                }
            }
            if sum.contains(' ') {
                sum = self.bind("i", &sum);
            }
        }
        match position.offset {
            offset if sum.is_empty() => format!("{}u", offset as u32),
            0 => sum,
            offset if offset < 0 => format!("{sum} - {}", offset.unsigned_abs() as u32),
            offset => format!("{sum} + {}", offset as u32),
        }
    }

    /// A name or a literal for the position.
    pub fn atom(&mut self, position: &Position) -> String {
        let text = self.spell(position);
        if text.contains(' ') { self.bind("i", &text) } else { text }
    }

    /// The quotient and the remainder, which mean nothing where the position is negative.
    pub fn divide(&mut self, position: &Position, divisor: u64) -> (Position, Position) {
        (self.quotient(position, divisor), self.remainder(position, divisor))
    }

    pub fn quotient(&mut self, position: &Position, divisor: u64) -> Position {
        if let Some((quotient, _)) = position.split(divisor) {
            return quotient;
        }
        let (high, _, divisor) = factored(position, divisor);
        let dividend = self.atom(&high);
        let name = self.bind("i", &format!("{dividend} / {}", divisor as u32));
        high.bound().map_or_else(|| Position::named(&name), |bound| Position::below(&name, bound.div_ceil(divisor)))
    }

    pub fn remainder(&mut self, position: &Position, divisor: u64) -> Position {
        if let Some((_, remainder)) = position.split(divisor) {
            return remainder;
        }
        let (high, low, rest) = factored(position, divisor);
        let dividend = self.atom(&high);
        let name = self.bind("i", &format!("{dividend} % {}", rest as u32));
        &Position::below(&name, rest) * (divisor / rest) + &low
    }

    /// The coordinates of the point numbered `position`, in row-major order. It must be one of the points.
    pub fn coordinates(&mut self, position: &Position, extents: &[u64]) -> Vec<Position> {
        let mut coordinates = vec![Position::default(); extents.len()];
        let Some(first) = extents.iter().position(|&extent| extent > 1) else { return coordinates };
        let mut rest = position.clone();
        for axis in (first + 1..extents.len()).rev() {
            (rest, coordinates[axis]) = self.divide(&rest, extents[axis]);
        }
        coordinates[first] = rest;
        coordinates
    }

    /// The condition that the position is at least 0 and below `limit`, or `None` if it always is.
    pub fn is_below(&mut self, position: &Position, limit: u64) -> Option<String> {
        if position.is_below(limit) {
            return None;
        }
        let text = self.spell(position);
        Some(self.bind("inside", &format!("{text} < {}", limit as u32)))
    }

    /// The position itself where it is at least 0 and below `limit`, and elsewhere some position that is.
    pub fn clamp(&mut self, position: &Position, limit: u64) -> Position {
        if position.is_below(limit) {
            return position.clone();
        }
        if limit == 1 || position.terms.is_empty() {
            return Position::constant(limit - 1);
        }
        let text = self.spell(position);
        Position::below(&self.bind("i", &format!("min({text}, {})", (limit - 1) as u32)), limit)
    }

    /// Both conditions, where `None` always holds.
    pub fn both(&mut self, a: &Option<String>, b: &Option<String>) -> Option<String> {
        match (a, b) {
            (Some(a), Some(b)) if a != b => Some(self.bind("inside", &format!("{a} & {b}"))),
            _ => a.clone().or_else(|| b.clone()),
        }
    }

    fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    /// The depth of the innermost scope that the expression depends on, or `None` if it uses something mutable.
    fn depth_of(&self, expression: &str) -> Option<usize> {
        let mut words = expression.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        words.try_fold(0, |deepest, word| match self.names.get(word) {
            Some(Name::Mutable) => None,
            Some(&Name::Fixed(depth)) => Some(depth.max(deepest)),
            None => Some(deepest),
        })
    }

    fn push(&mut self, header: &str, hoists: bool, trips: u64) {
        self.reads.clear();
        let text = format!("{}{}\n", self.indent(self.depth()), format!("{header} {{").trim_start());
        self.scopes.push(Scope { text, hoists, trips, bound: FxHashMap::default() });
    }

    fn define(&mut self, depth: usize, hint: &str, expression: &str) -> String {
        let name = self.name(hint, Name::Fixed(depth));
        self.write(depth, &format!("let {name} = {expression};"));
        name
    }

    /// The underscore keeps names such as `i32` and `in0` from being made.
    fn name(&mut self, hint: &str, kind: Name) -> String {
        let count = self.counts.entry(hint.into()).or_default();
        let name = format!("{hint}_{count}");
        *count += 1;
        self.names.insert(name.clone(), kind);
        name
    }

    fn indent(&self, depth: usize) -> String {
        "    ".repeat(self.scopes[..=depth].iter().filter(|scope| scope.trips > 0).count())
    }

    fn write(&mut self, depth: usize, line: &str) {
        let line = format!("{}{line}\n", self.indent(depth));
        self.scopes[depth].text += &line;
    }
}

/// Takes out of a division the low part that cannot carry: `position` is `high * factor + low`, and the third
/// result is `divisor / factor`.
fn factored(position: &Position, divisor: u64) -> (Position, Position, u64) {
    let factor = position.splitting_factor(divisor);
    match position.split(factor) {
        Some((high, low)) => (high, low, divisor / factor),
        None => (position.clone(), Position::default(), divisor),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_and_hoists_only_what_cannot_change() {
        let mut code = Code::new();
        let sum = code.var("sum", "0f");
        let step = code.open_loop("step", 4);
        for offset in 0..2 {
            let index = code.spell(&(&Position::named("row") * 8 + &(&step * 2) + offset));
            let scale = code.bind("v", "in1[0]");
            let next = code.bind("v", &format!("{sum} * {scale}"));
            code.line(format!("{sum} = {next} + in0[{index}];"));
        }
        code.close();
        let expected = "    var sum_0 = 0f;
    let i_0 = row * 8;
    let v_0 = in1[0];
    for (var step_0 = 0u; step_0 < 4; step_0++) {
        let i_1 = i_0 + step_0 * 2;
        let v_1 = sum_0 * v_0;
        sum_0 = v_1 + in0[i_1];
        let v_2 = sum_0 * v_0;
        sum_0 = v_2 + in0[i_1 + 1];
    }
";
        assert_eq!(code.finish(), (expected.into(), 4));
    }
}
