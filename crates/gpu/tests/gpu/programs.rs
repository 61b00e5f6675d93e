//! The text of small programs, one for each kind of kernel.

pub fn list(numbers: &[u64]) -> String {
    numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(",")
}

fn combiner(op: &str, ty: &str) -> String {
    format!("{op} {{\n a = {ty}[] parameter(0)\n b = {ty}[] parameter(1)\n ROOT c = {ty}[] {op}(a, b)\n}}\n")
}

fn without(dims: &[u64], axes: &[u64]) -> Vec<u64> {
    (0..).zip(dims).filter(|(axis, _)| !axes.contains(axis)).map(|(_, &extent)| extent).collect()
}

/// The program with its result over its first parameter.
pub fn in_place(text: &str) -> String {
    format!("HloModule in_place, input_output_alias={{ {{}}: (0, {{}}, must-alias) }}\n{text}")
}

/// `op(x, y)`, with `y` broadcast along all axes but the last.
pub fn map(ty: &str, op: &str, dims: &[u64]) -> String {
    let (all, last, axis) = (list(dims), dims[dims.len() - 1], dims.len() - 1);
    format!(
        "ENTRY main {{
          x = {ty}[{all}] parameter(0)
          y = {ty}[{last}] parameter(1)
          wide = {ty}[{all}] broadcast(y), dimensions={{{axis}}}
          ROOT z = {ty}[{all}] {op}(x, wide)
        }}"
    )
}

pub fn transpose(ty: &str, dims: &[u64], order: &[u64]) -> String {
    let turned: Vec<u64> = order.iter().map(|&axis| dims[axis as usize]).collect();
    let (dims, turned, order) = (list(dims), list(&turned), list(order));
    format!(
        "ENTRY main {{
          x = {ty}[{dims}] parameter(0)
          y = {ty}[{turned}] parameter(1)
          t = {ty}[{turned}] transpose(x), dimensions={{{order}}}
          ROOT z = {ty}[{turned}] maximum(t, y)
        }}"
    )
}

pub fn sum(ty: &str, dims: &[u64], axes: &[u64]) -> String {
    let (kept, dims, axes) = (list(&without(dims, axes)), list(dims), list(axes));
    combiner("add", ty)
        + &format!(
            "ENTRY main {{
              x = {ty}[{dims}] parameter(0)
              squares = {ty}[{dims}] multiply(x, x)
              zero = {ty}[] constant(0)
              ROOT sum = {ty}[{kept}] reduce(squares, zero), dimensions={{{axes}}}, to_apply=add
            }}"
        )
}

/// Of integers, so that there are ties, of which the first wins.
pub fn argmax(dims: &[u64], axis: u64) -> String {
    let (kept, dims) = (list(&without(dims, &[axis])), list(dims));
    format!(
        "larger {{
          a = s32[] parameter(0)
          i = s32[] parameter(1)
          b = s32[] parameter(2)
          j = s32[] parameter(3)
          greater = pred[] compare(a, b), direction=GT
          equal = pred[] compare(a, b), direction=EQ
          earlier = pred[] compare(i, j), direction=LT
          tie = pred[] and(equal, earlier)
          first = pred[] or(greater, tie)
          value = s32[] select(first, a, b)
          place = s32[] select(first, i, j)
          ROOT both = (s32[], s32[]) tuple(value, place)
        }}
        ENTRY main {{
          x = s32[{dims}] parameter(0)
          places = s32[{dims}] iota(), iota_dimension={axis}
          least = s32[] constant(-2147483648)
          zero = s32[] constant(0)
          ROOT best = (s32[{kept}], s32[{kept}]) reduce(x, places, least, zero), dimensions={{{axis}}}, to_apply=larger
        }}"
    )
}

/// The instructions that make `weights` from `scores`.
fn softmax_of_scores(dims: &[u64], axis: u64) -> String {
    let others = list(&without(&(0..dims.len() as u64).collect::<Vec<_>>(), &[axis]));
    let (kept, dims) = (list(&without(dims, &[axis])), list(dims));
    format!(
        "lowest = f32[] constant(-inf)
        zero = f32[] constant(0)
        top = f32[{kept}] reduce(scores, lowest), dimensions={{{axis}}}, to_apply=maximum
        tops = f32[{dims}] broadcast(top), dimensions={{{others}}}
        shifted = f32[{dims}] subtract(scores, tops)
        powers = f32[{dims}] exponential(shifted)
        total = f32[{kept}] reduce(powers, zero), dimensions={{{axis}}}, to_apply=add
        totals = f32[{dims}] broadcast(total), dimensions={{{others}}}
        weights = f32[{dims}] divide(powers, totals)"
    )
}

pub fn softmax(dims: &[u64], axis: u64) -> String {
    let (softmax, all) = (softmax_of_scores(dims, axis), list(dims));
    combiner("add", "f32")
        + &combiner("maximum", "f32")
        + &format!(
            "ENTRY main {{
              x = f32[{all}] parameter(0)
              gain = f32[] constant(30)
              gains = f32[{all}] broadcast(gain), dimensions={{}}
              scores = f32[{all}] multiply(x, gains)
              {softmax}
            }}"
        )
}

/// `tanh(a · b + bias)`. `turned` says which operands are stored transposed.
pub fn dot(ty: &str, [batches, rows, columns, depth]: [u64; 4], turned: [bool; 2]) -> String {
    let (a, left) = if turned[0] { ([batches, depth, rows], 1) } else { ([batches, rows, depth], 2) };
    let (b, right) = if turned[1] { ([batches, columns, depth], 2) } else { ([batches, depth, columns], 1) };
    let (a, b, c) = (list(&a), list(&b), list(&[batches, rows, columns]));
    format!(
        "ENTRY main {{
          a = {ty}[{a}] parameter(0)
          b = {ty}[{b}] parameter(1)
          bias = {ty}[{columns}] parameter(2)
          c = {ty}[{c}] dot(a, b), lhs_batch_dims={{0}}, rhs_batch_dims={{0}}, lhs_contracting_dims={{{left}}}, rhs_contracting_dims={{{right}}}
          biases = {ty}[{c}] broadcast(bias), dimensions={{2}}
          scaled = {ty}[{c}] multiply(c, biases)
          ROOT result = {ty}[{c}] tanh(scaled)
        }}"
    )
}

/// Padded so that with a stride of 1 the image keeps its size.
pub fn convolution([side, inputs, outputs]: [u64; 3], window: u64, stride: u64, groups: u64) -> String {
    let (pad, small, own) = (window / 2, side.div_ceil(stride), inputs / groups);
    format!(
        "ENTRY main {{
          x = f32[2,{side},{side},{inputs}] parameter(0)
          w = f32[{window},{window},{own},{outputs}] parameter(1)
          ROOT y = f32[2,{small},{small},{outputs}] convolution(x, w), window={{size={window}x{window} stride={stride}x{stride} pad={pad}_{pad}x{pad}_{pad}}}, dim_labels=b01f_01io->b01f, feature_group_count={groups}
        }}"
    )
}

/// If it is causal, no query sees a later key.
pub fn attention([heads, queries, keys, depth, features]: [u64; 5], causal: bool) -> String {
    let dims = [heads, queries, keys];
    let (softmax, all) = (softmax_of_scores(&dims, 2), list(&dims));
    let scores = if causal { "select(visible, sharp, hidden)" } else { "negate(sharp)" };
    combiner("add", "f32")
        + &combiner("maximum", "f32")
        + &format!(
            "ENTRY main {{
              q = f32[{queries},{heads},{depth}] parameter(0)
              k = f32[{keys},{heads},{depth}] parameter(1)
              v = f32[{keys},{heads},{features}] parameter(2)
              logits = f32[{all}] dot(q, k), lhs_batch_dims={{1}}, rhs_batch_dims={{1}}, lhs_contracting_dims={{2}}, rhs_contracting_dims={{2}}
              gain = f32[] constant(200)
              gains = f32[{all}] broadcast(gain), dimensions={{}}
              sharp = f32[{all}] multiply(logits, gains)
              query = s32[{all}] iota(), iota_dimension=1
              key = s32[{all}] iota(), iota_dimension=2
              visible = pred[{all}] compare(query, key), direction=GE
              never = f32[] constant(-inf)
              hidden = f32[{all}] broadcast(never), dimensions={{}}
              scores = f32[{all}] {scores}
              {softmax}
              ROOT mixed = f32[{heads},{queries},{features}] dot(weights, v), lhs_batch_dims={{0}}, rhs_batch_dims={{1}}, lhs_contracting_dims={{2}}, rhs_contracting_dims={{0}}
            }}"
        )
}
