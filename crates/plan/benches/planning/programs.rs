//! Programs of any size, each hard for the planner in its own way.

/// The text of a program with about that many instructions.
type Generator = fn(usize) -> String;

pub const ALL: [(&str, Generator); 4] = [("training", training), ("wide", wide), ("tangle", tangle), ("chain", chain)];

const ROWS: usize = 512;
const WIDTHS: [usize; 5] = [256, 1024, 384, 768, 512];

/// An instruction's number, and the extents of its result.
#[derive(Clone, Copy)]
struct Matrix {
    id: usize,
    rows: usize,
    columns: usize,
}

#[derive(Default)]
struct Text {
    lines: Vec<String>,
    parameters: usize,
}

impl Text {
    fn push(&mut self, shape: String, operation: String) -> usize {
        self.lines.push(format!("  v{} = {shape} {operation}\n", self.lines.len()));
        self.lines.len() - 1
    }

    fn matrix(&mut self, rows: usize, columns: usize, operation: String) -> Matrix {
        Matrix { id: self.push(format!("f32[{rows},{columns}]"), operation), rows, columns }
    }

    fn parameter(&mut self, rows: usize, columns: usize) -> Matrix {
        self.parameters += 1;
        self.matrix(rows, columns, format!("parameter({})", self.parameters - 1))
    }

    fn tanh(&mut self, x: Matrix) -> Matrix {
        self.matrix(x.rows, x.columns, format!("tanh(v{})", x.id))
    }

    fn binary(&mut self, opcode: &str, a: Matrix, b: Matrix) -> Matrix {
        self.matrix(a.rows, a.columns, format!("{opcode}(v{}, v{})", a.id, b.id))
    }

    fn dot(&mut self, a: Matrix, b: Matrix, (left, right): (usize, usize)) -> Matrix {
        let dims = format!("lhs_contracting_dims={{{left}}}, rhs_contracting_dims={{{right}}}");
        self.matrix([a.columns, a.rows][left], [b.columns, b.rows][right], format!("dot(v{}, v{}), {dims}", a.id, b.id))
    }

    /// Divides each row by the root of its sum of squares.
    fn normalised(&mut self, x: Matrix) -> Matrix {
        let squares = self.binary("multiply", x, x).id;
        let zero = self.push("f32[]".into(), "constant(0)".into());
        let vector = format!("f32[{}]", x.rows);
        let sums = self.push(vector.clone(), format!("reduce(v{squares}, v{zero}), dimensions={{1}}, to_apply=sum"));
        let scales = self.push(vector, format!("rsqrt(v{sums})"));
        let scales = self.matrix(x.rows, x.columns, format!("broadcast(v{scales}), dimensions={{0}}"));
        self.binary("multiply", x, scales)
    }

    fn finish(self, results: &[Matrix]) -> String {
        let shapes: Vec<String> = results.iter().map(|it| format!("f32[{},{}]", it.rows, it.columns)).collect();
        let names: Vec<String> = results.iter().map(|result| format!("v{}", result.id)).collect();
        let sum = "sum {\n  a = f32[] parameter(0)\n  b = f32[] parameter(1)\n  ROOT c = f32[] add(a, b)\n}";
        let root = format!("ROOT results = ({}) tuple({})", shapes.join(", "), names.join(", "));
        format!("HloModule generated\n{sum}\nENTRY main {{\n{}  {root}\n}}\n", self.lines.concat())
    }
}

/// Layers forward and backward: activations live long, and there is a result for each layer to keep them in.
fn training(size: usize) -> String {
    let mut text = Text::default();
    let mut x = text.parameter(ROWS, WIDTHS[0]);
    let mut layers = Vec::new();
    for &width in WIDTHS.iter().cycle().skip(1).take(size / 16) {
        let (input, weights) = (text.normalised(x), text.parameter(x.columns, width));
        let product = text.dot(input, weights, (1, 0));
        x = text.tanh(product);
        layers.push((input, weights, x));
    }
    let mut results = Vec::new();
    for (input, weights, output) in layers.into_iter().rev() {
        let scaled = text.binary("multiply", x, output);
        let scaled = text.binary("multiply", scaled, output);
        let error = text.binary("subtract", x, scaled);
        let gradient = text.dot(input, error, (0, 0));
        let step = text.tanh(gradient);
        results.push(text.binary("subtract", weights, step));
        x = text.dot(error, weights, (1, 1));
    }
    text.finish(&results)
}

/// Short independent towers on one input: thousands of tasks are ready at once.
fn wide(size: usize) -> String {
    let mut text = Text::default();
    let x = text.parameter(ROWS, WIDTHS[0]);
    let mut total = x;
    for &width in WIDTHS.iter().cycle().take(size / 12) {
        let (up, down) = (text.parameter(x.columns, width), text.parameter(width, x.columns));
        let hidden = text.dot(x, up, (1, 0));
        let hidden = text.normalised(hidden);
        let output = text.dot(hidden, down, (1, 0));
        let output = text.tanh(output);
        total = text.binary("add", total, output);
    }
    text.finish(&[total])
}

/// Operands from near and far, with no structure for an order or a packing to follow.
fn tangle(size: usize) -> String {
    let mut text = Text::default();
    let mut random = 1_u64;
    let mut below = |limit: usize| {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (random >> 33) as usize % limit
    };
    let mut by_width = WIDTHS.map(|width| vec![text.parameter(ROWS, width)]);
    let weights = WIDTHS.map(|from| WIDTHS.map(|to| text.parameter(from, to)));
    while text.lines.len() < size {
        let (from, to) = (below(WIDTHS.len()), below(WIDTHS.len()));
        let reach = [4, 40, 400][below(3)].min(by_width[from].len());
        let product = text.dot(by_width[from][by_width[from].len() - 1 - below(reach)], weights[from][to], (1, 0));
        let sum = text.binary("add", product, by_width[to][by_width[to].len() - 1]);
        by_width[to].push(if below(2) == 0 { text.normalised(sum) } else { text.tanh(sum) });
    }
    text.finish(&by_width.map(|values| values[values.len() - 1]))
}

/// One line of elementwise operations, as deep as it is long.
fn chain(size: usize) -> String {
    let mut text = Text::default();
    let (mut x, y) = (text.parameter(ROWS, WIDTHS[0]), text.parameter(ROWS, WIDTHS[0]));
    while text.lines.len() < size {
        x = text.binary("add", x, y);
        x = text.tanh(x);
    }
    text.finish(&[x])
}
